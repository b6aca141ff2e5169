"""The activity log, and one change's page."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from django.conf import settings
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.utils.translation import pgettext
from django.views.decorators.http import require_safe

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.refs import present_actors
from conditioning_admin.bot.rows import Actor
from conditioning_admin.discord.names import Person, ServerNames, people
from conditioning_admin.errors import BotDatabaseError
from conditioning_admin.history.views import diffs_of_change
from conditioning_admin.ledger import flags, settling
from conditioning_admin.ledger import queries as ledger_queries
from conditioning_admin.ledger.log import (
    Progress,
    actor_refs_of,
    change_with_token,
    changes_of,
    moves_to_show,
    people_and_personas,
    progress_of,
)
from conditioning_admin.ledger.log_lines import worded_name
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.moves import PINS, TABLE, Edit, Move
from conditioning_admin.ledger.queries import Moves, Saved
from conditioning_admin.pages.forms import ActivityFilterForm, cleaned
from conditioning_admin.pages.responses import menu, page_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.permissions.models import Source
from conditioning_admin.prompt.pinning import has_pin, unpinned
from conditioning_admin.prompt.rows import Row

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
    actor_refs = actor_refs_of(showable)
    wanted = {saved.actor_ref for saved in moves if saved.change_id in actor_refs}
    for own_refs in actor_refs.values():
        wanted.update(own_refs[:_GIVERS_NAMED])
    persons = _persons(server, wanted)

    texts: dict[int, SavedText] = defaultdict(SavedText)
    for change_id, own_refs in actor_refs.items():
        text = texts[change_id]
        for actor_ref in own_refs[:_GIVERS_NAMED]:
            if actor_ref in persons:
                text.givers.append((refs.actor_of(actor_ref), persons[actor_ref]))
        text.other_givers = len(own_refs) - len(text.givers)

    kinds = {change.pk: change.kind for change in changes}
    for saved in moves:
        shown = SavedRow()
        if saved.change_id in actor_refs and saved.actor_ref in persons:
            versions = _versions(saved.move, kinds[saved.change_id])
            shown = SavedRow(refs.actor_of(saved.actor_ref), persons[saved.actor_ref], versions)
        texts[saved.change_id].rows.append(shown)
    return texts


def _may_show_rows(change: Change, server: Server | None) -> bool:
    return server is not None and change.server_ref == refs.ref_of(server) and not change.has_expired


def _persons(server: Server | None, actor_refs: set[str]) -> dict[str, Person]:
    """By reference, for those who are still there."""
    if server is None:
        return {}
    actors = present_actors(actor_refs)
    named = people(ServerNames(server), actors.values())
    persons = {}
    for actor_ref, actor in actors.items():
        if actor in named:
            persons[actor_ref] = named[actor]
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


_CHANGES_ON_A_PAGE = 25
_ROWS_ON_A_PAGE = 50
_MOST_ROWS_IN_THE_LIST = 3


@dataclass(frozen=True)
class LogItem:
    progress: Progress
    saved: SavedText


@dataclass(frozen=True)
class Log:
    items: list[LogItem]
    bot_is_down: bool = False
    server: Server | None = None


@require_safe
def activity(request: Request, server_id: str) -> HttpResponse:
    access.check(request, server_id)
    chosen = cleaned(ActivityFilterForm(request.GET))
    changes = changes_of(server_id, **chosen).select_related("undoes").prefetch_related("personas")
    # Rules can hold feedback every second, which would bury what people did.
    hides_rules = not (chosen["kind"] or chosen["person"])
    has_hidden = hides_rules and changes.filter(source=Source.RULE).exists()
    if hides_rules:
        changes = changes.exclude(source=Source.RULE)

    page = Paginator(changes, _CHANGES_ON_A_PAGE).get_page(page_number(request))
    small = [change for change in page if change.planned <= _MOST_ROWS_IN_THE_LIST]
    log = _log(server_id, list(page), moves_to_show(small))
    server_is_gone = log.server is None and not log.bot_is_down
    if server_is_gone and not changes_of(server_id).exists():
        raise Http404
    context = {
        "log": log,
        "page": page,
        "is_filtered": any(chosen.values()),
        "has_hidden": has_hidden,
        "menus": _menus(server_id, chosen),
        "undo_days": settings.UNDO_DAYS,
    }
    return render(request, "history/activity.html", context)


@require_safe
def change(request: Request, server_id: str, change_id: int) -> HttpResponse:
    access.check(request, server_id)
    found = get_object_or_404(Change, server_disc_id=server_id, pk=change_id)
    page = Paginator(moves_to_show([found]), _ROWS_ON_A_PAGE).get_page(page_number(request))
    log = _log(server_id, [found], cast(Moves, page.object_list))
    switches = [(flag.label, not flag.value, flag.value) for flag in flags.saved_by(found)]
    context = {
        "log": log,
        "item": log.items[0],
        "change": found,
        "page": page,
        "switches": switches,
        "prompt_changes": diffs_of_change(log.server, found),
    }
    return render(request, "history/change.html", context)


@require_safe
def progress(request: Request, server_id: str) -> HttpResponse:
    """Polled while the request that applies a large change is still running."""
    access.check(request, server_id)
    running = change_with_token(server_id, request.GET.get("token", ""))
    if running is None:
        return JsonResponse({})
    [so_far] = progress_of([running])
    return JsonResponse({"planned": running.planned, "written": so_far.written})


def _log(server_id: str, changes: Sequence[Change], moves: Moves) -> Log:
    try:
        settling.settle(server_id)
        server = Server.objects.filter(server_disc_id=server_id).first()
        texts = saved_text(server, changes, list(ledger_queries.read(moves)))
    except BotDatabaseError:
        # Nobody can tell who has been erased, so no saved text is shown.
        without_text = [LogItem(progress, SavedText()) for progress in progress_of(changes)]
        return Log(without_text, bot_is_down=True)
    items = []
    for progress in progress_of(changes):
        items.append(LogItem(progress, texts.get(progress.change.pk, SavedText())))
    return Log(items, server=server)


def _menus(server_id: str, chosen: dict[str, Any]) -> list[dict[str, Any]]:
    people, personas = people_and_personas(server_id)
    people_choices = {name: worded_name(name) for name in people}
    persona_choices = {name: name for name in personas}
    return [
        menu("person", _("Person"), {"": _("Anyone"), **people_choices}, chosen),
        menu("persona", _("Persona"), {"": _("Any"), **persona_choices}, chosen),
        menu("kind", _("Kind"), {"": _("Any"), **dict(Kind.choices)}, chosen),
    ]
