"""Finds the personas and members that a request names.

A member with no feedback on the server has only the name that the request gives, so that a key cannot look
up strangers.
"""

import re
from dataclasses import replace

from django.conf import settings
from django.utils.translation import gettext as _

from conditioning_admin.api.access import unknown_persona
from conditioning_admin.api.errors import ApiError
from conditioning_admin.api.gesture_schemas import Turn, Who
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.settings import deliberate_mode
from conditioning_admin.discord.lookups import fetch_missing
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.feedback.parties import (
    DraftNames,
    own_members,
    own_names,
    persona_party,
    user_id_of,
)
from conditioning_admin.prompt.gestures import Gesture, Party, find_target
from conditioning_admin.prompt.mentions import Names, mentioned_ids
from conditioning_admin.prompt.text import trim
from conditioning_admin.prompt.turn import Model, ToolFacts
from conditioning_admin.servers.setup import admit_member, public_id, stored_id

_USER_PREFIX = re.compile(r"\A(?:user:)?\s*", re.IGNORECASE)
_MENTION = re.compile(r"<@!?([0-9]+)>")


class Parties:
    """Finds the actor and the target of one gesture among a server's personas and members."""

    def __init__(self, server: Server, *, instance_wide: bool) -> None:
        self.server = server
        self.instance_wide = instance_wide
        self.personas = {persona.id: persona for persona in prompt_personas(server)}
        self._server_names = ServerNames(server)

    def actor(self, who: Who) -> Party:
        if who.member_id and not who.name and not settings.ATTACHED and not self._name_here(who.member_id):
            raise ApiError(422, "missing", "actor.name", _("Send the name of a member who is new here."))
        return self._party(who, "actor")

    def target(self, who: Who | str) -> Party:
        if isinstance(who, Who):
            return self._party(who, "target")
        candidates = [persona_party(persona) for persona in self.personas.values()]
        party = find_target(who, candidates + self._members_meant_by(who))
        if party.member_id:
            return replace(party, member_id=stored_id(party.member_id))
        return party

    def require_known(self, member_id: str | None, field: str) -> None:
        if member_id and settings.ATTACHED and user_id_of(member_id) is None:
            raise ApiError(404, "unknown_member", field, _("The bot has no member with that id."))

    def user_id(self, actor: Who) -> int | None:
        """The user that a member's row belongs to. Standalone, this creates a new one and saves the name."""
        if actor.member_id is None:
            return None
        if settings.ATTACHED:
            return user_id_of(actor.member_id)
        return admit_member(self.server, actor.member_id, actor.name, instance_wide=self.instance_wide).pk

    def names(self, gesture: Gesture, text: str, *, is_saved: bool) -> Names:
        """What the mentions in `text` become."""
        server_names = DraftNames(self.server, gesture)
        server_names.fetch = fetch_missing
        member_names = {}
        for party in (gesture.actor, gesture.target):
            if party.member_id and party.name != party.member_id:
                member_names[party.member_id] = party.name
        member_names.update(server_names.names(text).members)
        if not is_saved:
            return Names(member_names, {})
        # The block names a saved reason's channels anyway, and only ever this server's own.
        _member_ids, channel_ids = mentioned_ids(text)
        mentions = " ".join(f"<#{channel_id}>" for channel_id in channel_ids)
        channel_names = ServerNames(self.server, fetch=fetch_missing).names(mentions).channels
        return Names(member_names, channel_names)

    def _members_meant_by(self, target: str) -> list[Party]:
        """The server's members with that id, mention or name, under the ids that the calling bot knows."""
        wanted = _USER_PREFIX.sub("", trim(target))
        if mention := _MENTION.fullmatch(wanted):
            wanted = mention[1]
        members = own_members(self._server_names, user_disc_id=stored_id(wanted))
        # `iexact` alone would miss É on SQLite, which folds only ASCII.
        members |= own_members(self._server_names, name__iregex=f"^{re.escape(wanted)}$")
        parties = []
        for member in members.values():
            parties.append(replace(member, member_id=public_id(member.member_id or "")))
        return parties

    def _party(self, who: Who, field: str) -> Party:
        if who.member_id is None:
            if persona := self.personas.get(int(who.persona_id or 0)):
                return persona_party(persona)
            raise unknown_persona(f"{field}.persona_id")
        self.require_known(who.member_id, f"{field}.member_id")
        name = who.name or self._name_here(who.member_id) or who.member_id
        return Party(name, member_id=stored_id(who.member_id))

    def _name_here(self, member_id: str) -> str | None:
        """None for a member who has no feedback on this server."""
        stored = stored_id(member_id)
        names = own_names(self.server, [stored])
        if stored not in names:
            return None
        return self._server_names.person(stored, names[stored]).name


def tool_facts(
    server: Server, facts: ToolFacts, turn: Turn, member_id: str | None, model: Model | None
) -> ToolFacts:
    """The server's `facts`, completed for a persona with that model, on a turn that the member began.

    The member's stored setting is read only if they have feedback here, so a key learns nothing of strangers.
    """
    facts = facts.with_model(model)
    if turn.member_deliberate_mode:
        return replace(facts, member_deliberate_mode=turn.member_deliberate_mode)
    if facts.depends_on_mode and member_id and own_names(server, [stored_id(member_id)]):
        return replace(facts, member_deliberate_mode=deliberate_mode(stored_id(member_id)))
    return facts
