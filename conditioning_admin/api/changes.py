"""Prune and undo."""

from django.utils.translation import gettext as _
from ninja import Router
from pydantic import BaseModel, Field, StrictBool

from conditioning_admin.api.access import ApiRequest
from conditioning_admin.api.errors import ApiError, or_failure
from conditioning_admin.api.groups import Filter
from conditioning_admin.api.switches import require_known
from conditioning_admin.api.values import Id, Input, ShortText, change_id_of
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.settings import Capability
from conditioning_admin.errors import InvalidField
from conditioning_admin.feedback import plans
from conditioning_admin.ledger import flags, undoing
from conditioning_admin.ledger.book import Plan
from conditioning_admin.ledger.diffs import prompt_diffs
from conditioning_admin.ledger.models import Kind
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.pages.group_ids import keys_named_by
from conditioning_admin.prompt.text import collapse
from conditioning_admin.rules.queries import lasting_rules
from conditioning_admin.rules.services import keep_out

router = Router(tags=["Changes"])


class Prune(Input):
    group_ids: list[Id] | None = Field(None, max_length=1000, description="Give either this or `filter`.")
    filter: Filter | None = Field(None, description="Every matching group. `{}` matches all of them.")
    dry_run: StrictBool = Field(description="A dry run writes nothing, so a read key can make one.")
    fingerprint: ShortText | None = Field(
        None, description="A dry run's. If the rows have changed since, nothing is pruned."
    )
    keep_out: StrictBool = Field(
        False, description="Also adds the reasons to the server's `pruned` rule, making it if need be."
    )


class BlockChange(BaseModel):
    persona_id: str
    before: str
    after: str
    diff: str = Field(description="Each line of the block, after `+`, `-` or a space.")


class Pruned(BaseModel):
    change_id: str | None = Field(description="For undo. Null when nothing was written.")
    groups: int
    rows: int
    skipped: int = Field(description="Of those rows, the ones that were left because they had changed.")
    fingerprint: str
    blocks: list[BlockChange] = Field(description="For each persona that shares these rows.")


class Undone(BaseModel):
    change_id: str | None = Field(description="The undo's own record. Null when nothing was written.")
    restored: int
    skipped: int = Field(description="Rows whose member, persona or server is gone.")
    left_alone: int = Field(0, description="Rows that were not taken back in full. `message` says why.")
    message: str


@router.post("personas/{persona_id}/prune", response=or_failure(Pruned))
def prune(request: ApiRequest, persona_id: Id, body: Prune) -> Pruned:
    """Removes whole groups, as a change that can be undone."""
    lineage = request.auth.lineage(persona_id)
    author = None
    if not body.dry_run:
        author = request.auth.writer()
    plan = _plan(lineage, body)
    reply = Pruned(
        change_id=None,
        groups=plan.group_count,
        rows=plan.row_count,
        skipped=0,
        fingerprint=plan.fingerprint,
        blocks=block_changes(plan),
    )
    if author is None:
        return reply
    outcome = apply_plan(plan, author, reviewed=body.fingerprint)
    reply.skipped = outcome.skipped
    reply.change_id = change_id_of(outcome.change)
    if body.keep_out:
        reasons = {row.reason for row in outcome.removed}
        keep_out(lineage.server, reasons, author, [lineage.number])
    return reply


def block_changes(plan: Plan) -> list[BlockChange]:
    changes = []
    for persona_diff in prompt_diffs(plan):
        diff = persona_diff.diff
        change = BlockChange(
            persona_id=str(persona_diff.persona.id),
            before=diff.before.text,
            after=diff.after.text,
            diff=diff.text,
        )
        changes.append(change)
    return changes


def _plan(lineage: Lineage, body: Prune) -> Plan:
    if body.group_ids is not None and body.filter is None:
        group_ids = [int(group_id) for group_id in body.group_ids]
        keys = keys_named_by(lineage.server, group_ids, lineage.number)
        return plans.plan_prune(lineage.server, keys)
    if body.filter is None or body.group_ids is not None:
        raise ApiError(422, "invalid", "group_ids", _("Give either group_ids or filter."))
    for name in sorted(body.filter.model_fields_set):
        value = getattr(body.filter, name)
        # Most likely a variable that was never set, and it would match everything.
        if value is None or not collapse(str(value)).strip():
            raise ApiError(422, "invalid", f"filter.{name}", _("Give this a value, or leave it out."))
    try:
        return plans.plan_prune_matching(lineage, body.filter.parsed())
    except InvalidField as error:
        raise InvalidField(f"filter.{error.field}", error.problem) from None


@router.post("changes/{change_id}/undo", response=or_failure(Undone))
def undo(request: ApiRequest, change_id: Id) -> Undone:
    """Keeps whatever has been repeated since. Undoing it again changes nothing."""
    change = request.auth.change(change_id)
    author = request.auth.writer()
    if change.kind == Kind.CAPABILITY:
        for flag in flags.saved_by(change):
            require_known(Capability(flag.table, flag.column, flag.default, flag.default), "change_id")
    done = undoing.undo(change, author)
    return Undone(
        change_id=change_id_of(done.change),
        restored=done.restored,
        skipped=done.skipped,
        left_alone=done.left_alone,
        message=" ".join([done.message, *lasting_rules(change).sentences]),
    )
