from collections.abc import Sequence
from dataclasses import dataclass

from django.utils.translation import gettext as _

from conditioning_admin.models.changes import Change, Entry
from conditioning_admin.prompt.rows import Row, RowKey
from conditioning_admin.queries import refs
from conditioning_admin.queries.filters import Actor
from conditioning_admin.queries.personas import learners
from conditioning_admin.services.changes import tables
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.changes.entries import entry_for
from conditioning_admin.services.changes.journal import Journal, new_change
from conditioning_admin.services.changes.plans import Edit, IfChanged, Plan, Stale, same


@dataclass(frozen=True)
class Outcome:
    change: Change | None
    """None when nothing was written."""
    written: int = 0
    skipped: int = 0
    times_removed: int = 0
    """The summed count of the rows that it removed, as they were by then."""


def apply_plan(
    plan: Plan, author: Author, *, reviewed: str | None = None, progress_token: str = ""
) -> Outcome:
    """`reviewed` is the fingerprint of the plan that the author saw. Call this outside any transaction."""
    if reviewed is not None and plan.if_changed is not IfChanged.FOLLOW and reviewed != plan.fingerprint:
        raise Stale(_("The rows changed after the review, so nothing was written."))
    server = plan.server
    change = new_change(
        server.server_disc_id,
        plan.kind,
        author,
        plan.summary,
        server_ref=refs.ref_of(server),
        progress_token=progress_token,
    )
    journal = Journal(
        change, (found.name for found in learners(server, persona_lineage_id__in=plan.lineages))
    )

    removed: dict[RowKey, int] = {}

    def write(edits: Sequence[Edit]) -> list[Entry]:
        tables.hold_parents(server, [edit.after for edit in edits if edit.after])
        last_seen = [edit.before.id for edit in edits if edit.before and edit.before.id]
        current = tables.lock_rows(server, [edit.key for edit in edits], last_seen)
        actors = refs.actor_refs([edit.row for edit in edits])
        # After a reset, those ids would be another server's rows.
        if not refs.present([change.server_ref]):
            raise Stale(_("The bot no longer has this server."))
        found = []
        for edit in edits:
            row = current.get(edit.key)
            actor = actors.get(Actor(edit.row.user_id, edit.row.persona_id))
            if actor and same(row, edit.before):
                found.append((Edit(row, edit.after), actor))
            elif (instead := _when_changed(plan, edit, row, journal.written)) and actor:
                found.append((instead, actor))
        tables.write_rows(server, [edit for edit, _actor in found])
        removed.update((edit.key, -edit.difference) for edit, _actor in found if edit.after is None)
        return [entry_for(edit, actor) for edit, actor in found]

    journal.run(plan.edits, write)
    written = journal.written
    return Outcome(change if written else None, written, len(plan.edits) - written, sum(removed.values()))


def _when_changed(plan: Plan, edit: Edit, current: Row | None, written: int) -> Edit | None:
    if plan.if_changed is IfChanged.FOLLOW:
        if edit.after is None:
            return Edit(current, None) if current else None
        if current is None:
            return Edit(None, edit.after._replace(id=None, times=edit.difference))
        times = current.times + edit.difference
        return Edit(current, edit.after._replace(id=current.id, created_at=current.created_at, times=times))
    if plan.if_changed is IfChanged.LEAVE or (written and plan.if_changed is IfChanged.REFUSE_OR_LEAVE):
        return None
    if written:
        raise Stale(
            _("The rows changed part-way, so it stopped. You can undo that part in the activity log.")
        )
    raise Stale(_("The rows changed after the review, so nothing was written."))
