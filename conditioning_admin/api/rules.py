"""A server's standing rules."""

from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.utils.translation import gettext as _
from ninja import Router
from pydantic import AwareDatetime, BaseModel, Field, StrictInt

from conditioning_admin.api.access import ApiRequest
from conditioning_admin.api.errors import ApiError, or_failure
from conditioning_admin.api.values import Id, Input, MemberId, Text, WhichServer, id_or_null
from conditioning_admin.bot.models import BotUser, Server
from conditioning_admin.bot.refs import persona_refs, present_actors
from conditioning_admin.bot.rows import Actor
from conditioning_admin.errors import InvalidField
from conditioning_admin.rules import models, services
from conditioning_admin.rules.keywords import LONGEST_KEYWORD, MOST_ALLOWED, MOST_KEYWORDS
from conditioning_admin.rules.kinds import RuleAction, RuleKind
from conditioning_admin.rules.queries import limited_to, obstacles, rules_of
from conditioning_admin.servers.setup import admit_member, public_id

router = Router(tags=["Rules"])

_AS_IN_AUTOMOD = f"As in AutoMod: `cat`, `cat*`, `*cat` or `*cat*`, of up to {LONGEST_KEYWORD} characters."


class NewRule(Input):
    kind: RuleKind
    action: RuleAction = RuleAction.HOLD
    persona_ids: list[Id] = Field([], max_length=1000, description="Limits the rule. Empty for all personas.")
    member_id: MemberId | None = Field(None, description="Whom a `member` rule holds. Or give `persona_id`.")
    persona_id: Id | None = None
    until: AwareDatetime | None = Field(None, description="When a `member` rule ends.")
    words: list[Text] = Field([], max_length=MOST_KEYWORDS, description=_AS_IN_AUTOMOD)
    allow: list[Text] = Field([], max_length=MOST_ALLOWED, description="Phrases that excuse a match in them.")
    limit: StrictInt | None = Field(None, description="The most slots that `slot_limit` leaves one actor.")


class Rule(BaseModel):
    id: str
    kind: RuleKind
    action: RuleAction
    enabled: bool
    obstacle: models.Obstacle | None = Field(description="Why it cannot work. Null if nothing is in its way.")
    persona_ids: list[str] | None = Field(description="Null when it covers all personas.")
    member_id: str | None
    persona_id: str | None
    until: datetime | None
    words: list[str]
    allow: list[str]
    limit: int | None
    caught: int = Field(description="How often it has held feedback, or alerted about it.")
    created_at: datetime


class Rules(BaseModel):
    rules: list[Rule]


@router.get("rules", response=or_failure(Rules))
def list_rules(request: ApiRequest, server_id: WhichServer = None) -> Rules:
    server = request.auth.server(server_id)
    return Rules(rules=_describe(server, list(rules_of(server))))


@router.post("rules", response=or_failure(Rule))
def make_rule(request: ApiRequest, body: NewRule, server_id: WhichServer = None) -> Rule:
    """It judges what arrives from now on. The same rule twice is one, and so is a second for one member."""
    server = request.auth.server(server_id)
    author = request.auth.writer()
    try:
        with transaction.atomic():
            rule = services.make_rule(server, _draft(server, body), author)
    except InvalidField as error:
        names_in_body = {"personas": "persona_ids", "actor": "persona_id" if body.persona_id else "member_id"}
        raise InvalidField(names_in_body.get(error.field, error.field), error.problem) from None
    return _describe(server, [rule])[0]


@router.delete("rules/{rule_id}", response=or_failure(Rule))
def remove_rule(request: ApiRequest, rule_id: Id, server_id: WhichServer = None) -> Rule:
    """Answers with the rule as it was. What it has held stays held."""
    server = request.auth.server(server_id)
    author = request.auth.writer()
    rule = rules_of(server).filter(pk=int(rule_id)).first()
    if rule is None:
        raise ApiError(404, "unknown_rule", "rule_id", _("This key's server has no such rule."))
    services.remove_rule(server, rule, author)
    return _describe(server, [rule])[0]


def _draft(server: Server, body: NewRule) -> services.RuleDraft:
    return services.RuleDraft(
        kind=body.kind,
        action=body.action,
        persona_ids=[int(persona_id) for persona_id in body.persona_ids],
        actor=_actor(server, body),
        until=body.until,
        words=body.words,
        allow=body.allow,
        limit=body.limit,
    )


def _actor(server: Server, body: NewRule) -> Actor | None:
    if body.member_id is not None and body.persona_id is not None:
        raise InvalidField("member_id", _("Give either persona_id or member_id."))
    if body.persona_id is not None:
        return Actor(user_id=None, persona_id=int(body.persona_id))
    if body.member_id is None:
        return None
    if not settings.ATTACHED:
        # A member can be held before their first gesture.
        member = admit_member(server, body.member_id, None, instance_wide=False)
        return Actor(user_id=member.pk, persona_id=None)
    if user := BotUser.objects.filter(user_disc_id=body.member_id).first():
        return Actor(user_id=user.pk, persona_id=None)
    raise ApiError(404, "unknown_member", "member_id", _("The bot has no member with that id."))


def _describe(server: Server, found: list[models.Rule]) -> list[Rule]:
    personas = persona_refs(server)
    actors = present_actors(rule.actor_ref for rule in found)
    users = BotUser.objects.in_bulk([actor.user_id for actor in actors.values() if actor.user_id])
    in_the_way = obstacles(server, found)
    described = []
    for rule in found:
        actor = actors.get(rule.actor_ref, Actor(user_id=None, persona_id=None))
        user = users.get(actor.user_id)
        covered = None
        if rule.personas:
            covered = [str(personas[ref].pk) for ref in limited_to(server, rule, personas) if ref in personas]
        described.append(
            Rule(
                id=str(rule.pk),
                kind=RuleKind(rule.kind),
                action=RuleAction(rule.action),
                enabled=rule.is_on,
                obstacle=in_the_way.get(rule.pk),
                persona_ids=covered,
                member_id=public_id(user.user_disc_id) if user else None,
                persona_id=id_or_null(actor.persona_id),
                until=rule.until,
                words=rule.word_list,
                allow=rule.allow_list,
                limit=rule.limit,
                caught=rule.caught,
                created_at=rule.created_at,
            )
        )
    return described
