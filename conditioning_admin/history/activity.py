"""The activity log, and one change's page."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from django import forms
from django.conf import settings
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.utils.translation import pgettext
from django.views.decorators.http import require_safe

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.rows import Actor
from conditioning_admin.discord.names import Person, ServerNames, people, with_names
from conditioning_admin.errors import BotDatabaseError
from conditioning_admin.history.models import Version
from conditioning_admin.history.queries import groups_in, personas_in, version_before, versions_of
from conditioning_admin.history.recording import catch_up
from conditioning_admin.ledger import flags, log, settling
from conditioning_admin.ledger import queries as ledger_queries
from conditioning_admin.ledger.log_lines import worded_name
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.moves import PINS, TABLE, Edit, Move
from conditioning_admin.ledger.queries import Moves, Saved
from conditioning_admin.pages.forms import TextField, cleaned
from conditioning_admin.pages.responses import menu, page_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.permissions.models import Source
from conditioning_admin.prompt.block import Block, BlockDiff, build_block, diff_blocks
from conditioning_admin.prompt.pinning import has_pin, unpinned
from conditioning_admin.prompt.rows import Row
from conditioning_admin.prompt.slots import Slots

_CHANGES_ON_A_PAGE = 25
_ROWS_ON_A_PAGE = 50
_MOST_ROWS_IN_THE_LIST = 3
_GIVERS_NAMED = 3
_MOST_LINEAGES = 10


@dataclass(frozen=True)
class SavedRow:
    """A row that a change saved. It is empty if the row has expired, or its actor or server is gone."""

    actor: Actor | None = None
    person: Person | None = None
    versions: Sequence[tuple[str, Row]] = ()
    """Each with a word for what became of it."""


@dataclass
class LogItem:
    """What may be shown of one change."""

    progress: log.Progress
    rows: list[SavedRow] = field(default_factory=list)
    givers: list[tuple[Actor, Person]] = field(default_factory=list)
    """The first few whose feedback it concerns."""
    other_givers: int = 0


@dataclass(frozen=True)
class Log:
    items: list[LogItem]
    bot_is_down: bool = False
    server: Server | None = None


class ActivityFilterForm(forms.Form):
    person = TextField(required=False, strip=False)
    persona = TextField(required=False, strip=False)
    kind = forms.ChoiceField(required=False, choices=Kind.choices)


@require_safe
def activity(request: Request, server_id: str) -> HttpResponse:
    access.check(request, server_id)
    chosen = cleaned(ActivityFilterForm(request.GET))
    changes = log.changes_of(server_id, **chosen).select_related("undoes").prefetch_related("personas")
    # Rules can hold feedback every second, which would bury what people did.
    hides_rules = not (chosen["kind"] or chosen["person"])
    has_hidden = hides_rules and changes.filter(source=Source.RULE).exists()
    if hides_rules:
        changes = changes.exclude(source=Source.RULE)

    page = Paginator(changes, _CHANGES_ON_A_PAGE).get_page(page_number(request))
    small = [change for change in page if change.planned <= _MOST_ROWS_IN_THE_LIST]
    shown = _log(server_id, list(page), log.moves_to_show(small))
    server_is_gone = shown.server is None and not shown.bot_is_down
    if server_is_gone and not log.changes_of(server_id).exists():
        raise Http404
    context = {
        "log": shown,
        "page": page,
        "is_filtered": any(chosen.values()),
        "has_hidden": has_hidden,
        "menus": _menus(server_id, chosen),
        "undo_days": settings.UNDO_DAYS,
    }
    return render(request, "history/activity.html", context)


def _menus(server_id: str, chosen: dict[str, Any]) -> list[dict[str, Any]]:
    people, personas = log.people_and_personas(server_id)
    people_choices = {name: worded_name(name) for name in people}
    persona_choices = {name: name for name in personas}
    return [
        menu("person", _("Person"), {"": _("Anyone"), **people_choices}, chosen),
        menu("persona", _("Persona"), {"": _("Any"), **persona_choices}, chosen),
        menu("kind", _("Kind"), {"": _("Any"), **dict(Kind.choices)}, chosen),
    ]


@require_safe
def change(request: Request, server_id: str, change_id: int) -> HttpResponse:
    access.check(request, server_id)
    found = get_object_or_404(Change, server_disc_id=server_id, pk=change_id)
    page = Paginator(log.moves_to_show([found]), _ROWS_ON_A_PAGE).get_page(page_number(request))
    shown = _log(server_id, [found], cast(Moves, page.object_list))
    switches = [(flag.label, not flag.value, flag.value) for flag in flags.saved_by(found)]
    context = {
        "log": shown,
        "item": shown.items[0],
        "change": found,
        "page": page,
        "switches": switches,
        "prompt_changes": _diffs_of(shown.server, found) if shown.server else None,
    }
    return render(request, "history/change.html", context)


@require_safe
def progress(request: Request, server_id: str) -> HttpResponse:
    """Polled while the request that applies a large change is still running."""
    access.check(request, server_id)
    running = log.change_with_token(server_id, request.GET.get("token", ""))
    if running is None:
        return JsonResponse({})
    [so_far] = log.progress_of([running])
    return JsonResponse({"planned": running.planned, "written": so_far.written})


def _log(server_id: str, changes: Sequence[Change], moves: Moves) -> Log:
    try:
        settling.settle(server_id)
        server = Server.objects.filter(server_disc_id=server_id).first()
        return Log(_items(server, changes, list(ledger_queries.read(moves))), server=server)
    except BotDatabaseError:
        # Nobody can tell who has been erased, so no saved text is shown.
        return Log([LogItem(progress) for progress in log.progress_of(changes)], bot_is_down=True)


def _items(server: Server | None, changes: Sequence[Change], moves: Sequence[Saved]) -> list[LogItem]:
    own = [change for change in changes if server and change.server_ref == refs.ref_of(server)]
    actor_refs = log.actor_refs_of([change for change in own if not change.has_expired])
    wanted = {saved.actor_ref for saved in moves if saved.change_id in actor_refs}
    for own_refs in actor_refs.values():
        wanted.update(own_refs[:_GIVERS_NAMED])
    givers = _givers(server, wanted) if server else {}

    items = {progress.change.pk: LogItem(progress) for progress in log.progress_of(changes)}
    for change_id, own_refs in actor_refs.items():
        item = items[change_id]
        item.givers = [givers[actor_ref] for actor_ref in own_refs[:_GIVERS_NAMED] if actor_ref in givers]
        item.other_givers = len(own_refs) - len(item.givers)
    for saved in moves:
        item = items[saved.change_id]
        shown = SavedRow()
        if saved.change_id in actor_refs and saved.actor_ref in givers:
            shown = SavedRow(*givers[saved.actor_ref], _versions(saved.move, item.progress.change.kind))
        item.rows.append(shown)
    return list(items.values())


def _givers(server: Server, actor_refs: set[str]) -> dict[str, tuple[Actor, Person]]:
    """By reference, for those who are still there."""
    actors = refs.present_actors(actor_refs)
    named = people(ServerNames(server), actors.values())
    return {actor_ref: (actor, named[actor]) for actor_ref, actor in actors.items() if actor in named}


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


@dataclass
class ChangeDiffs:
    """What `history/_change_diffs.html` shows."""

    diffs: list[tuple[str, BlockDiff]] = field(default_factory=list)
    """Each with its persona's name."""
    is_complete: bool = True
    has_gestures: bool = False
    """Members gave feedback while it was being written."""
    has_more: bool = False


