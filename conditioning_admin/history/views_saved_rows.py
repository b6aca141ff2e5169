"""What the activity log may still show of its changes: their saved rows, and whose those were.

Names are looked up each time, and nothing is shown of an actor or a server that the bot has deleted.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from conditioning_admin.bot import refs
from conditioning_admin.bot.filters import Actor
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.discord.names import Directory, Person
from conditioning_admin.feedback.queries import people
from conditioning_admin.ledger.log import subjects_of
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.moves import PINS, TABLE, Edit, Move
from conditioning_admin.ledger.queries import Saved
from conditioning_admin.prompt.pinning import has_pin, unpinned
from conditioning_admin.prompt.rows import Row
from conditioning_admin.rules.queries import present_actors

_GIVERS_NAMED = 3


@dataclass(frozen=True)
class SavedRow:
    """A row that a change saved. It is empty if the row has expired, or its actor or server is gone."""

    actor: Actor | None = None
    person: Person | None = None
    versions: Sequence[tuple[str, Row]] = ()
    """Each with a word for what became of it."""


@dataclass
class SavedText:
    """What may be shown of one change."""

    rows: list[SavedRow] = field(default_factory=list)
    givers: list[tuple[Actor, Person]] = field(default_factory=list)
    """The first few whose feedback it concerns."""
    other_givers: int = 0


def saved_text(
    server: Server | None, changes: Sequence[Change], moves: Sequence[Saved]
) -> dict[int, SavedText]:
    """What may be shown of each change, by its id. `moves` are the ones to show."""
    showable = [change for change in changes if _may_show_rows(change, server)]
    subjects = subjects_of(showable)
    wanted = {saved.subject for saved in moves if saved.change_id in subjects}
    for own_subjects in subjects.values():
        wanted.update(own_subjects[:_GIVERS_NAMED])
    persons = _persons(server, wanted)

    texts: dict[int, SavedText] = defaultdict(SavedText)
    for change_id, own_subjects in subjects.items():
        text = texts[change_id]
        for subject in own_subjects[:_GIVERS_NAMED]:
            if subject in persons:
                text.givers.append((refs.actor_of(subject), persons[subject]))
        text.other_givers = len(own_subjects) - len(text.givers)

    kinds = {change.pk: change.kind for change in changes}
    for saved in moves:
        shown = SavedRow()
        if saved.change_id in subjects and saved.subject in persons:
            versions = _versions(saved.move, kinds[saved.change_id])
            shown = SavedRow(refs.actor_of(saved.subject), persons[saved.subject], versions)
        texts[saved.change_id].rows.append(shown)
    return texts


def _may_show_rows(change: Change, server: Server | None) -> bool:
    return server is not None and change.server_ref == refs.ref_of(server) and not change.has_expired


def _persons(server: Server | None, subjects: set[str]) -> dict[str, Person]:
    """By reference, for those who are still there."""
    if server is None:
        return {}
    actors = present_actors(subjects)
    named = people(Directory(server), actors.values())
    persons = {}
    for subject, actor in actors.items():
        if actor in named:
            persons[subject] = named[actor]
    return persons


def _versions(move: Move, kind: str) -> list[tuple[str, Row]]:
    """What became of its row in the bot's table or, if it has nothing to do with that, in Held."""
    edit = move.given if move.target in (TABLE, PINS) or not move.taken.before else move.taken
    if move.source_row.key != move.row.key:
        edit = Edit(move.source_row, move.row)
    if edit.changes_only_pin:
        word = _("Pinned") if has_pin(edit.after) else _("Unpinned")
        return [(word, unpinned(edit.row))]
    if edit.before and edit.after:
        return [(_("Before"), unpinned(edit.before)), (_("After"), unpinned(edit.after))]
    if edit.is_removal:
        words: dict[str, str] = {Kind.HOLD: _("Held"), Kind.DISCARD: _("Discarded")}
        return [(words.get(kind, _("Removed")), unpinned(edit.row))]
    copied = pgettext("to another persona", "Copied")
    words = {Kind.APPROVE: _("Approved"), Kind.COPY: copied, Kind.UNDO: _("Restored")}
    return [(words.get(kind, _("Added")), unpinned(edit.row))]
