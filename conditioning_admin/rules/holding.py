"""Holding feedback for a manager, the alerts about it, and the two decisions: approve and discard."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from django.conf import settings
from django.db.models import Min
from django.dispatch import receiver
from django.utils import timezone

from conditioning_admin import signals
from conditioning_admin.alerts.events import Feedback, feedback_in, held_lately, queue, webhooks_hearing
from conditioning_admin.alerts.models import BURST_LENGTH, Event, Topic
from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.rows import Actor, chunks, rows_by_key
from conditioning_admin.bot.sql import new_row_time
from conditioning_admin.installation.models import Checkpoint
from conditioning_admin.installation.secrets import digest
from conditioning_admin.ledger import held_rows, pin_list
from conditioning_admin.ledger.book import IfChanged, Plan
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Change, HeldRow, Kind, Notice
from conditioning_admin.ledger.moves import HELD, OWN_BIN, TABLE, Edit, Holding, Move, added_up, times_of
from conditioning_admin.ledger.queries import Saved, key_of
from conditioning_admin.prompt.pinning import with_real_time
from conditioning_admin.prompt.rows import Row, RowKey
from conditioning_admin.rules.kinds import RuleKind
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.suspicious import tricks_of


class Catch(NamedTuple):
    """A row, and the rule that caught it."""

    row: Row
    rule_id: int | None
    rule_kind: str
    keyword: str = ""

    def holding(self, now: datetime) -> Holding:
        return Holding(self.rule_id, self.rule_kind, now, self.keyword)


def plan_hold(server: Server, catches: Sequence[Catch]) -> Plan:
    """Moves the rows from the bot's table to ours, with whatever count they have by then.

    Of a pinned row it takes only the repeats, and leaves what the manager pinned.
    """
    now = timezone.now()
    pins = {pin_list.row_key_of(pin): pin for pin in pin_list.pins_of(server)}
    moves = []
    for catch in catches:
        row = catch.row
        staying = pin_list.before_its_repeat(row, pins[row.key]) if row.key in pins else None
        times = row.times - times_of(staying)
        given = Edit(None, row._replace(times=times))
        moves.append(Move(TABLE, HELD, times, Edit(row, staying), given, catch.holding(now)))
    return Plan(server, Kind.HOLD, line("held"), moves, IfChanged.FOLLOW)


def plan_approve(server: Server, chosen: Iterable[HeldRow]) -> Plan:
    """Puts the rows in the bot's table as if they had just been given, adding to any count there."""
    now = new_row_time()
    moves = []
    for chunk in chunks(_waiting(server, chosen)):
        existing = rows_by_key(server, [row.key for row in chunk])
        for row in refs.named_rows(server, chunk):
            there = existing.get(row.key)
            arrival = row._replace(id=None, updated_at=now)
            if there:
                there = with_real_time(there)
                arrival = added_up(arrival, there)._replace(id=there.id)
            moves.append(Move(HELD, TABLE, row.times, Edit(row, None), Edit(there, arrival)))
    return Plan(server, Kind.APPROVE, line("approved"), moves, IfChanged.FOLLOW)


def plan_discard(server: Server, chosen: Iterable[HeldRow]) -> Plan:
    moves = [Move(HELD, OWN_BIN, row.times, Edit(row, None)) for row in _waiting(server, chosen)]
    return Plan(server, Kind.DISCARD, line("discarded"), moves, IfChanged.FOLLOW)


def _waiting(server: Server, chosen: Iterable[HeldRow]) -> list[Row]:
    """Those that are this server's and whose actor exists. Oldest first, since ids break ties in time."""
    server_ref = refs.ref_of(server)
    own = [held for held in chosen if held.server_ref == server_ref]
    own.sort(key=lambda held: (held.held_at, held.pk))
    present = refs.present(held.actor_ref for held in own)
    return [held.row for held in own if held.actor_ref in present]


