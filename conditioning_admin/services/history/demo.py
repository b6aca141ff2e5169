"""Gives the demo server a past, by playing its made-up gestures again in order."""

from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone

from conditioning_admin.guard.pins import is_pinned
from conditioning_admin.models.bot import Server
from conditioning_admin.models.history import History
from conditioning_admin.prompt.rows import Row, group_rows
from conditioning_admin.prompt.slots import leading
from conditioning_admin.queries import refs
from conditioning_admin.queries.personas import learners
from conditioning_admin.queries.rows import read_rows, server_rows
from conditioning_admin.services.history.recording import looks_at
from conditioning_admin.services.history.versions import Look, newest_version, store

_WEEK = timedelta(days=7)


def replay_a_week(server: Server) -> None:
    start = timezone.now() - _WEEK
    history = History.objects.create(
        server_disc_id=server.server_disc_id, server_ref=refs.ref_of(server), started_at=start
    )
    for today in looks_at(server, {learner.lineage for learner in learners(server)}):
        states = []
        for row in read_rows(server_rows(server).filter(persona_lineage_id=today.lineage)):
            states += _states_of(row, start)
        states.sort(key=lambda state: state[0])

        for moment in sorted({given_at for given_at, _row in states}):
            rows = {row.key: row for given_at, row in states if given_at <= moment}
            look = Look(
                today.lineage,
                moment,
                today.personas,
                leading(group_rows(rows.values()), settings.RULES.slots),
            )
            previous = newest_version(history, today.lineage)
            if previous is None or previous.digest != look.digest:
                store(server, history, look, previous)


def _states_of(row: Row, start: datetime) -> list[tuple[datetime, Row]]:
    """The row after each of its gestures, which are evenly spaced. Those before `start` are dated then."""
    if row.created_at is None or row.updated_at is None or is_pinned(row.updated_at):
        return [(start, row)]
    pause = (row.updated_at - row.created_at) / max(1, row.times - 1)
    states = []
    for times in range(1, row.times + 1):
        given_at = row.updated_at - pause * (row.times - times)
        states.append((max(given_at, start), row._replace(times=times, updated_at=given_at)))
    return states
