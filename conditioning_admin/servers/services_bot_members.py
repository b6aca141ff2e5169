"""A calling bot's members. Standalone, they appear on first use and can be erased."""

from collections import Counter
from dataclasses import dataclass

from django.conf import settings
from django.db import transaction

from conditioning_admin.accounts.services_api_keys import INSTANCE_WIDE
from conditioning_admin.bot import refs
from conditioning_admin.bot.models import UserPersonalization
from conditioning_admin.bot.models_bot import BotUser, Server
from conditioning_admin.discord.models import DiscordAnswer
from conditioning_admin.discord.objects import is_discord_id
from conditioning_admin.ledger.changes_log import record_event, require_writable
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Kind
from conditioning_admin.ledger.models_pins import Pin
from conditioning_admin.ledger.pins import keep_pins
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.levels import Level
from conditioning_admin.playground.models import SentName
from conditioning_admin.prompt.rows import EXTERNAL_PREFIX, actor_label
from conditioning_admin.servers import erasure


def stored_id(member_id: str) -> str:
    """An id from outside Discord and its bridges gets a prefix, so that it is never taken for theirs."""
    is_bridged = actor_label(member_id, None) == member_id
    if settings.ATTACHED or is_bridged or is_discord_id(member_id):
        return member_id
    return EXTERNAL_PREFIX + member_id


def public_id(stored: str) -> str:
    """The id that the calling bot knows."""
    return stored.removeprefix(EXTERNAL_PREFIX)


def admit_member(server: Server, member_id: str, name: str | None, *, instance_wide: bool) -> BotUser:
    """Standalone, the user for a member's new row, with the name that the bot sent.

    Users are shared between servers, so only the operator's key writes a name that others can see.
    """
    user, _is_new = BotUser.objects.get_or_create(user_disc_id=stored_id(member_id))
    if name and instance_wide:
        UserPersonalization.objects.update_or_create(user=user, defaults={"user_nickname": name})
        SentName.objects.filter(server=server, user=user).delete()
    elif name and not SentName.objects.filter(server=server, user=user, name=name).exists():
        SentName.objects.update_or_create(server=server, user=user, defaults={"name": name})
    return user


@dataclass(frozen=True)
class Erasure:
    was_known: bool
    rows: int


def erase_member(member_id: str, author: Author) -> Erasure:
    """On every server, with the copies that were kept for undo and their name from Discord."""
    author.require(Level.OPERATOR, INSTANCE_WIDE)
    require_writable()
    with transaction.atomic():
        user = BotUser.objects.filter(user_disc_id=stored_id(member_id)).select_for_update().first()
        DiscordAnswer.objects.filter(pk__startswith="member:", pk__endswith=f":{member_id}").delete()
        if user is None:
            return Erasure(was_known=False, rows=0)

        user_ref = refs.ref_of(user)
        rows_by_server = Counter(user.rows.values_list("server__server_disc_id", flat=True))
        pinned_on = Pin.objects.filter(subject=user_ref).values("server_disc_id")
        servers_with_pins = list(Server.objects.filter(server_disc_id__in=pinned_on))
        erasure.erase_now(user_ref)
        user.delete()
        for server_id, rows in rows_by_server.items():
            record_event(server_id, Kind.REMOVE_ACTOR, author, line("erased_member", rows=rows))
    for server in servers_with_pins:
        keep_pins(server)
    return Erasure(was_known=True, rows=rows_by_server.total())
