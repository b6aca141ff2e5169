"""Marks by which an installation knows its own exported rows again. They come from what is stored already."""

from django.conf import settings

from conditioning_admin.bot import sql
from conditioning_admin.bot.models_bot import BotUser
from conditioning_admin.bot.refs import ref_of
from conditioning_admin.installation.digests import digest
from conditioning_admin.prompt.rows import LOCAL_PREFIX

_LENGTH = 12


def mark(*parts: object) -> str:
    return digest(*parts)[:_LENGTH]


def of_local_members() -> dict[str, str]:
    """By member id, the marks of this dashboard's accounts. Every installation has a `local:1`."""
    if settings.ATTACHED:
        return {}
    marks = {}
    for user in BotUser.objects.filter(user_disc_id__startswith=LOCAL_PREFIX):
        if is_local(user.user_disc_id):
            marks[user.user_disc_id] = mark(ref_of(user))
    return marks


def is_local(member_id: str) -> bool:
    """False for a member who came from another installation, whose id ends in `@` and their mark."""
    return member_id.startswith(LOCAL_PREFIX) and "@" not in member_id


def bot_database() -> str:
    """Names the attached bot's database. Unlike its rows, this outlasts a reset or a deleted server."""
    [(cluster, name)] = sql.fetch("SELECT system_identifier, current_database() FROM pg_control_system()", [])
    return f"{cluster}/{name}"


def is_unknown_to_the_bot(action: str) -> bool:
    """As far as we know: a newer bot may have more gestures."""
    return settings.ATTACHED and action not in settings.RULES.actions
