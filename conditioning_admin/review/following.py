"""Passes the queue of notices on to pins, history, lessons and the summaries, in that order.

A notice can come twice, or for a lineage whose slots are the same, so each of those compares for itself.
"""

import logging
import time
from collections.abc import Collection
from contextlib import suppress

from django import db
from django.contrib.auth.models import User
from django.db.models import Min, Q
from django.dispatch import receiver

from conditioning_admin import signals
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.rows import delete_among
from conditioning_admin.errors import Busy
from conditioning_admin.history import recording
from conditioning_admin.ledger import log, pins, settling
from conditioning_admin.ledger.models import Notice
from conditioning_admin.lessons import choosing
from conditioning_admin.review import summaries, summarising
from conditioning_admin.review.models import LineageCheck, ServerSummary
from conditioning_admin.rules import probes
from conditioning_admin.rules.kinds import RuleKind
from conditioning_admin.rules.models import Rule

logger = logging.getLogger(__name__)

_SECONDS_PER_TURN = 2.0
_MOST_SERVERS_IN_A_REQUEST = 5


@receiver(signals.server_renamed)
def note_new_name(server_disc_id: str, **_sent: object) -> None:
    Notice.objects.create(server_disc_id=server_disc_id)


@receiver(signals.rule_changed)
def note_operators_rule(rule: Rule, **_sent: object) -> None:
    """It changes every server's count of rules, and its keywords can change their findings."""
    if rule.is_for_all_servers:
        ServerSummary.objects.update(rules=summaries.rule_count())
    if rule.is_for_all_servers and rule.kind == RuleKind.WORDS:
        log.note_changes(LineageCheck.objects.values_list("summary__server_disc_id", "lineage"))


def pass_on_all() -> None:
    """For a worker that gets no next turn. It ends even if notices keep coming."""
    for server_disc_id in sorted(set(Notice.objects.values_list("server_disc_id", flat=True))):
        _pass_on_for(server_disc_id)


def pass_on() -> None:
    """The worker's job. Servers take turns, and one that fails holds up no other."""
    deadline = time.monotonic() + _SECONDS_PER_TURN
    waiting = Notice.objects.values("server_disc_id").annotate(first=Min("pk")).order_by("first")
    failure = None
    for server_disc_id in waiting.values_list("server_disc_id", flat=True):
        with probes.paused:
            pass
        try:
            _pass_on_for(server_disc_id)
        except (db.OperationalError, Busy) as error:
            failure = error
            deadline = time.monotonic() + _SECONDS_PER_TURN
        if time.monotonic() > deadline:
            break
    if failure:
        raise failure


def pass_on_what_was_done_by(account: User, among: Collection[str] | None) -> None:
    """For a page that shows summaries, so that its reader sees their own change at once."""
    waiting = Notice.objects.filter(Q(lineage=None) | Q(batch__change__account=account))
    if among is not None:
        waiting = waiting.filter(server_disc_id__in=among)
    newest_first = dict.fromkeys(waiting.order_by("-pk").values_list("server_disc_id", flat=True)[:100])
    for server_disc_id in list(newest_first)[:_MOST_SERVERS_IN_A_REQUEST]:
        with suppress(Busy):
            _pass_on_for(server_disc_id)


def _pass_on_for(server_disc_id: str) -> None:
    settling.settle(server_disc_id)
    queue = Notice.objects.filter(server_disc_id=server_disc_id)
    # History needs everything from an unconfirmed write on, so that stays in the queue.
    if unconfirmed := queue.filter(batch__pending=True).first():
        queue = queue.filter(pk__lt=unconfirmed.pk)
    waiting = dict(queue.values_list("pk", "lineage"))
    lineages = {lineage for lineage in waiting.values() if lineage is not None}
    if waiting and (server := Server.objects.filter(server_disc_id=server_disc_id).first()):
        # A deletion may have taken a pinned row, and then its pin moves before anything else looks.
        for follow in (_tend_pins, recording.record, choosing.follow, _summarise):
            try:
                follow(server, lineages)
            except (db.OperationalError, Busy):
                raise  # These pass, so the notices are kept for another try.
            except Exception:
                logger.exception("A notice of server %s could not be passed on", server_disc_id)
    delete_among(Notice.objects.all(), waiting)


def _tend_pins(server: Server, lineages: set[int]) -> None:
    pins.adopt_pins(server, lineages)
    probes.repair_pins(server)


def _summarise(server: Server, lineages: set[int]) -> None:
    if server.is_dm_channel:
        return
    summaries.summary_of(server)
    summaries.refresh_name(server.server_disc_id)
    summaries.refresh_figures([server])
    if lineages:
        summarising.check_lineages(server, lineages)
