"""Who a request means. A member with no feedback on the server has only the name that the bot sends."""

import re
from dataclasses import replace

from django.conf import settings
from django.utils.translation import gettext as _

from conditioning_admin.api.access import unknown_persona
from conditioning_admin.api.errors import ApiError
from conditioning_admin.api.gesture_schemas import Turn, Who
from conditioning_admin.models.bot import BotUser, Server
from conditioning_admin.prompt.gestures import Gesture, Party, find_target
from conditioning_admin.prompt.mentions import Names, mentioned_ids
from conditioning_admin.prompt.placement import Model
from conditioning_admin.prompt.text import trim
from conditioning_admin.prompt.tool import ToolFacts
from conditioning_admin.queries.names import Directory
from conditioning_admin.queries.parties import DraftDirectory, own_members, own_users, persona_party
from conditioning_admin.queries.personas import learners
from conditioning_admin.queries.turns import turn_facts
from conditioning_admin.services.bot_members import admit_member, public_id, stored_id
from conditioning_admin.services.discord.lookups import fetch_missing

_TARGET = re.compile(r"(?:user:)?\s*(?:<@!?([0-9]+)>|(.*))", re.IGNORECASE | re.DOTALL)


class Parties:
    def __init__(self, server: Server, *, instance_wide: bool) -> None:
        self.server, self.instance_wide = server, instance_wide
        self.personas = {learner.id: learner for learner in learners(server)}
        self._directory = Directory(server)

    def actor(self, who: Who) -> Party:
        if who.member_id and not (settings.ATTACHED or who.name or self._own(who.member_id)):
            raise ApiError(422, "missing", "actor.name", _("Send the name of a member who is new here."))
        return self._party(who, "actor")

    def target(self, who: Who | str) -> Party:
        if isinstance(who, Who):
            return self._party(who, "target")
        found = _TARGET.fullmatch(trim(who))
        word = (found[1] or found[2]) if found else ""
        members = own_members(self._directory, user_disc_id=stored_id(word))
        # `iexact` alone would miss É on SQLite, which folds only ASCII.
        members |= own_members(self._directory, name__iregex=f"^{re.escape(word)}$")
        by_public_id = [replace(one, member_id=public_id(one.member_id or "")) for one in members.values()]
        party = find_target(who, [*map(persona_party, self.personas.values()), *by_public_id])
        return replace(party, member_id=stored_id(party.member_id)) if party.member_id else party

    def require_known(self, member_id: str | None, field: str) -> None:
        if member_id and settings.ATTACHED and not BotUser.objects.filter(user_disc_id=member_id).exists():
            raise ApiError(404, "unknown_member", field, _("The bot has no member with that id."))

    def user_id(self, actor: Who) -> int | None:
        if actor.member_id is None:
            return None
        if settings.ATTACHED:
            return BotUser.objects.filter(user_disc_id=actor.member_id).values_list("pk", flat=True).first()
        return admit_member(self.server, actor.member_id, actor.name, instance_wide=self.instance_wide).pk

    def names(self, gesture: Gesture, text: str, *, is_saved: bool) -> Names:
        """What the mentions in `text` become."""
        members = {one.member_id: one.name for one in (gesture.actor, gesture.target) if one.member_id}
        directory = DraftDirectory(self.server, gesture)
        directory.fetch = fetch_missing
        own = {member_id for _pk, member_id, _name in own_users(self.server, user_disc_id__in=members)}
        directory.strangers |= members.keys() - own
        names = directory.names(text)
        sent = {member_id: name for member_id, name in members.items() if name != member_id}
        # The block names a saved reason's channels anyway, and only ever this server's own.
        channels = " ".join(f"<#{one}>" for one in mentioned_ids(text)[1]) if is_saved else ""
        channel_names = Directory(self.server, fetch=fetch_missing).names(channels).channels
        return Names({**sent, **names.members}, channel_names)

    def _party(self, who: Who, field: str) -> Party:
        if who.member_id is None:
            if learner := self.personas.get(int(who.persona_id or 0)):
                return persona_party(learner)
            raise unknown_persona(f"{field}.persona_id")
        self.require_known(who.member_id, f"{field}.member_id")
        name = who.name or self._own(who.member_id) or who.member_id
        return Party(name, member_id=stored_id(who.member_id))

    def _own(self, member_id: str) -> str | None:
        found = own_members(self._directory, user_disc_id=stored_id(member_id))
        return next((party.name for party in found.values()), None)


def tool_facts(server: Server, turn: Turn, member_id: str | None, model: Model | None) -> ToolFacts:
    """For a turn that the member began. A stranger's setting is not this key's to learn."""
    stored = stored_id(member_id) if member_id else None
    is_own = stored is not None and any(own_users(server, user_disc_id=stored))
    facts = turn_facts(server, turn.channel, stored if is_own else None).with_model(model)
    return replace(facts, member_deliberate_mode=turn.member_deliberate_mode or facts.member_deliberate_mode)
