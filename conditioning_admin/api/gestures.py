"""The tool, and recording a gesture."""

import random
from dataclasses import replace
from typing import Annotated

from django.conf import settings
from django.utils.translation import gettext as _
from ninja import Header, Query, Router

from conditioning_admin.api import gesture_schemas as schemas
from conditioning_admin.api.access import ApiRequest
from conditioning_admin.api.errors import ApiError, or_failure
from conditioning_admin.api.parties import Parties, tool_facts
from conditioning_admin.api.values import Id, ShortText, WhichServer
from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.settings import is_blocked, persona_models, turn_facts
from conditioning_admin.playground import gestures
from conditioning_admin.playground.gestures import Claim
from conditioning_admin.playground.models import GestureReceipt
from conditioning_admin.prompt.embed import (
    Embed,
    Reaction,
    build_embed,
    later_history,
    plan_posting,
    sentence,
)
from conditioning_admin.prompt.gestures import Gesture, Outcome, make_gesture
from conditioning_admin.prompt.mentions import Names
from conditioning_admin.prompt.turn import Model, ToolFacts, tool_definition
from conditioning_admin.rules.kinds import RuleKind
from conditioning_admin.servers.setup import public_id

router = Router(tags=["Gestures"])

IdempotencyKey = Annotated[
    ShortText | None, Header(alias="Idempotency-Key", description="The same for each retry of one gesture.")
]


@router.get("personas/{persona_id}/tool", response=or_failure(schemas.Tool))
def get_tool(request: ApiRequest, persona_id: Id, turn: Annotated[schemas.Turn, Query()]) -> schemas.Tool:
    """The definition of `interact_with_target`, if the persona has it on this turn."""
    server, persona = request.auth.persona(persona_id)
    facts = _own_turn(server, turn_facts(server, turn.channel), turn, persona_models(server).get(persona.id))
    if not facts.is_available:
        return schemas.Tool(tool=None, failed_checks=facts.failed)
    definition = schemas.ToolDefinition(**tool_definition(settings.RULES))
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
    parties = Parties(server, instance_wide=request.auth.key.is_instance_wide)
    actor = parties.actor(body.actor)
    target = parties.target(body.target)
    parties.require_known(body.started_by, "started_by")
    gesture = make_gesture(actor, target, body.action, body.reason or "", body.food or "", settings.RULES)
    if actor.is_persona and not body.turn_id:
        raise ApiError(422, "missing", "turn_id", _("A persona's gesture needs the id of its turn."))

    facts = turn_facts(server, body.channel)
    models = persona_models(server)
    actor_model = None
    turn_id = None
    if actor.persona_id is not None:
        actor_model = models.get(actor.persona_id)
        turn_id = body.turn_id
    target_model = None
    lineage = None
    if target.persona_id is not None:
        target_model = models.get(target.persona_id)
        lineage = parties.personas[target.persona_id].lineage

    attempt = gestures.Attempt(
        server,
        gesture,
        _own_turn(server, facts, body, actor_model),
        blocked=body.blocked or is_blocked(server, target.persona_id, actor.member_id),
        lineage=lineage,
        find_user=lambda: parties.user_id(body.actor),
    )
    claim = Claim.of(refs.ref_of(server), idempotency_key, turn_id, body.model_dump_json())
    receipt, is_retry = gestures.record_gesture(attempt, claim)

    outcome = Outcome(receipt.outcome)
    # Seeded, so that a retry gets the same title.
    embed = build_embed(gesture, outcome, choose=random.Random(claim.retry_digest).choice)
    is_kept = outcome.is_saved or outcome is Outcome.HELD
    names = parties.names(gesture, f"{embed.description} {sentence(gesture)}", is_saved=is_kept)
    reaction = None
    if outcome.has_reaction:
        reaction = _reaction(server, facts, gesture, embed, names, body, target_model)
    return schemas.Recorded(
        outcome=outcome,
        is_retry=is_retry,
        saved=_saved(gesture, receipt),
        held=_held_by(receipt),
        embed=schemas.Embed.model_validate({"footer": None} | embed.payload),
        post=_post(gesture, body),
        reaction=reaction,
        later_history=schemas.History(
            text=later_history(embed, names), completion_text=later_history(embed, names, novelai=True)
        ),
    )


def _own_turn(server: Server, facts: ToolFacts, turn: schemas.Turn, model: Model | None) -> ToolFacts:
    facts = tool_facts(server, facts, turn, turn.started_by, model)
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


def _held_by(receipt: GestureReceipt) -> schemas.HeldBy | None:
    if receipt.rule_id is None:
        return None
    return schemas.HeldBy(rule_id=str(receipt.rule_id), rule_kind=RuleKind(receipt.rule_kind))


def _post(gesture: Gesture, body: schemas.NewGesture) -> schemas.Post:
    posting = plan_posting(gesture, webhooks_allowed=body.webhooks_allowed)
    party = posting.credited_to
    if party.member_id is None:
        poster = schemas.Poster(persona_id=str(party.persona_id), member_id=None, name=party.name)
        sprite = body.sprite or None
    else:
        poster = schemas.Poster(persona_id=None, member_id=public_id(party.member_id), name=party.name)
        sprite = None
    return schemas.Post(via=posting.via, fallback=posting.fallback, credited_to=poster, sprite=sprite)


def _reaction(
    server: Server,
    facts: ToolFacts,
    gesture: Gesture,
    embed: Embed,
    names: Names,
    body: schemas.NewGesture,
    model: Model | None,
) -> schemas.Reaction:
    member_id = body.actor.member_id or body.started_by
    facts = tool_facts(server, facts, body, member_id, model)
    reaction = Reaction(gesture, embed, names, facts.is_available, body.started_by)
    novelai = model is not None and model.is_novelai
    return schemas.Reaction(
        persona_id=str(gesture.target.persona_id),
        item=schemas.ReactionItem(**reaction.item(novelai=novelai)),
        item_replacing_embed=schemas.ReactionItem(**reaction.item(novelai=novelai, embed_in_history=True)),
        completion_text=reaction.text(novelai=True),
        access_member_id=member_id,
        is_human_engagement=reaction.is_human_engagement,
    )