def hold_new_row(server: Server, catch: Catch) -> HeldRow:
    """Holds a gesture that we record ourselves, so that it is never in the bot's table.

    Call it inside `ours_then_the_bots`, after `writing.take_turn`.
    """
    actor_ref = refs.ref_of_actor(Actor.of(catch.row))
    assert actor_ref is not None
    server_ref = refs.ref_of(server)
    key = key_of(catch.row, actor_ref)
    existing = held_rows.read(server_ref, [key]).get(key)
    row = added_up(catch.row, existing.row) if existing else catch.row
    columns = held_rows.columns_of(row, catch.holding(timezone.now()))
    columns |= {"server_disc_id": server.server_disc_id, "actor_ref": actor_ref}
    held, _is_new = HeldRow.objects.update_or_create(server_ref=server_ref, key=key, defaults=columns)
    Notice.objects.create(server_disc_id=server.server_disc_id)
    return held


def approved(server: Server, rows: Sequence[Row]) -> tuple[set[RowKey], set[RowKey]]:
    """Those of the rows whose reason and food a manager has approved: from anyone, and as this very row."""
    approvals: set[tuple[str, str]] = set()
    for chunk in chunks(rows):
        approvals |= held_rows.approvals_of(refs.ref_of(server), chunk)
    marks = {mark for mark, _key in approvals}
    by_wording = [row for row in rows if held_rows.approval_mark(row) in marks]
    actors = refs.actor_refs(by_wording)
    themselves = set()
    for row in by_wording:
        if (held_rows.approval_mark(row), key_of(row, actors.get(Actor.of(row), ""))) in approvals:
            themselves.add(row.key)
    return {row.key for row in by_wording}, themselves


def announce_held(server: Server, rows: Sequence[Row]) -> None:
    """A rule held these gestures as we recorded them."""
    if rows:
        _queue_held(server.server_disc_id, refs.ref_of(server), feedback_in(rows))


@receiver(signals.rows_held)
def announce_held_by_change(change: Change, moves: Sequence[Saved], **_sent: object) -> None:
    """A rule's change has made these moves, and so taken rows from the bot's table."""
    taken = [(saved.move.row, saved.actor_ref) for saved in moves if saved.move.target == HELD]
    feedback = [Feedback(row.lineage, actor_ref, row.reason, row.food or "") for row, actor_ref in taken]
    _queue_held(change.server_disc_id, change.server_ref, feedback)


def _queue_held(server_disc_id: str, server_ref: str, feedback: list[Feedback]) -> None:
    """Those who did not ask for all that is held still hear of an attack, as they would without the rule."""
    webhooks = webhooks_hearing(server_disc_id)
    queue([webhook for webhook in webhooks if Topic.HELD in webhook.topics], server_ref, Event.HELD, feedback)
    others = [webhook for webhook in webhooks if Topic.HELD not in webhook.topics]
    if listeners := [webhook for webhook in others if Topic.FINDING in webhook.topics]:
        suspicious = [one for one in feedback if tricks_of(one.reason, one.food)]
        queue(listeners, server_ref, Event.HELD_FINDING, suspicious)
    if listeners := [webhook for webhook in others if Topic.FLOOD in webhook.topics]:
        for lineage in {one.lineage for one in feedback}:
            if _starts_a_flood(server_ref, lineage):
                own = [one for one in feedback if one.lineage == lineage]
                queue(listeners, server_ref, Event.HELD_FLOOD, own)


def _starts_a_flood(server_ref: str, lineage: int) -> bool:
    """Whether what is held would have taken most of a section. A flood that goes on starts only once."""
    now = timezone.now()
    lately = held_lately(server_ref, lineage, now)
    limits = Rule.objects.filter(pk__in=lately.values("rule_id"), kind=RuleKind.SLOT_LIMIT)
    let_through = limits.aggregate(least=Min("limit", default=0))["least"]
    if lately.count() + let_through <= settings.RULES.slots // 2:
        return False
    name = digest("held flood", server_ref, lineage)
    is_going_on = Checkpoint.objects.filter(name=name, at__gt=now - BURST_LENGTH).exists()
    Checkpoint.objects.update_or_create(name=name, defaults={"at": now})
    return not is_going_on
