"""Makes the bot's table match the choice. It changes only the times that order a prompt, and logs nothing."""

import logging
import time
from collections.abc import Collection, Iterable
from datetime import timedelta
from functools import partial
from itertools import takewhile

from django import db
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import receiver
from django.utils import timezone

from conditioning_admin import signals
from conditioning_admin.bot import refs, sql
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.rows import IS_CHOSEN, read_bare_rows, server_rows
from conditioning_admin.errors import Busy, first_line
from conditioning_admin.installation.models import Checkpoint
from conditioning_admin.ledger import log, tables
from conditioning_admin.ledger.book import Plan
from conditioning_admin.ledger.diffs import as_saved
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.moves import Edit
from conditioning_admin.ledger.writing import take_turn
from conditioning_admin.lessons.choice import rows_to_date
from conditioning_admin.lessons.models import DueChoice
from conditioning_admin.lessons.queries import Limits, lessons_of, rows_read, wordings_with_rewordings
from conditioning_admin.prompt.pinning import chosen, is_chosen, unchosen
from conditioning_admin.prompt.rows import Row
from conditioning_admin.rules import probes
from conditioning_admin.rules.kinds import RuleKind
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.watching import verdicts_on_arrivals

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_CHOICES = 60
_SECONDS_PER_TURN = 2
_LAST_ROUND = "lessons faded"
_last_chosen: dict[str, float] = {}


def choose(server: Server, lineages: Collection[int] | None = None) -> None:
    """Where no rule is on, this gives every chosen row its real time back."""
    if settings.READ_ONLY:
        return
    limits = Limits(server)
    if edits := _edits(server, limits, lineages):
        with tables.ours_then_the_bots():
            take_turn(server.server_disc_id, refs.ref_of(server))
            if Limits(server).best.keys() != limits.best.keys():
                return  # Whoever has just switched a rule chooses next.
            locked = tables.lock_rows(server, [edit.row for edit in edits])
            edits = [Edit(locked[one.key], one.after) for one in edits if locked.get(one.key) == one.before]
            tables.hold_parents(server, [edit.row for edit in edits])
            tables.write_rows(server, edits)
        log.note_changes((server.server_disc_id, edit.row.lineage) for edit in edits)


def _edits(
    server: Server, limits: Limits, lineages: Collection[int] | None, plan: Plan | None = None
) -> list[Edit]:
    """What would have to change after the plan."""
    planned = plan.edits if plan else []
    dated = server_rows(server).filter(IS_CHOSEN)
    if lineages is not None:
        dated = dated.filter(persona_lineage_id__in=lineages)
    rows = {row.key: row for row in read_bare_rows(dated)}
    covered = [number for number in limits.best if lineages is None or number in lineages]
    wordings = wordings_with_rewordings(server)
    if plan and plan.kind == Kind.REWORD:
        for move in plan.moves:
            wordings.follow_rewording(move, timezone.now())
    for number in covered:
        rows |= {row.key: row for row in rows_read(Lineage(server, number), wordings)}
    for position, edit in enumerate(planned):
        rows.pop(edit.key, None)
        if edit.after:
            rows[edit.key] = as_saved(unchosen(edit.after), position)

    waiting = _awaiting_a_rule(server, [rows[key] for key in rows.keys() - {edit.key for edit in planned}])
    wanted = set()
    for number in covered:
        own = [row for row in rows.values() if row.lineage == number and row not in waiting]
        verdicts = limits.verdicts(number, *lessons_of(server, own, wordings))
        wanted |= {row.key for row in rows_to_date(verdicts)}

    rewritten = {edit.key for edit in planned if edit.after and is_chosen(edit.after.updated_at)}
    return [
        Edit(row, chosen(row) if key in wanted else unchosen(row))
        for key, row in rows.items()
        if key in rewritten or is_chosen(row.updated_at) != (key in wanted)
    ]


