"""Gives the demo server a past, by playing its made-up gestures again in order."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings
from django.utils import timezone

from conditioning_admin.bot import refs
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.personas import learners
from conditioning_admin.bot.rows import read_rows, server_rows
from conditioning_admin.history.models import History
from conditioning_admin.history.recording import past_personas
from conditioning_admin.history.versions import Look, newest_version, store
from conditioning_admin.prompt.pinning import is_pinned
from conditioning_admin.prompt.rows import Group, Row, group_rows
from conditioning_admin.prompt.slots import leading

_WEEK = timedelta(days=7)


class _State(NamedTuple):
    """A row as one of its gestures left it."""

    given_at: datetime
    row: Row


def replay_a_week(server: Server) -> None:
    start = timezone.now() - _WEEK
    history = History.objects.create(
        server_disc_id=server.server_disc_id, server_ref=refs.ref_of(server), started_at=start
    )
    for lineage in {learner.lineage for learner in learners(server)}:
        personas = past_personas(learners(server, persona_lineage_id=lineage))
        states = []
        for row in read_rows(server_rows(server).filter(persona_lineage_id=lineage)):
            states += _states_of(row, start)
        states.sort(key=lambda state: state.given_at)

        moments = {state.given_at for state in states}
        for moment in sorted(moments):
            look = Look(lineage, moment, personas, _leading_at(moment, states))
            previous = newest_version(history, lineage)
            if previous is None or previous.digest != look.digest:
                store(server, history, look, previous)


def _leading_at(moment: datetime, oldest_first: list[_State]) -> list[Group]:
    rows = {}
    for state in oldest_first:
        if state.given_at <= moment:
            rows[state.row.key] = state.row
    return leading(group_rows(rows.values()), settings.RULES.slots)


def _states_of(row: Row, start: datetime) -> list[_State]:
    """The row after each of its gestures, which are evenly spaced. Those before `start` are dated then."""
    if row.created_at is None or row.updated_at is None or is_pinned(row.updated_at):
        return [_State(start, row)]
    pause = (row.updated_at - row.created_at) / max(1, row.times - 1)
    states = []
    for times in range(1, row.times + 1):
        given_at = row.updated_at - pause * (row.times - times)
        states.append(_State(max(given_at, start), row._replace(times=times, updated_at=given_at)))
    return states
