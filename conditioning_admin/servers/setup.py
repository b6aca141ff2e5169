"""Standalone, the servers, personas and members that we keep in place of a bot."""

from collections import Counter
from collections.abc import Container
from dataclasses import replace

from django.conf import settings
from django.contrib.humanize.templatetags.humanize import intcomma
from django.db import transaction
from django.utils.text import slugify
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import BotUser, Persona, SentName, Server, UserPersonalization
from conditioning_admin.bot.personas import match_name, prompt_personas
from conditioning_admin.bot.rows import server_rows
from conditioning_admin.discord.client import is_discord_id
from conditioning_admin.discord.models import DiscordAnswer, ServerProfile
from conditioning_admin.errors import Refused
from conditioning_admin.history.recording import catch_up, try_to_record
from conditioning_admin.ledger.log import record_event, require_writable
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Change, HeldRow, Kind, Pin, SavedMove
from conditioning_admin.ledger.pins import keep_pins
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import ALL_SERVERS, Grant, Level
from conditioning_admin.prompt.rows import EXTERNAL_PREFIX, actor_label
from conditioning_admin.prompt.slots import PromptPersona
from conditioning_admin.servers import erasure

_LONGEST_MADE_UP_ID = 40


class NameTaken(Refused):
    """Another persona of the server has that name."""


class GaveFeedback(Refused):
    """Deleting the persona would erase feedback that it gave, and the author has not agreed to that."""


def ensure_server(server_id: str, name: str | None, author: Author) -> tuple[ServerProfile, bool]:
    """Creates the server if need be, and returns its profile and whether it is new.

    `name` is the bot's name for it, which is shown unless its managers have chosen another.
    """
    _require_allowed(author, server_id)
    with transaction.atomic():
        _server, is_new = Server.objects.get_or_create(server_disc_id=server_id)
        profile, _is_new = ServerProfile.objects.get_or_create(server_disc_id=server_id)
        if name:
            profile.discord_name = name
            profile.save(update_fields=["discord_name"])
        if is_new:
            record_event(server_id, Kind.SERVER, author, line("added_server"))
    return profile, is_new


def add_server(name: str, server_id: str, author: Author) -> tuple[ServerProfile, bool]:
    """Returns the server's profile, and whether it is new. A server that exists is left as it is.

    With an empty id, it is the server that has this name, or else a new one with an id made from the name.
    """
    _require_allowed(author, server_id)
    with transaction.atomic():
        server_id = server_id or _id_of_server_named(name) or _unused_server_id(name)
        if Server.objects.filter(server_disc_id=server_id).exists():
            return ServerProfile.of(server_id), False
        return ensure_server(server_id, name, author)


def ensure_persona(
    server: Server, name: str, lineage: int | None, author: Author
) -> tuple[PromptPersona, bool]:
    """Returns the persona of that name, and whether it had to be created. The first one is the main one."""
    _require_allowed(author, server.server_disc_id)
    catch_up(server)
    with transaction.atomic():
        personas = _locked_personas(server)
        if existing := match_name(personas, name):
            if lineage not in (None, existing.lineage):
                raise Refused(_("That persona exists already, with the lineage %s.") % existing.lineage)
            return existing, False
        if lineage is None:
            lineage = unused_lineage(lineages_in_use(server))
        is_alter = server.personas.filter(is_alter=False).exists()
        made = server.personas.create(persona_nickname=name, is_alter=is_alter, persona_lineage_id=lineage)
        change = record_event(server.server_disc_id, Kind.SERVER, author, line("added_persona", persona=name))
    try_to_record(server, [lineage], change)
    return PromptPersona(made.pk, name, lineage), True


def rename_persona(server: Server, persona: PromptPersona, name: str, author: Author) -> PromptPersona:
    """It keeps its id and all of its feedback, which from now on is worded with the new name."""
    _require_allowed(author, server.server_disc_id)
    catch_up(server)
    with transaction.atomic():
        others = [other for other in _locked_personas(server) if other.id != persona.id]
        if match_name(others, name):
            raise NameTaken(_("This server has a persona with that name already."))
        stored = _persona_of(server, persona)
        old_name = stored.persona_nickname
        if name == old_name:
            return replace(persona, name=name)
        stored.persona_nickname = name
        stored.save(update_fields=["persona_nickname"])
        summary = line("renamed_persona")
        change = record_event(server.server_disc_id, Kind.SERVER, author, summary, old_name, name)
    # It is named in the others' prompts too, where it has given them feedback.
    try_to_record(server, {one.lineage for one in [persona, *others]}, change)
    return replace(persona, name=name)


