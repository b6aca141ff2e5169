"""The tool, and recording a gesture between the personas and members that a request names."""

import random
import re
from dataclasses import replace
from typing import Annotated

from django.conf import settings
from django.utils.translation import gettext as _
from ninja import Header, Query, Router

from conditioning_admin.api import gesture_schemas as schemas
from conditioning_admin.api.access import ApiRequest, unknown_persona
from conditioning_admin.api.errors import ApiError, or_failure
from conditioning_admin.api.values import Id, ShortText, WhichServer, id_or_null
from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.settings import deliberate_mode, is_blocked, persona_models, turn_facts
from conditioning_admin.discord.lookups import fetch_missing
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.feedback.parties import DraftNames, own_members, own_names, persona_party, user_id_of
from conditioning_admin.playground import gestures
from conditioning_admin.playground.models import GestureReceipt
from conditioning_admin.prompt.embed import Reaction, build_embed, later_history, plan_posting, sentence
from conditioning_admin.prompt.gestures import Gesture, Outcome, Party, find_target, make_gesture
from conditioning_admin.prompt.mentions import Names, mentioned_ids
from conditioning_admin.prompt.text import trim
from conditioning_admin.prompt.turn import Model, ToolFacts, tool_definition
from conditioning_admin.rules.kinds import RuleKind
from conditioning_admin.servers.setup import admit_member, public_id, stored_id

router = Router(tags=["Gestures"])

_USER_PREFIX = re.compile(r"\A(?:user:)?\s*", re.IGNORECASE)
_MENTION = re.compile(r"<@!?([0-9]+)>")

IdempotencyKey = Annotated[
    ShortText | None, Header(alias="Idempotency-Key", description="The same for each retry of one gesture.")
]


class Parties:
    """Finds the actor and the target of one gesture among a server's personas and members.

    A member with no feedback on the server has only the name that the request gives, so that a key cannot
    look up strangers.
    """

    def __init__(self, server: Server) -> None:
        self.server = server
        self.personas = {persona.id: persona for persona in prompt_personas(server)}
        self._server_names = ServerNames(server)

    def actor(self, who: schemas.Who) -> Party:
        if who.member_id and not who.name and not settings.ATTACHED and not self._name_here(who.member_id):
            raise ApiError(422, "missing", "actor.name", _("Send the name of a member who is new here."))
        return self._party(who, "actor")

    def target(self, who: schemas.Who | str) -> Party:
        if isinstance(who, schemas.Who):
            return self._party(who, "target")
        candidates = [persona_party(persona) for persona in self.personas.values()]
        party = find_target(who, candidates + self._members_meant_by(who))
        if party.member_id:
            return replace(party, member_id=stored_id(party.member_id))
        return party

    def require_known(self, member_id: str | None, field: str) -> None:
        if member_id and settings.ATTACHED and user_id_of(member_id) is None:
            raise ApiError(404, "unknown_member", field, _("The bot has no member with that id."))

    def user_id(self, actor: schemas.Who, *, instance_wide: bool) -> int | None:
        """The user that a member's row belongs to. Standalone, this creates a new one and saves the name."""
        if actor.member_id is None:
            return None
        if settings.ATTACHED:
            return user_id_of(actor.member_id)
        return admit_member(self.server, actor.member_id, actor.name, instance_wide=instance_wide).pk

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
        return Names(member_names, ServerNames(self.server, fetch=fetch_missing).names(mentions).channels)

    def _members_meant_by(self, target: str) -> list[Party]:
        """The server's members with that id, mention or name, under the ids that the calling bot knows."""
        wanted = _USER_PREFIX.sub("", trim(target))
        if mention := _MENTION.fullmatch(wanted):
            wanted = mention[1]
        members = own_members(self._server_names, user_disc_id=stored_id(wanted))
        # `iexact` alone would miss É on SQLite, which folds only ASCII.
        members |= own_members(self._server_names, name__iregex=f"^{re.escape(wanted)}$")
        return [replace(member, member_id=public_id(member.member_id or "")) for member in members.values()]

    def _party(self, who: schemas.Who, field: str) -> Party:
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


@router.get("personas/{persona_id}/tool", response=or_failure(schemas.Tool))
def get_tool(request: ApiRequest, persona_id: Id, turn: Annotated[schemas.Turn, Query()]) -> schemas.Tool:
    """The definition of `interact_with_target`, if the persona has it on this turn."""
    server, persona = request.auth.persona(persona_id)
    facts = _own_turn(server, turn_facts(server, turn.channel), turn, persona_models(server).get(persona.id))
    definition = schemas.ToolDefinition(**tool_definition(settings.RULES)) if facts.is_available else None
    return schemas.Tool(tool=definition, failed_checks=facts.failed)