def _diffs_of(server: Server, change: Change) -> ChangeDiffs:
    """Each prompt before and after the change. Empty if it changed none, or its versions have expired."""
    found = ChangeDiffs()
    catch_up(server)
    # A large change has several versions of a lineage, and they come newest first.
    first: dict[int, Version] = {}
    last: dict[int, Version] = {}
    for version in versions_of(server).filter(change=change):
        first[version.lineage] = version
        last.setdefault(version.lineage, version)
        if version.rewards or version.punishments:
            found.has_gestures = True

    found.has_more = len(first) > _MOST_LINEAGES
    server_names = ServerNames(server)
    for lineage in sorted(first)[:_MOST_LINEAGES]:
        if earlier := version_before(first[lineage]):
            before = _blocks(earlier, server_names, found)
            for ref, after in _blocks(last[lineage], server_names, found).items():
                diff = diff_blocks(before.get(ref, after), after)
                if not diff.is_empty:
                    found.diffs.append((after.persona_name, diff))
    return found


def _blocks(version: Version, server_names: ServerNames, found: ChangeDiffs) -> dict[str, Block]:
    """Each persona's block in a version, by its reference. Notes in `found` if any of it has been erased."""
    groups, is_complete = groups_in(server_names.server, version)
    if not is_complete:
        found.is_complete = False
    blocks = {}
    for ref, persona in personas_in(version).items():
        blocks[ref] = with_names(build_block(Slots(persona, groups, settings.RULES)), server_names)
    return blocks
