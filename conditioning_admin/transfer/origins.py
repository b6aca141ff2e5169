"""Marks by which an installation knows its own members, and its bot's own gestures, in a file."""

from collections import defaultdict
from collections.abc import Container

from django.conf import settings

from conditioning_admin.bot import sql
from conditioning_admin.bot.models import BotUser, Server
from conditioning_admin.bot.refs import ref_of
from conditioning_admin.bot.rows import among, server_rows, stored_name
from conditioning_admin.installation.secrets import digest
from conditioning_admin.prompt.rows import LOCAL_PREFIX, UNDATED
from conditioning_admin.prompt.text import gettext_noop, is_storable
from conditioning_admin.transfer.formats.contents import Contents


def mark(*parts: object) -> str:
    return digest(*parts)[:12]


def marks_of_local_members() -> dict[str, str]:
    """By member id, the marks of this dashboard's accounts. Every installation has a `local:1`."""
    if settings.ATTACHED:
        return {}
    users = BotUser.objects.filter(user_disc_id__startswith=LOCAL_PREFIX)
    return {user.user_disc_id: mark(ref_of(user)) for user in users if _is_local(user.user_disc_id)}


def _is_local(member_id: str) -> bool:
    """False for a member who came from another installation, whose id ends in `@` and their mark."""
    return member_id.startswith(LOCAL_PREFIX) and "@" not in member_id


def bot_database_name() -> str:
    """Names the attached bot's database. Unlike its rows, this outlasts a reset or a deleted server."""
    [(cluster, name)] = sql.execute("SELECT system_identifier, current_database() FROM pg_control_system()")
    return f"{cluster}/{name}"


def is_unknown_to_the_bot(action: str) -> bool:
    """As far as we know: a newer bot may have more gestures."""
    return settings.ATTACHED and action not in settings.RULES.actions


def tell_local_members_apart(contents: Contents) -> None:
    """Gives another installation's `local:1` the id `local:1@MARK`, and gives ours back their own ids."""
    our_marks = marks_of_local_members()
    own_ids = {f"{member_id}@{mark}": member_id for member_id, mark in our_marks.items()}
    recognised = _recognised_without_marks(contents, our_marks.keys())
    for number, entry in contents.entries.items():
        member_id = entry.actor_id or ""
        if _is_local(member_id):
            if entry.origin:
                member_id += f"@{entry.origin}"
            elif contents.server_ids and member_id not in recognised:
                member_id += f"@{mark(sorted(contents.server_ids), entry.actor_name)}"
        if member_id.startswith(LOCAL_PREFIX):
            contents.entries[number] = entry._replace(actor_id=own_ids.get(member_id, member_id))


def _recognised_without_marks(contents: Contents, our_ids: Container[str]) -> set[str]:
    """Releases 1.0.0 and 1.1.0 wrote no marks. These are our members who fit such a file."""
    given = defaultdict(list)
    for entry in contents.entries.values():
        if entry.actor_id and entry.actor_id in our_ids and not entry.origin:
            given[entry.actor_id].append(entry)
    if not given:
        return set()
    recognised = set()
    for source in _sources_here(contents):
        for user in BotUser.objects.filter(user_disc_id__in=given).annotate(name=stored_name(source.pk)):
            stored_times = set(server_rows(source).filter(user=user).values_list("created_at", flat=True))
            here_since = max(user.created_at or UNDATED, source.created_at or UNDATED)
            for entry in given[user.user_disc_id]:
                was_here_then = entry.updated_at is not None and entry.updated_at >= here_since
                has_our_name = entry.actor_name in (None, user.name)
                if entry.created_at in stored_times or (was_here_then and has_our_name):
                    recognised.add(user.user_disc_id)
    return recognised


def refuse_unknown_gestures(contents: Contents) -> None:
    """One such row makes the bot's own panel fail, unless it is the bot's own."""
    unknown = contents.rows_where(lambda entry: is_unknown_to_the_bot(entry.action))
    if not unknown:
        return
    database = bot_database_name()
    # Older files have no marks, so there only the bot's own rows can vouch for a gesture.
    in_use: set[str] = set()
    for source in _sources_here(contents):
        in_use.update(server_rows(source).values_list("action_key", flat=True).distinct())
    for number in unknown:
        entry = contents.entries[number]
        own_marks = [mark(database, server_id, entry.action) for server_id in contents.server_ids]
        if entry.origin not in own_marks and entry.action not in in_use:
            template = gettext_noop(
                "The bot does not know the gesture “%(value)s”, which would break its /conditioning panel. "
                "Remove the row, or use one of: %(known)s."
            )
            known = list(settings.RULES.actions)
            contents.refuse(number, template, "action", value=entry.action, known=known)


def _sources_here(contents: Contents) -> list[Server]:
    server_ids = filter(is_storable, contents.server_ids)
    return list(among(Server.objects.all(), server_ids, "server_disc_id"))