@router.post("gestures", response=or_failure(schemas.Recorded))
def record_gesture(
    request: ApiRequest,
    body: schemas.NewGesture,
    server_id: WhichServer = None,
    idempotency_key: IdempotencyKey = None,
) -> schemas.Recorded:
    """Judges a gesture and saves it if it teaches something. Then you post it, and run the reaction."""
    server = request.auth.server(server_id)
    request.auth.writer()  # Refuses a key that may not write.
    parties = Parties(server)
    actor = parties.actor(body.actor)
    target = parties.target(body.target)
    parties.require_known(body.started_by, "started_by")
    gesture = make_gesture(actor, target, body.action, body.reason or "", body.food or "", settings.RULES)
    if actor.is_persona and not body.turn_id:
        raise ApiError(422, "missing", "turn_id", _("A persona's gesture needs the id of its turn."))

    facts = turn_facts(server, body.channel)
    models = persona_models(server)
    attempt = gestures.Attempt(
        server,
        gesture,
        _own_turn(server, facts, body, models.get(actor.persona_id or 0)),
        blocked=body.blocked or is_blocked(server, target.persona_id, actor.member_id),
        lineage=parties.personas[target.persona_id].lineage if target.persona_id is not None else None,
        find_user=lambda: parties.user_id(body.actor, instance_wide=request.auth.key.is_for_all_servers),
    )
    turn_id = body.turn_id if actor.is_persona else None
    claim = gestures.Claim.of(refs.ref_of(server), idempotency_key, turn_id, body.model_dump_json())
    receipt, is_retry = gestures.record_gesture(attempt, claim)

    outcome = Outcome(receipt.outcome)
    # Seeded, so that a retry gets the same title.
    embed = build_embed(gesture, outcome, choose=random.Random(claim.retry_digest).choice)
    is_kept = outcome.is_saved or outcome is Outcome.HELD
    names = parties.names(gesture, f"{embed.description} {sentence(gesture)}", is_saved=is_kept)
    held_by = None
    if receipt.rule_id is not None:
        held_by = schemas.HeldBy(rule_id=str(receipt.rule_id), rule_kind=RuleKind(receipt.rule_kind))
    reaction = None
    if outcome.has_reaction:
        member_id = body.actor.member_id or body.started_by
        model = models.get(target.persona_id or 0)
        has_tool = _tool_facts(server, facts, body, member_id, model).is_available
        reaction = _reaction(Reaction(gesture, embed, names, has_tool), member_id, model)
    return schemas.Recorded(
        outcome=outcome,
        is_retry=is_retry,
        saved=_saved(gesture, receipt),
        held=held_by,
        embed=schemas.Embed.model_validate({"footer": None} | embed.payload),
        post=_post(gesture, body),
        reaction=reaction,
        later_history=schemas.History(
            text=later_history(embed, names), completion_text=later_history(embed, names, novelai=True)
        ),
    )


def _tool_facts(
    server: Server, facts: ToolFacts, turn: schemas.Turn, member_id: str | None, model: Model | None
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


def _own_turn(server: Server, facts: ToolFacts, turn: schemas.Turn, model: Model | None) -> ToolFacts:
    facts = _tool_facts(server, facts, turn, turn.started_by, model)
    if turn.model_has_tools is not None:
        facts = replace(facts, model_has_tools=turn.model_has_tools)
    return replace(facts, impersonation=turn.impersonation)


def _saved(gesture: Gesture, receipt: GestureReceipt) -> schemas.Saved | None:
    if receipt.times is None:
        return None
    return schemas.Saved(
        id=str(receipt.row_id),
        type=gesture.action.kind,
        action=gesture.action.key,
        reason=gesture.reason,
        food=gesture.food,
        count=receipt.times,
    )


def _post(gesture: Gesture, body: schemas.NewGesture) -> schemas.Post:
    posting = plan_posting(gesture, webhooks_allowed=body.webhooks_allowed)
    party = gesture.actor
    member_id = party.member_id and public_id(party.member_id)
    poster = schemas.Poster(persona_id=id_or_null(party.persona_id), member_id=member_id, name=party.name)
    sprite = body.sprite if party.is_persona else None
    return schemas.Post(via=posting.via, fallback=posting.fallback, credited_to=poster, sprite=sprite or None)


def _reaction(reaction: Reaction, member_id: str | None, model: Model | None) -> schemas.Reaction:
    novelai = model is not None and model.is_novelai
    return schemas.Reaction(
        persona_id=str(reaction.gesture.target.persona_id),
        item=schemas.ReactionItem(**reaction.item(novelai=novelai)),
        item_replacing_embed=schemas.ReactionItem(**reaction.item(novelai=novelai, embed_in_history=True)),
        completion_text=reaction.text(novelai=True),
        access_member_id=member_id,
        is_human_engagement=reaction.is_human_engagement,
    )
