from dataclasses import dataclass

from django.conf import settings
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from conditioning_admin.errors import Invalid
from conditioning_admin.formats.contents import Contents
from conditioning_admin.formats.entries import Entry, Options
from conditioning_admin.formats.problems import BadValue, Problem, gettext_noop
from conditioning_admin.formats.reading import read_file
from conditioning_admin.models.bot import Server
from conditioning_admin.models.changes import Kind
from conditioning_admin.phrases import rows_phrase
from conditioning_admin.prompt.rows import MAX_COUNT, Row, RowKey, recency
from conditioning_admin.prompt.slots import Learner
from conditioning_admin.queries.rows import chunks, rows_by_key
from conditioning_admin.services.changes.plans import Edit, IfChanged, Plan
from conditioning_admin.services.importing.matching import Matcher, UnknownActor


class BadImport(Invalid):
    def __init__(self, problems: list[Problem]) -> None:
        count = len(problems)
        text = ngettext(
            "Nothing was imported: the file has %s problem.",
            "Nothing was imported: the file has %s problems.",
            count,
        )
        super().__init__(text % f"{count:,}")
        self.problems = sorted(problems, key=lambda problem: problem.row or 0)


@dataclass(frozen=True)
class Choices:
    into: Learner | None = None
    date_order: str | None = None
    skip_unknown_actors: bool = False


@dataclass(frozen=True)
class Import:
    plan: Plan
    notes: list[str]
    nothing: str
    """What to say if the plan has no edits."""


def plan_import(server: Server, data: bytes, choices: Choices) -> Import:
    contents = read_file(data, Options(settings.RULES, choices.date_order, choices.into is None))
    is_empty = not contents.entries
    rows = _match(server, contents, choices)
    if contents.problems:
        raise BadImport(contents.problems)
    edits = []
    for keys in chunks(rows):
        existing = rows_by_key(server, keys)
        edits += [Edit(None, rows[key]) for key in keys if key not in existing]
    notes = [note.text(_) for note in contents.notes]
    if skipped := len(rows) - len(edits):
        text = ngettext(
            "%s row exists already, and is skipped.", "%s rows exist already, and are skipped.", skipped
        )
        notes.insert(0, text % f"{skipped:,}")
    plan = Plan(server, Kind.IMPORT, _("Imported %s") % rows_phrase(len(edits)), edits, IfChanged.LEAVE)
    nothing = _("The file has no rows.") if is_empty else _("There is nothing new to import.")
    return Import(plan, notes, nothing)


def _match(server: Server, contents: Contents, choices: Choices) -> dict[RowKey, Row]:
    """Empties `contents.entries` as it goes, so that a large file is not held twice."""
    matcher = Matcher(server, contents, choices.into)
    rows: dict[RowKey, Row] = {}
    unknown, repeats = [], []
    for number in list(contents.entries):
        entry = contents.entries.pop(number)
        row, errors = _row_of(entry, matcher)
        for field, error in errors.items():
            if choices.skip_unknown_actors and isinstance(error, UnknownActor):
                unknown.append(number)
            else:
                contents.problems.append(Problem(number, field, error.message))
        if row and (earlier := rows.setdefault(row.key, row)) is not row:
            repeats.append(number)
            # An exported row that is there twice is one row, where a typed one is two gestures.
            if entry.lineage is None or earlier != row:
                rows[row.key] = _combined(earlier, row)
    if unknown:
        contents.note(gettext_noop("Skipped for an unknown actor: row %(rows)s."), rows=unknown)
    if repeats:
        contents.note(
            gettext_noop("Combined with an earlier row that it repeats: row %(rows)s."), rows=repeats
        )
    if matcher.kept_lineages:
        contents.note(
            gettext_noop("Rows that name no persona of this server keep their lineage: %(lineages)s."),
            lineages=sorted(matcher.kept_lineages),
        )
    return rows


def _row_of(entry: Entry, matcher: Matcher) -> tuple[Row | None, dict[str, BadValue]]:
    errors = {}
    try:
        lineage = matcher.lineage(entry)
    except BadValue as error:
        errors["persona"] = error
    try:
        actor = matcher.actor(entry)
    except BadValue as error:
        errors["actor_persona" if entry.actor_id is None else "actor_id"] = error
    if errors:
        return None, errors
    gesture = entry.type, entry.action, entry.reason_normalized, entry.reason, entry.food
    return Row(None, lineage, *gesture, entry.times, entry.created_at, entry.updated_at, *actor), errors


def _combined(earlier: Row, later: Row) -> Row:
    """As the bot records a repeat: the counts add up, and the newer text and time win."""
    created = [row.created_at for row in (earlier, later) if row.created_at]
    return max(later, earlier, key=recency)._replace(
        times=min(earlier.times + later.times, MAX_COUNT), created_at=min(created, default=None)
    )
