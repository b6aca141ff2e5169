"""What may be shown of a change, in the timeline and on its own page."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from django.conf import settings
from django.core.paginator import Paginator
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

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
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.moves import PINS, TABLE, Edit, Move
from conditioning_admin.ledger.queries import Moves
from conditioning_admin.pages.responses import page_number
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Request
from conditioning_admin.prompt.block import Block, BlockDiff, build_block, diff_blocks
from conditioning_admin.prompt.pinning import has_pin, with_real_time
from conditioning_admin.prompt.rows import Row
from conditioning_admin.prompt.slots import Slots
from conditioning_admin.rules.models import rule_name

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
    rule: str = ""
    """The one that held it."""


@dataclass
class LogItem:
    """What may be shown of one change."""

    progress: log.Progress
    rows: list[SavedRow] = field(default_factory=list)
    givers: list[tuple[Actor, Person]] = field(default_factory=list)
    """The first few whose feedback it concerns."""
    other_givers: int = 0


def change(request: Request, server_id: str, change_id: int) -> HttpResponse:
    access.check(request, server_id)
    found = get_object_or_404(Change, server_disc_id=server_id, pk=change_id)
    page = Paginator(log.moves_to_show([found]), _ROWS_ON_A_PAGE).get_page(page_number(request))
    context: dict[str, Any] = {"change": found, "page": page}
    try:
        settling.settle(server_id)
        server = Server.objects.filter(server_disc_id=server_id).first()
        context["item"] = log_items(server, [found], cast(Moves, page.object_list))[found.pk]
        context["prompt_changes"] = _diffs_of(server, found) if server else None
    except BotDatabaseError:
        # Nobody can tell who has been erased, so no saved text is shown.
        context |= {"item": LogItem(log.progress_of([found])[0]), "bot_is_down": True}
    context["switches"] = [(flag.label, not flag.value, flag.value) for flag in flags.saved_by(found)]
    return render(request, "timeline/change.html", context)


def progress(request: Request, server_id: str) -> HttpResponse:
    """Polled while the request that applies a large change is still running."""
    access.check(request, server_id)
    running = log.change_with_token(server_id, request.GET.get("token", ""))
    if running is None:
        return JsonResponse({})
    [so_far] = log.progress_of([running])
    return JsonResponse({"planned": running.planned, "written": so_far.written})


def log_items(
    server: Server | None, changes: Sequence[Change], shown: Moves | None = None
) -> dict[int, LogItem]:
    """By the change's id. Unless `shown` says which, only a small change has its rows."""
    if shown is None:
        shown = log.moves_to_show(
            [one for one in changes if server and one.planned <= _MOST_ROWS_IN_THE_LIST]
        )
    moves = list(ledger_queries.read(shown))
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
        row = SavedRow()
        if saved.change_id in actor_refs and saved.actor_ref in givers:
            rule = rule_name(saved.move.holding) if saved.move.holding else ""
            row = SavedRow(*givers[saved.actor_ref], _versions(saved.move, item.progress.change.kind), rule)
        item.rows.append(row)
    return items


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
        return [(word, with_real_time(edit.row))]
    if edit.before and edit.after:
        return [(_("Before"), with_real_time(edit.before)), (_("After"), with_real_time(edit.after))]
    if edit.is_removal:
        words: dict[str, str] = {Kind.HOLD: _("Held"), Kind.DISCARD: _("Discarded")}
        return [(words.get(kind, _("Pruned")), with_real_time(edit.row))]
    copied = pgettext("to another persona", "Copied")
    words = {Kind.APPROVE: _("Approved"), Kind.COPY: copied, Kind.UNDO: _("Restored")}
    return [(words.get(kind, _("Added")), with_real_time(edit.row))]


@dataclass
class ChangeDiffs:
    """What `timeline/change.html` shows."""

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
