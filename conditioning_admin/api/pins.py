"""Pinning and unpinning a group."""

from django.utils.translation import gettext as _
from ninja import Router
from pydantic import BaseModel, Field

from conditioning_admin.api.access import ApiRequest
from conditioning_admin.api.errors import ApiError, or_failure
from conditioning_admin.api.values import Id, change_id_of
from conditioning_admin.bot.rows import in_groups
from conditioning_admin.ledger import pins
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.pages.group_ids import keys_named_by

router = Router(tags=["Groups"])

_ROUTE = "personas/{persona_id}/groups/{group_id}/pin"


class PinState(BaseModel):
    pinned: bool
    change_id: str | None = Field(description="For undo. Null when it was that way already.")


@router.put(_ROUTE, response=or_failure(PinState))
def pin_group(request: ApiRequest, persona_id: Id, group_id: Id) -> PinState:
    """Keeps the group in the prompt, however much newer feedback arrives."""
    return _set_pin(request, persona_id, group_id, pinned=True)


@router.delete(_ROUTE, response=or_failure(PinState))
def unpin_group(request: ApiRequest, persona_id: Id, group_id: Id) -> PinState:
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
    return PinState(pinned=pinned, change_id=change_id_of(outcome.change))
