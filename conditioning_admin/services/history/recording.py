"""When history looks at a lineage: around our own writes, and when the worker has noticed the bot's."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django import db
from django.utils import timezone

from conditioning_admin.errors import first_line
from conditioning_admin.models.bot import Persona, Server
from conditioning_admin.models.changes import Change, Marker
from conditioning_admin.models.history import History, PastPersona, Version
from conditioning_admin.queries import refs
from conditioning_admin.queries.history import LAST_WATCHED, PastPrompt, history_of, prompt_at
from conditioning_admin.queries.personas import Lineage, learners
from conditioning_admin.queries.slots import leading_groups
from conditioning_admin.services.changes.signals import change_starting, change_written
from conditioning_admin.services.history.versions import Look, newest_version, store
from conditioning_admin.services.watching import notices

logger = logging.getLogger(__name__)

_MOST_LINEAGES_IN_A_REQUEST = 10
_MOST_ROWS_AFTER_A_GESTURE = 300
_ATTEMPTS = 3
_LONGEST_PAUSE_IN_A_CHANGE = timedelta(seconds=30)


def connect() -> None:
    """Called once, as the app starts."""
    change_starting.connect(before_change)
    change_written.connect(after_change)
    notices.LISTENERS.append(notice)


def start_history(server: Server) -> None:
    """Begins the server's history, if it has none. The worker takes the first versions that are left."""
    if History.objects.filter(server_ref=refs.ref_of(server)).exists():
        return
    with _unless_unavailable():
        Marker.objects.get_or_create(name=LAST_WATCHED)
        history, _is_new = History.objects.get_or_create(
            server_ref=refs.ref_of(server), defaults={"server_disc_id": server.server_disc_id}
        )
        lineages = list(dict.fromkeys(learner.lineage for learner in learners(server)))
        record(server, history, lineages[:_MOST_LINEAGES_IN_A_REQUEST])
        left = lineages[_MOST_LINEAGES_IN_A_REQUEST:]
        notices.note_changes((server.server_disc_id, lineage) for lineage in left)


def prompt_then(lineage: Lineage, moment: datetime) -> PastPrompt:
    """`prompt_at`, true also for the last moments, which the worker may have yet to notice."""
    start_history(lineage.server)
    with _unless_unavailable():
        notice(lineage.server, {lineage.number})
    return prompt_at(lineage, moment)


def notice(server: Server, lineages: set[int]) -> None:
    """The worker's listener."""
    history = history_of(server)
    if history is not None and record(server, history, lineages):
        # A persona is named in other personas' prompts too, where it has rewarded or punished them.
        record(server, history, {learner.lineage for learner in learners(server)} - lineages)


def after_gesture(server: Server, lineage: int) -> None:
    """For a gesture that we saved ourselves. A crowded prompt is slow to read, so the worker does those."""
    history = history_of(server)
    if history is None:
        start_history(server)
        return
    previous = newest_version(history, lineage)
    if previous is None or previous.row_count <= _MOST_ROWS_AFTER_A_GESTURE:
        with _unless_unavailable():
            record(server, history, [lineage])


def after_persona_change(server: Server, change: Change, lineages: Collection[int]) -> None:
    """For a persona that was added, renamed or deleted here, which is logged but edits no rows."""
    history = history_of(server)
    if history is not None:
        with _unless_unavailable():
            record(server, history, lineages, change)


def before_change(change: Change, persona_names: Collection[str], **_signal: object) -> None:
    """Stores what the bot has done since our last look, so that the change is not credited with it."""
    _record_personas(change, persona_names, cause=None)


def after_change(change: Change, **_signal: object) -> None:
    _record_personas(change, set(change.personas.values_list("name", flat=True)), cause=change)


def _record_personas(change: Change, names: Collection[str], cause: Change | None) -> None:
    history = History.objects.filter(server_ref=change.server_ref).first()
    if history is None or not names:
        return
    with _unless_unavailable():
        server = refs.current_server(change.server_disc_id, change.server_ref)
        if server is None:
            return
        personas = learners(server)
        named = [persona for persona in personas if persona.name in names]
        if len(named) < len(names):
            named = personas  # An undo has the names from before a rename.
        record(server, history, {persona.lineage for persona in named}, cause)


def _change_under_way(history: History, look: Look) -> Change | None:
    """A large change shows batch by batch, and what it has written so far is not the bot's doing."""
    newest = Change.objects.filter(server_disc_id=history.server_disc_id).order_by("-pk").values("pk")[:5]
    unfinished = Change.objects.filter(pk__in=newest, finished_at=None, stopped_at=None)
    return unfinished.filter(
        batches__created_at__gte=look.at - _LONGEST_PAUSE_IN_A_CHANGE,
        personas__name__in=[persona.name for persona in look.personas],
    ).first()


def record(server: Server, history: History, lineages: Collection[int], change: Change | None = None) -> bool:
    """Stores a version of each lineage that differs from its last. Says whether a persona was renamed."""
    was_renamed = False
    waiting = set(lineages)
    for _attempt in range(_ATTEMPTS):
        if not waiting:
            break
        # Read first, so that a look can never be stored after a newer one.
        newest = _newest_versions(history, waiting)
        for look in looks_at(server, waiting):
            previous = newest.get(look.lineage)
            if not _is_news(look, previous):
                waiting.remove(look.lineage)
                continue
            cause = change or _change_under_way(history, look)
            if store(server, history, look, previous, cause):
                waiting.remove(look.lineage)
            if previous is not None:
                was_renamed |= not _names(previous.readers) <= _names(look.personas)
    return was_renamed


def _is_news(look: Look, previous: Version | None) -> bool:
    if previous is None:
        return bool(look.personas)
    return look.digest != previous.digest


def _names(personas: list[PastPersona]) -> set[tuple[str, str]]:
    return {(persona.ref, persona.name) for persona in personas}


def _newest_versions(history: History, lineages: set[int]) -> dict[int, Version]:
    newest = {}
    for lineage in lineages:
        if version := newest_version(history, lineage):
            newest[lineage] = version
    return newest


def looks_at(server: Server, lineages: set[int]) -> list[Look]:
    readers = [learner for learner in learners(server) if learner.lineage in lineages]
    persona_refs = refs.current_refs(Persona, [learner.id for learner in readers])
    personas = defaultdict(list)
    for learner in readers:
        if ref := persona_refs.get(learner.id):
            personas[learner.lineage].append(
                PastPersona(ref, learner.name, learner.reward_on, learner.punish_on)
            )
    groups = leading_groups(server, [lineage for lineage in personas if lineage >= 0])
    now = timezone.now()
    looks = []
    for lineage in lineages:
        looks.append(Look(lineage, now, personas[lineage], groups.get(lineage, [])))
    return looks


@contextmanager
def _unless_unavailable() -> Iterator[None]:
    """A full disk or a busy database must not fail what history only looks at. The worker catches up."""
    try:
        yield
    except db.OperationalError as error:
        logger.warning("A version of a prompt could not be stored: %s", first_line(error))
