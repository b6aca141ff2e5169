"""Stores a version whenever a lineage differs from its last."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime

from django import db

from conditioning_admin.bot import refs, sql
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.personas import Lineage, learners
from conditioning_admin.errors import Busy, first_line
from conditioning_admin.history.models import History, PastPersona, Version
from conditioning_admin.history.queries import LAST_WATCHED, PastPrompt, history_of, prompt_at
from conditioning_admin.history.recording import Looks
from conditioning_admin.history.versions import Look, newest_version, store
from conditioning_admin.ledger.changes_transactions import another_change_is_under_way
from conditioning_admin.ledger.models import Change, Marker
from conditioning_admin.rules import watching_notices
from conditioning_admin.rules.models_watching import Notice

logger = logging.getLogger(__name__)

_MOST_LINEAGES_IN_A_REQUEST = 10
_ATTEMPTS = 3
# Nearly every request asks this, and the ORM takes longer to compile it than the database to run it.
_HAS_HISTORY = "SELECT 1 FROM conditioning_admin_history WHERE server_ref = %s"


def start_history(server: Server) -> None:
    """Begins the server's history, if it has none. The worker takes the first versions that are left."""
    if sql.fetch_own(_HAS_HISTORY, [refs.ref_of(server)]):
        return
    with _unless_unavailable():
        Marker.objects.get_or_create(name=LAST_WATCHED)
        History.objects.get_or_create(
            server_ref=refs.ref_of(server), defaults={"server_disc_id": server.server_disc_id}
        )
        lineages = list(dict.fromkeys(learner.lineage for learner in learners(server)))
        record(server, lineages[:_MOST_LINEAGES_IN_A_REQUEST])
        left = lineages[_MOST_LINEAGES_IN_A_REQUEST:]
        watching_notices.note_changes((server.server_disc_id, lineage) for lineage in left)


def prompt_then(lineage: Lineage, moment: datetime) -> PastPrompt:
    """`prompt_at`, true also for the last moments, which the worker may have yet to notice."""
    start_history(lineage.server)
    with _unless_unavailable():
        record(lineage.server, {lineage.number})
    return prompt_at(lineage, moment)


def catch_up(server: Server) -> None:
    """For a page that shows versions, so that it need not wait for the worker."""
    waiting = Notice.objects.filter(server_disc_id=server.server_disc_id).values_list("lineage", flat=True)
    if lineages := {lineage for lineage in waiting.distinct() if lineage is not None}:
        with _unless_unavailable():
            record(server, lineages)


def after_persona_change(server: Server, change: Change, lineages: Collection[int]) -> None:
    """For a persona that was added, renamed or deleted here. It saves nothing to work back from."""
    with _unless_unavailable():
        record(server, lineages, change)


def record(server: Server, lineages: Collection[int], change: Change | None = None) -> None:
    """`change` is the cause of whatever differs now, beyond the writes that are in the queue."""
    history = history_of(server)
    if history is None:
        return
    # A list, so that each lineage is recorded whatever became of those before it.
    were_renamed = [_record_lineage(server, history, lineage, change) for lineage in sorted(lineages)]
    if any(were_renamed):
        # A persona is named in other personas' prompts too, where it has rewarded or punished them.
        for lineage in {learner.lineage for learner in learners(server)}.difference(lineages):
            _record_lineage(server, history, lineage, change)


def _record_lineage(server: Server, history: History, lineage: int, change: Change | None) -> bool:
    """Says whether a persona was renamed."""
    was_renamed = False
    for _attempt in range(_ATTEMPTS):
        # Read first, so that a look can never be stored after a newer one.
        previous = newest_version(history, lineage)
        looks = Looks(server, lineage, previous, history.started_at)
        for look in looks:
            if not _is_news(look, previous):
                continue
            if previous is not None:
                was_renamed |= not _names(previous.readers) <= _names(look.personas)
            cause = change if look.at == looks.now and change else look.change
            previous = store(server, history, look, previous, cause)
            if previous is None:
                break
        else:
            return was_renamed
    raise another_change_is_under_way()


def _is_news(look: Look, previous: Version | None) -> bool:
    if previous is None:
        return bool(look.personas)
    return look.digest != previous.digest


def _names(personas: list[PastPersona]) -> set[tuple[str, str]]:
    return {(persona.ref, persona.name) for persona in personas}


@contextmanager
def _unless_unavailable() -> Iterator[None]:
    """A full disk or a busy database must not fail what history only looks at. The worker catches up."""
    try:
        yield
    except (db.OperationalError, Busy) as error:
        logger.warning("A version of a prompt could not be stored: %s", first_line(error))
