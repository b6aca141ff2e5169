"""The activity log, pruning and undo."""

from datetime import UTC, datetime
from typing import Annotated

from django.utils.translation import gettext as _
from ninja import Query, Router
from pydantic import BaseModel, Field, StrictBool

from conditioning_admin.api.access import ApiRequest
from conditioning_admin.api.errors import ApiError, or_failure
from conditioning_admin.api.groups import Filter
from conditioning_admin.api.servers import require_known
from conditioning_admin.api.values import Id, Input, Paging, ShortText, WhichServer, change_id_of, id_or_null
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.settings import Capability
from conditioning_admin.errors import InvalidField
from conditioning_admin.feedback import plans
from conditioning_admin.ledger import flags, undoing
from conditioning_admin.ledger.book import Plan
from conditioning_admin.ledger.diffs import prompt_diffs
from conditioning_admin.ledger.log import Progress, State, changes_of, progress_of
from conditioning_admin.ledger.models import Kind
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.pages.group_ids import keys_named_by
from conditioning_admin.permissions.models import Source
from conditioning_admin.prompt.text import collapse
from conditioning_admin.rules.queries import lasting_rules
from conditioning_admin.rules.services import keep_out

log_router = Router(tags=["Changes"])
router = Router(tags=["Changes"])


class ChangeListing(Paging):
    server_id: WhichServer = None
    kind: Kind | None = None


class LoggedChange(BaseModel):
    id: str
    kind: Kind
    summary: str
    before: str | None = Field(description="What a switch, a grant or a name was.")
    after: str | None
    author: str
    source: Source
    created_at: datetime
    state: State
    can_undo: bool = Field(description="Some of it is left to undo, and its time for that has not run out.")
    undoes: str | None = Field(description="For an undo, the id of the change that it took back.")


class Changes(BaseModel):
    changes: list[LoggedChange]
    total: int = Field(description="How many match, on all pages.")
    next_page: int | None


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


@log_router.get("changes", response=or_failure(Changes))
def list_changes(request: ApiRequest, listing: Annotated[ChangeListing, Query()]) -> Changes:
    """The server's activity log, the newest first."""
    server = request.auth.server(listing.server_id)
    changes = changes_of(server.server_disc_id, kind=listing.kind or "")
    listed = [_describe(progress) for progress in progress_of(list(changes[listing.window]))]
    total = changes.count()
    return Changes(changes=listed, total=total, next_page=listing.next_page(total))


def _describe(progress: Progress) -> LoggedChange:
    change = progress.change
    return LoggedChange(
        id=str(change.pk),
        kind=Kind(change.kind),
        summary=change.summary,
        before=change.before or None,
        after=change.after or None,
        author=change.author_name,
        source=Source(change.source),
        created_at=change.created_at.astimezone(UTC),
        state=progress.state,
        can_undo=progress.can_undo,
        undoes=id_or_null(change.undoes_id),
    )


@router.post("personas/{persona_id}/prune", response=or_failure(Pruned))
def prune(request: ApiRequest, persona_id: Id, body: Prune) -> Pruned:
    """Removes whole groups, as a change that can be undone."""
    lineage = request.auth.lineage(persona_id)
    author = None if body.dry_run else request.auth.writer()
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
        keep_out(lineage.server, {row.reason for row in outcome.removed}, author, [lineage.number])
    return reply


def block_changes(plan: Plan) -> list[BlockChange]:
    changes = []
    for persona_diff in prompt_diffs(plan):
        persona_id, diff = str(persona_diff.persona.id), persona_diff.diff
        before, after = diff.before.text, diff.after.text
        changes.append(BlockChange(persona_id=persona_id, before=before, after=after, diff=diff.text))
    return changes


def _plan(lineage: Lineage, body: Prune) -> Plan:
    if body.group_ids is not None and body.filter is None:
        keys = keys_named_by(lineage.server, [int(group_id) for group_id in body.group_ids], lineage.number)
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
        message=" ".join([done.message, *lasting_rules(change)]),
    )
