"""Feedback that rules have held, and the two decisions on it."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Annotated

from django.core.paginator import Paginator
from ninja import Query, Router
from pydantic import BaseModel, Field, StrictBool

from conditioning_admin.api.access import ApiRequest
from conditioning_admin.api.changes import BlockChange, block_changes
from conditioning_admin.api.errors import or_failure
from conditioning_admin.api.values import (
    Giver,
    Id,
    Input,
    Kind,
    Paging,
    StoredKind,
    Text,
    WhichServer,
    change_id_of,
    describe_giver,
    id_or_null,
)
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.refs import named_rows
from conditioning_admin.bot.rows import Actor
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.ledger.book import Plan
from conditioning_admin.ledger.models import HeldRow
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.rules.holding import plan_approve, plan_discard
from conditioning_admin.rules.kinds import RuleKind
from conditioning_admin.rules.queries import HeldFeedback, HeldFilter

router = Router(tags=["Held feedback"])

_Planner = Callable[[Server, Iterable[HeldRow]], Plan]


class HeldListing(Paging):
    server_id: WhichServer = None
    q: Text = Field("", max_length=1000, description="Part of the reason or food, as on the Held page.")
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
    actor: Giver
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


@router.get("held", response=or_failure(HeldPage))
def list_held(request: ApiRequest, listing: Annotated[HeldListing, Query()]) -> HeldPage:
    """The most recently held first."""
    server = request.auth.server(listing.server_id)
    feedback = HeldFeedback(server)
    ids = feedback.matching_ids(listing.parsed())
    total = Paginator(ids, listing.page_size).count  # `ids` is a list or a query, and this counts either.
    rows = feedback.load(list(ids[listing.window]))
    return HeldPage(held=_describe(server, rows), total=total, next_page=listing.next_page(total))


@router.post("held/approve", response=or_failure(Decided))
def approve_held(request: ApiRequest, body: Decision, server_id: WhichServer = None) -> Decided:
    """Puts each one back as if it had just been given. With that reason and food, it is not held again."""
    return _decide(request, server_id, body, plan_approve)


@router.post("held/discard", response=or_failure(Decided))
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
    return Decided(change_id=change_id_of(change), rows=rows, skipped=len(ids) - rows, blocks=blocks)


def _describe(server: Server, held_rows: list[HeldRow]) -> list[Held]:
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
            actor=describe_giver(row, server_names),
            persona_ids=[str(persona.id) for persona in personas if persona.lineage == held.lineage],
            rule_id=id_or_null(held.rule_id),
            rule_kind=held.rule_kind,
            keyword=held.keyword or None,
            held_at=held.held_at.astimezone(UTC),
        )
        for held, row in zip(held_rows, rows, strict=True)
    ]
