"""A server's standing rules, and the feedback that they have held."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Annotated

from django.conf import settings
from django.core.paginator import Paginator
from django.db import transaction
from django.utils.translation import gettext as _
from ninja import Query, Router
from pydantic import AwareDatetime, BaseModel, Field, StrictBool, StrictInt

from conditioning_admin.api import values
from conditioning_admin.api.access import ApiRequest
from conditioning_admin.api.changes import BlockChange, block_changes
from conditioning_admin.api.errors import ApiError, or_failure
from conditioning_admin.api.values import Id, Input, Kind, MemberId, Paging, StoredKind, Text, WhichServer
from conditioning_admin.bot.models import BotUser, Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.refs import named_rows, persona_refs, present_actors
from conditioning_admin.bot.rows import Actor
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.errors import InvalidField
from conditioning_admin.ledger.book import Plan
from conditioning_admin.ledger.models import HeldRow
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.rules import models, services
from conditioning_admin.rules.holding import plan_approve, plan_discard
from conditioning_admin.rules.keywords import LONGEST_KEYWORD, MOST_ALLOWED, MOST_KEYWORDS
from conditioning_admin.rules.kinds import RuleAction, RuleKind
from conditioning_admin.rules.queries import HeldFeedback, HeldFilter, limited_to, obstacles, rules_of
from conditioning_admin.servers.setup import admit_member, public_id

router = Router(tags=["Rules"])
held_router = Router(tags=["Held feedback"])

_AS_IN_AUTOMOD = f"As in AutoMod: `cat`, `cat*`, `*cat` or `*cat*`, of up to {LONGEST_KEYWORD} characters."
_Planner = Callable[[Server, Iterable[HeldRow]], Plan]


class NewRule(Input):
    kind: RuleKind
    action: RuleAction = RuleAction.HOLD
    persona_ids: list[Id] = Field([], max_length=1000, description="Limits the rule. Empty for all personas.")
    member_id: MemberId | None = Field(None, description="Whom a `member` rule holds. Or give `persona_id`.")
    persona_id: Id | None = None
    until: AwareDatetime | None = Field(None, description="When a `member` or `newcomer` rule ends.")
    words: list[Text] = Field([], max_length=MOST_KEYWORDS, description=_AS_IN_AUTOMOD)
    allow: list[Text] = Field([], max_length=MOST_ALLOWED, description="Phrases that excuse a match in them.")
    limit: StrictInt | None = Field(
        None, description="The slots that `slot_limit` leaves one actor, or `best` fills."
    )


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


class HeldListing(Paging):
    server_id: WhichServer = None
    q: Text = Field("", max_length=1000, description="Part of the reason or food, as on the Inbox.")
    type: Kind | None = None
    actor: str | None = Field(None, pattern="^[up][0-9]{1,10}$", description="An actor's `filter_id`.")
    rule_id: Id | None = None
    rule_kind: RuleKind | None = None

    def parsed(self) -> HeldFilter:
        return HeldFilter(
            search=self.q.strip(),
            kind=self.type or "",
            actor=Actor.parse(self.actor) if self.actor else None,
            rule_id=int(self.rule_id) if self.rule_id else None,
            rule_kind=self.rule_kind or "",
        )


class Held(BaseModel):
    id: str
    type: StoredKind
    action: str
    reason: str
    food: str | None
    count: int
    actor: values.Giver
    persona_ids: list[str] = Field(description="The personas whose feedback it would join.")
    rule_id: str | None = Field(description="The rule that held it last, which may have been removed since.")
    rule_kind: str
    keyword: str | None = Field(description="The one that caught it, if a `words` rule did.")
    held_at: datetime


class HeldPage(BaseModel):
    held: list[Held]
    total: int = Field(description="How many match, on all pages.")
    next_page: int | None


class Decision(Input):
    ids: list[Id] = Field(max_length=1000)
    dry_run: StrictBool = Field(False, description="A dry run writes nothing, so a read key can make one.")


class Decided(BaseModel):
    change_id: str | None = Field(description="For undo. Null when nothing was written.")
    rows: int = Field(description="How many were decided, or would be.")
    skipped: int = Field(description="Ids that are not held on this server, or whose text changed meanwhile.")
    blocks: list[BlockChange] = Field(description="For each persona that they were given to.")


@router.get("rules", response=or_failure(Rules))
def list_rules(request: ApiRequest, server_id: WhichServer = None) -> Rules:
    server = request.auth.server(server_id)
    return Rules(rules=_describe_rules(server, list(rules_of(server))))


@router.post("rules", response=or_failure(Rule))
def make_rule(request: ApiRequest, body: NewRule, server_id: WhichServer = None) -> Rule:
    """It judges what arrives from now on. The same rule twice is one, and so is a second for one member."""
    server = request.auth.server(server_id)
    author = request.auth.writer()
    try:
        with transaction.atomic():
            draft = services.RuleDraft(
                kind=body.kind,
                action=body.action,
                persona_ids=[int(persona_id) for persona_id in body.persona_ids],
                actor=_actor(server, body),
                until=body.until,
                words=body.words,
                allow=body.allow,
                limit=body.limit,
            )
            rule = services.make_rule(server, draft, author)
    except InvalidField as error:
        names_in_body = {"personas": "persona_ids", "actor": "persona_id" if body.persona_id else "member_id"}
        raise InvalidField(names_in_body.get(error.field, error.field), error.problem) from None
    return _describe_rules(server, [rule])[0]


@router.delete("rules/{rule_id}", response=or_failure(Rule))
def remove_rule(request: ApiRequest, rule_id: Id, server_id: WhichServer = None) -> Rule:
    """Answers with the rule as it was. What it has held stays held."""
    server = request.auth.server(server_id)
    author = request.auth.writer()
    rule = rules_of(server).filter(pk=int(rule_id)).first()
    if rule is None:
        raise ApiError(404, "unknown_rule", "rule_id", _("This key's server has no such rule."))
    services.remove_rule(server, rule, author)
    return _describe_rules(server, [rule])[0]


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


def _describe_rules(server: Server, found: list[models.Rule]) -> list[Rule]:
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
        reply = Rule(
            id=str(rule.pk),
            kind=RuleKind(rule.kind),
            action=RuleAction(rule.action),
            enabled=rule.is_on,
            obstacle=in_the_way.get(rule.pk),
            persona_ids=covered,
            member_id=public_id(user.user_disc_id) if user else None,
            persona_id=values.id_or_null(actor.persona_id),
            until=rule.until,
            words=rule.word_list,
            allow=rule.allow_list,
            limit=rule.limit,
            caught=rule.caught,
            created_at=rule.created_at,
        )
        described.append(reply)
    return described


@held_router.get("held", response=or_failure(HeldPage))
def list_held(request: ApiRequest, listing: Annotated[HeldListing, Query()]) -> HeldPage:
    """The most recently held first."""
    server = request.auth.server(listing.server_id)
    feedback = HeldFeedback(server)
    ids = feedback.matching_ids(listing.parsed())
    total = Paginator(ids, listing.page_size).count  # `ids` is a list or a query, and this counts either.
    rows = feedback.load(list(ids[listing.window]))
    return HeldPage(held=_describe_held(server, rows), total=total, next_page=listing.next_page(total))


@held_router.post("held/approve", response=or_failure(Decided))
def approve_held(request: ApiRequest, body: Decision, server_id: WhichServer = None) -> Decided:
    """Puts each one back as if it had just been given. With that reason and food, it is not held again."""
    return _decide(request, server_id, body, plan_approve)


@held_router.post("held/discard", response=or_failure(Decided))
def discard_held(request: ApiRequest, body: Decision, server_id: WhichServer = None) -> Decided:
    """Removes each one, as a change that can be undone."""
    return _decide(request, server_id, body, plan_discard)


def _decide(request: ApiRequest, server_id: str | None, body: Decision, plan_for: _Planner) -> Decided:
    server = request.auth.server(server_id)
    author = None if body.dry_run else request.auth.writer()
    ids = {int(held_id) for held_id in body.ids}
    plan = plan_for(server, HeldFeedback(server).load(ids))
    blocks = block_changes(plan)
    change, rows = None, plan.row_count
    if author is not None:
        outcome = apply_plan(plan, author)
        change, rows = outcome.change, outcome.written
    return Decided(change_id=values.change_id_of(change), rows=rows, skipped=len(ids) - rows, blocks=blocks)


def _describe_held(server: Server, held_rows: list[HeldRow]) -> list[Held]:
    rows = named_rows(server, [held.row for held in held_rows])
    server_names = ServerNames(server)
    server_names.learn(rows)
    personas = prompt_personas(server)
    return [
        Held(
            id=str(held.pk),
            type=held.kind,
            action=held.action,
            reason=held.reason,
            food=held.food,
            count=held.times,
            actor=values.describe_giver(row, server_names),
            persona_ids=[str(persona.id) for persona in personas if persona.lineage == held.lineage],
            rule_id=values.id_or_null(held.rule_id),
            rule_kind=held.rule_kind,
            keyword=held.keyword or None,
            held_at=held.held_at.astimezone(UTC),
        )
        for held, row in zip(held_rows, rows, strict=True)
    ]
