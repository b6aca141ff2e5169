"""A persona's groups: listing them under the filters of its page, and pinning them."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from django.utils.translation import gettext as _
from ninja import Query, Router
from pydantic import BaseModel, Field

from conditioning_admin.api import values
from conditioning_admin.api.access import ApiRequest
from conditioning_admin.api.errors import ApiError, or_failure
from conditioning_admin.bot.filters import ACTORS_SHOWN, AGES, PAGE_SIZE, GroupFilter, group_page
from conditioning_admin.bot.rows import in_groups
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.ledger import pins
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.pages.forms import parse_group_filter
from conditioning_admin.pages.group_ids import keys_named_by
from conditioning_admin.prompt import rows
from conditioning_admin.prompt.pinning import group_time, is_pinned_group
from conditioning_admin.prompt.slots import Slots, Status

router = Router(tags=["Groups"])

_PIN_ROUTE = "personas/{persona_id}/groups/{group_id}/pin"


class Filter(values.Input):
    q: values.Text | None = Field(
        None, description="Part of the reason, in any case or width. Accents count."
    )
    type: values.Kind | None = None
    status: Status | None = None
    action: values.Text | None = None
    actor: values.Text | None = Field(None, description="An actor's `filter_id`, such as `u12` or `p3`.")
    age: values.Text | None = Field(None, json_schema_extra={"enum": [*AGES, None]})
    pinned: bool | None = None

    def parsed(self) -> GroupFilter:
        values = self.model_dump(mode="json", exclude_none=True)
        if self.pinned is not None:
            values["pinned"] = str(self.pinned).lower()
        return parse_group_filter(values, wide_search=False)


class Listing(Filter):
    sort: Literal["newest", "count"] = "newest"
    page: int = Field(1, ge=1, le=1_000_000)
    page_size: int = Field(PAGE_SIZE, ge=1, le=100)


class Actor(values.Giver):
    count: int


class Group(BaseModel):
    id: str = Field(description="The id of its newest row. The id of any of its rows names the group.")
    type: values.StoredKind
    action: str
    reason: str
    food: str | None
    count: int
    updated_at: datetime | None = Field(description="When it was last given, whether or not it is pinned.")
    pinned: bool
    status: Status
    slot: int | None = Field(description="Its place in its section of the block, from 1.")
    actors: list[Actor] = Field(description=f"The latest {ACTORS_SHOWN}.")
    actor_count: int


class Groups(BaseModel):
    groups: list[Group]
    total: int = Field(description="How many groups match, on all pages.")
    next_page: int | None


class PinState(BaseModel):
    pinned: bool
    change_id: str | None = Field(description="For undo. Null when it was that way already.")


@router.get("personas/{persona_id}/groups", response=or_failure(Groups))
def list_groups(request: ApiRequest, persona_id: values.Id, listing: Annotated[Listing, Query()]) -> Groups:
    """The feedback that the persona has received, each group with its status and slot."""
    lineage = request.auth.lineage(persona_id)
    group_filter = listing.parsed()
    slots = slots_of(lineage)
    page = group_page(lineage, slots, group_filter, listing.page, listing.page_size)
    server_names = ServerNames(lineage.server)
    server_names.learn(rows.rows_of(page.groups))
    described = [_describe(group, slots, server_names) for group in page.groups]
    next_page = page.number + 1 if page.has_next else None
    return Groups(groups=described, total=group_filter.count(lineage, slots), next_page=next_page)


def _describe(group: rows.Group, slots: Slots, server_names: ServerNames) -> Group:
    first = group.first
    last_given = group_time(group)
    actors = [Actor(count=row.times, **dict(values.describe_giver(row, server_names))) for row in group.rows]
    return Group(
        id=str(first.id),
        type=first.kind,
        action=first.action,
        reason=first.reason,
        food=first.food,
        count=group.times,
        updated_at=last_given.astimezone(UTC) if last_given else None,
        pinned=is_pinned_group(group),
        status=slots.status(group),
        slot=slots.numbers.get(group.key),
        actors=actors,
        actor_count=group.row_count,
    )


@router.put(_PIN_ROUTE, response=or_failure(PinState))
def pin_group(request: ApiRequest, persona_id: values.Id, group_id: values.Id) -> PinState:
    """Keeps the group in the prompt, however much newer feedback arrives."""
    return _set_pin(request, persona_id, group_id, pinned=True)


@router.delete(_PIN_ROUTE, response=or_failure(PinState))
def unpin_group(request: ApiRequest, persona_id: values.Id, group_id: values.Id) -> PinState:
    """Gives the group back the place that its real time earns it."""
    return _set_pin(request, persona_id, group_id, pinned=False)


def _set_pin(request: ApiRequest, persona_id: str, group_id: str, *, pinned: bool) -> PinState:
    lineage = request.auth.lineage(persona_id)
    author = request.auth.writer()
    keys = keys_named_by(lineage.server, [int(group_id)], lineage.number)
    if not lineage.rows.filter(in_groups(keys)).exists():
        raise ApiError(404, "unknown_group", "group_id", _("This persona has no such group."))
    make_plan = pins.plan_pin if pinned else pins.plan_unpin
    outcome = apply_plan(make_plan(lineage, keys), author)
    return PinState(pinned=pinned, change_id=values.change_id_of(outcome.change))