def _awaiting_a_rule(server: Server, rows: Iterable[Row]) -> set[Row]:
    """No probe finds a row that is dated ahead, so one that a rule is about to catch must not be."""
    unjudged = probes.yet_to_be_judged(server, rows)
    verdicts = verdicts_on_arrivals(server, refs.named_rows(server, unjudged), sql.bot_now())
    caught = {verdict.row.key for verdict in verdicts}
    return {row for row in unjudged if row.key in caught}


def choose_soon(server_disc_id: str, lineages: Collection[int] | None = None) -> bool:
    """False if a database or READ_ONLY is in the way. The worker then tries again."""
    try:
        if server := Server.objects.filter(server_disc_id=server_disc_id).first():
            choose(server, lineages)
    except (db.Error, Busy) as error:
        logger.warning("Lessons will be chosen later: %s", first_line(error))
        return False
    return not settings.READ_ONLY


def note_due(server_disc_ids: Iterable[str]) -> None:
    due = [DueChoice(server_id, timezone.now()) for server_id in set(server_disc_ids)]
    DueChoice.objects.bulk_create(due, update_conflicts=True, unique_fields=["pk"], update_fields=["at"])


def _rules() -> QuerySet[Rule]:
    return Rule.objects.filter(kind=RuleKind.BEST)


def follow(server: Server, lineages: Collection[int]) -> None:
    """Something has changed. A restored backup can bring back a choice whose rule is gone."""
    is_on = _rules().filter(server_disc_id=server.server_disc_id, is_on=True).exists()
    if is_on or server_rows(server).filter(IS_CHOSEN, persona_lineage_id__in=lineages).exists():
        note_due([server.server_disc_id])


@receiver(signals.rule_changed)
def follow_rule(rule: Rule, **_sent: object) -> None:
    if rule.chooses:
        note_due([rule.server_disc_id])
        transaction.on_commit(partial(choose_soon, rule.server_disc_id))


@receiver(signals.change_written)
def follow_change(change: Change, lineages: Collection[int], **_sent: object) -> None:
    if _rules().filter(server_disc_id=change.server_disc_id, is_on=True).exists():
        choose_soon(change.server_disc_id, lineages)


@receiver(signals.plan_shown)
def edits_after(plan: Plan, rule: Rule | None, **_sent: object) -> list[Edit]:
    limits = Limits(plan.server, rule)
    if not limits.best:
        return []
    edits = _edits(plan.server, limits, None if rule else plan.lineages, plan)
    # The prompt shows each row's actor. A row that the plan adds comes with its names.
    named = refs.named_rows(plan.server, [edit.after for edit in edits if edit.after])
    return [Edit(edit.before, row) for edit, row in zip(edits, named, strict=True)]


def choose_due() -> None:
    """The worker's job."""
    began = time.monotonic()
    recently = began - _SECONDS_BETWEEN_CHOICES
    waiting = [
        due for due in DueChoice.objects.order_by("at") if _last_chosen.get(due.pk, recently) <= recently
    ]
    _choose_for(takewhile(lambda _due: time.monotonic() - began < _SECONDS_PER_TURN, waiting))


def choose_all() -> None:
    note_due(_rules().filter(is_on=True).values_list("server_disc_id", flat=True))
    _choose_for(DueChoice.objects.all())


def _choose_for(waiting: Iterable[DueChoice]) -> None:
    """A server that fails waits for its next turn, and holds up no other."""
    done = []
    for due in waiting:
        with probes.paused:
            _last_chosen[due.pk] = time.monotonic()  # A hold goes first.
        if choose_soon(due.pk):
            done.append(due)
    if done:
        with transaction.atomic():
            for due in done:
                DueChoice.objects.filter(pk=due.pk, at=due.at).delete()


def note_fading() -> None:
    """Once a day, since newcomers become established with no change to any row."""
    last, _is_new = Checkpoint.objects.get_or_create(name=_LAST_ROUND)
    if timezone.now() - last.at >= timedelta(days=1):
        note_due(_rules().values_list("server_disc_id", flat=True))
        Checkpoint.objects.filter(name=_LAST_ROUND).update(at=timezone.now())
