"""Deals with the rows that a probe has found on one server."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction

from conditioning_admin.guard.judging import Verdict
from conditioning_admin.guard.rules import instant_of
from conditioning_admin.models.bot import Server
from conditioning_admin.models.changes import Entry
from conditioning_admin.models.watching import SeenRow
from conditioning_admin.prompt.rows import Row
from conditioning_admin.prompt.text import trim
from conditioning_admin.queries import refs
from conditioning_admin.queries.filters import Actor
from conditioning_admin.queries.rows import chunks, read_rows, server_rows
from conditioning_admin.queries.watching import Sighting
from conditioning_admin.services import held
from conditioning_admin.services.alerts import events
from conditioning_admin.services.changes.applying import apply_plan
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.changes.entries import edit_of, key_of
from conditioning_admin.services.changes.plans import same
from conditioning_admin.services.rules import add_catches
from conditioning_admin.services.watching import notices
from conditioning_admin.services.watching.judging import verdicts_on
from conditioning_admin.services.watching.memory import digest_of, unseen

# How far our clock and that of the bot's database may disagree.
_CLOCK_SKEW = timedelta(minutes=10)


def deal_with(server: Server, sightings: Sequence[Sighting], now: datetime) -> None:
    """Holds what the rules catch. Rows count as seen only after that, so a crash leaves them to be judged."""
    rows: list[Row] = []
    for ids in chunks(sighting.row_id for sighting in sightings):
        rows += read_rows(server_rows(server).filter(pk__in=ids))
    arrivals = _arrivals_among(server, rows, now)
    verdicts = verdicts_on(server, arrivals, now)
    if not settings.READ_ONLY:
        _hold(server, [verdict for verdict in verdicts if verdict.holds])

    digests = {sighting.digest for sighting in sightings} | {digest_of(server, row) for row in arrivals}
    with transaction.atomic():
        # Another worker may have dealt with the same rows meanwhile, and then it has sent the alerts.
        ours = unseen(digests)
        SeenRow.objects.bulk_create([SeenRow(digest, now) for digest in ours], batch_size=2000)
        alerts = [verdict for verdict in verdicts if not verdict.holds]
        report_catches(server, [verdict for verdict in alerts if digest_of(server, verdict.row) in ours])
        notices.note_changes((server.server_disc_id, sighting.lineage) for sighting in sightings)
    notices.repair_pins(server)


def report_catches(server: Server, verdicts: Sequence[Verdict]) -> None:
    """Adds to each rule's tally, and alerts the managers."""
    for rule_id, count in Counter(verdict.rule.id for verdict in verdicts).items():
        add_catches(rule_id, count)
    events.held(server, [verdict.row for verdict in verdicts if verdict.holds])
    events.caught(server, [verdict.row for verdict in verdicts if not verdict.holds])


def _hold(server: Server, verdicts: Sequence[Verdict]) -> None:
    if not verdicts:
        return
    outcome = apply_plan(held.plan_hold(server, catches_of(verdicts)), Author.rule())
    removed = {row.key for row in outcome.removed}
    report_catches(server, [verdict for verdict in verdicts if verdict.row.key in removed])


def catches_of(verdicts: Iterable[Verdict]) -> list[held.Catch]:
    return [held.Catch(verdict.row, verdict.rule.id, verdict.rule.kind.value) for verdict in verdicts]


def _arrivals_among(server: Server, rows: Sequence[Row], now: datetime) -> list[Row]:
    """Leaves out what a manager wrote through the dashboard, and rows dated ahead, which no gesture is."""
    candidates = []
    oldest = now
    for row in rows:
        if row.updated_at and trim(row.reason) and instant_of(row.updated_at, now) <= now + _CLOCK_SKEW:
            candidates.append(row)
            oldest = min(oldest, row.updated_at)
    if not candidates:
        return []

    actors = refs.actor_refs(candidates)
    by_key = {}
    for row in candidates:
        if actor_ref := actors.get(Actor(row.user_id, row.persona_id)):
            by_key[key_of(row, actor_ref)] = row
    # A change's entries are saved before its rows are committed, so none can be missing here.
    written = Entry.objects.filter(
        batch__change__server_disc_id=server.server_disc_id,
        batch__created_at__gte=oldest - 2 * _CLOCK_SKEW,
        is_held=False,
        after__isnull=False,
    )
    for keys in chunks(list(by_key)):
        for entry in written.filter(key__in=keys):
            if same(by_key.get(entry.key), edit_of(entry).after):
                by_key.pop(entry.key, None)
    return list(by_key.values())