def delete_persona(
    server: Server, persona: PromptPersona, author: Author, *, erase_given: bool
) -> tuple[int, int]:
    """The feedback that it received stays, and returns to a persona that is added with its lineage.

    What it gave cannot outlive it, or come back by an undo. If there is any, this needs `erase_given`.
    Returns how many rows stay, and how many were erased, held ones included.
    """
    _require_allowed(author, server.server_disc_id)
    catch_up(server)
    with transaction.atomic():
        lineages = {one.lineage for one in _locked_personas(server)}
        stored = _persona_of(server, persona)
        persona_ref = refs.ref_of(stored)
        given = stored.given.count() + HeldRow.objects.filter(actor_ref=persona_ref).count()
        if given and not erase_given:
            message = ngettext(
                "This persona has given %(count)s row of feedback, which would be erased with it for good.",
                "This persona has given %(count)s rows of feedback, which would be erased with it for good.",
                given,
            )
            raise GaveFeedback(message % {"count": intcomma(given)})

        erasure.erase_now(persona_ref, server)
        stored.delete()
        # When the main persona is gone, the oldest of the others takes its place.
        has_main = server.personas.filter(is_alter=False).exists()
        if not has_main and (oldest := server.personas.order_by("pk").first()):
            oldest.is_alter = False
            oldest.save(update_fields=["is_alter"])
        kept = server_rows(server).filter(persona_lineage_id=persona.lineage).count()
        summary = line("deleted_named_persona", persona=stored.persona_nickname, rows=given)
        change = record_event(server.server_disc_id, Kind.SERVER, author, summary)
    keep_pins(server)
    try_to_record(server, lineages, change)
    return kept, given


def lineages_in_use(server: Server) -> set[int]:
    """A new persona must not inherit a deleted one's feedback, be it present, held or saved for undo."""
    server_ref = refs.ref_of(server)
    held = HeldRow.objects.filter(server_ref=server_ref)
    saved = SavedMove.objects.filter(batch__change__server_ref=server_ref)
    used = {persona.lineage for persona in prompt_personas(server)}
    used.update(server_rows(server).values_list("persona_lineage_id", flat=True).distinct())
    used.update(held.values_list("lineage", flat=True).distinct())
    used.update(saved.values_list("lineage", flat=True).distinct())
    return used


def unused_lineage(used: Container[int]) -> int:
    lineage = 1
    while lineage in used:
        lineage += 1
    return lineage


def _require_allowed(author: Author, server_id: str) -> None:
    author.require(Level.OPERATOR, server_id)
    require_writable()
    if settings.ATTACHED:
        raise Refused(_("Servers and personas belong to the attached bot, so change them there."))


def _locked_personas(server: Server) -> list[PromptPersona]:
    """The server's personas, which nobody else can add to or change until the transaction ends."""
    Server.objects.select_for_update().filter(pk=server.pk).first()
    return prompt_personas(server)


def _persona_of(server: Server, persona: PromptPersona) -> Persona:
    # The lock makes a gesture by this persona wait, so that no row of its own arrives uncounted.
    stored = server.personas.select_for_update().filter(pk=persona.id).first()
    if stored is None:
        raise Refused(_("That persona has just been deleted."))
    return stored


def _id_of_server_named(name: str) -> str | None:
    profiles = ServerProfile.objects.filter(server_disc_id__in=Server.objects.values("server_disc_id"))
    for profile in profiles.order_by("pk"):
        if profile.name.casefold() == name.casefold():
            return profile.server_disc_id
    return None


def _unused_server_id(name: str) -> str:
    stem = slugify(name)[:_LONGEST_MADE_UP_ID].strip("-_")
    if not stem or stem.isdecimal():
        # A number could be a Discord server's id, whose managers would then be let in.
        stem = f"server-{stem}".rstrip("-")
    server_id = stem
    number = 1
    while _was_ever_used(server_id):
        number += 1
        server_id = f"{stem}-{number}"
    return server_id


def _was_ever_used(server_id: str) -> bool:
    """A new server must not inherit what a deleted one left behind, such as its log."""
    tables = (Server, ServerProfile, Change, Grant)
    return any(table._default_manager.filter(server_disc_id=server_id).exists() for table in tables)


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


def erase_member(member_id: str, author: Author) -> int | None:
    """Everywhere, with their name and the copies kept for undo. Counts their rows, or is None if unknown."""
    author.require(Level.OPERATOR, ALL_SERVERS)
    require_writable()
    with transaction.atomic():
        user = BotUser.objects.filter(user_disc_id=stored_id(member_id)).select_for_update().first()
        DiscordAnswer.objects.filter(pk__startswith="member:", pk__endswith=f":{member_id}").delete()
        if user is None:
            return None

        user_ref = refs.ref_of(user)
        rows_by_server = Counter(user.rows.values_list("server__server_disc_id", flat=True))
        pinned_on = Pin.objects.filter(actor_ref=user_ref).values("server_disc_id")
        servers_with_pins = list(Server.objects.filter(server_disc_id__in=pinned_on))
        erasure.erase_now(user_ref)
        user.delete()
        for server_id, rows in rows_by_server.items():
            record_event(server_id, Kind.REMOVE_ACTOR, author, line("erased_member", rows=rows))
    for server in servers_with_pins:
        keep_pins(server)
    return rows_by_server.total()
