"""Rules on every server: how soon a catch leaves the bot's table, and what watching and keywords cost."""

import os
import random
import statistics
import string
import time
from collections import namedtuple
from datetime import timedelta
from pathlib import Path

from django.db.models import F
from django.test import Client
from django.utils import timezone

from conditioning_admin.bot.models import BotUser, ConditioningRow, Persona, Server
from conditioning_admin.ledger.models import Notice
from conditioning_admin.permissions.access import EVERY_SERVER
from conditioning_admin.permissions.authors import Author
from conditioning_admin.review import following, summarising
from conditioning_admin.review.models import LineageCheck, ServerSummary
from conditioning_admin.rules import probes, watching
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.services import start_sensibly
from conditioning_admin.worker.jobs import JOBS
from conditioning_admin.worker.loop import Worker
from tests.api.calls import Api
from tests.benchmarks.report import at_most, table
from tests.support.guarding import add_rule
from tests.support.pages import counting_queries

GESTURES_A_SECOND = 20
FEW_SERVERS = 10
# Against the time under load. By default that is ten minutes, in which every job comes round.
_IDLE_TIMES_AS_LONG = 20
_DAY = timedelta(days=1)
_CAUGHT_SHARE = 0.25
_GIVE_UP_AFTER_SECONDS = 30
_INSERT = """
    INSERT INTO conditioning_history (server_id, persona_lineage_id, conditioning_type, action_key,
                                      reason_text, reason_normalized, user_id)
    VALUES (%(server)s, 4, 'reward', 'hug', %(reason)s, %(reason)s, %(user)s) RETURNING conditioning_id
"""
Watched = namedtuple("Watched", "caught median_seconds slow_seconds statements idle_percent megabytes")
_FIGURES = {
    f"Rows caught, of {GESTURES_A_SECOND} gestures a second": "{}",
    "Until a caught row has left, median": "{:.2f} s",
    "The same, 95th percentile": "{:.2f} s",
    "Idle statements a second": "{}",
    "The worker's CPU when idle": "{:.1f}%",
    "Written to disk in an idle day": "{:.0f} MB",
}


def guard(servers):
    for server in servers:
        start_sensibly(server, Author.shell())
        add_rule(server, "words", words=["*scam*"])


def idle_statements():
    """What the watching jobs send to both databases in a second in which nothing has arrived."""
    watching.watch()
    while Notice.objects.exists():
        following.pass_on()
    with counting_queries() as statements:
        watching.watch()
        following.pass_on()
    return len(statements)


def megabytes_written():
    counts = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(counts["write_bytes"]) / 1e6


def idle_cost(seconds):
    """This process's share of a core and megabytes a day, once the worker has made every first summary."""
    time.sleep(5)
    while Notice.objects.exists() or ServerSummary.objects.filter(summarised_at=None).exists():
        time.sleep(1)
    # The first check of a summary that a notice made looks once more.
    while LineageCheck.objects.filter(outline="").exists():
        time.sleep(1)
    # Whatever earlier gestures have left to catch up with is no idle work.
    watching.compare()
    following.pass_on_all()
    summarising.check_all()
    cpu_before, written_before = time.process_time(), megabytes_written()
    time.sleep(seconds)
    share = (time.process_time() - cpu_before) / seconds
    return share, (megabytes_written() - written_before) * _DAY.total_seconds() / seconds


def megabytes_written_by(job, *arguments):
    os.sync()  # As after a quiet time. A write to a page that is dirty already would not count.
    before = megabytes_written()
    job(*arguments)
    return megabytes_written() - before


def rare_megabytes_a_day():
    """What comes round too seldom to wait for: storing the watermarks, and looking again at each lineage."""
    total = 0
    for watermark in (
        probes.EACH_SECOND,
        probes.EACH_MINUTE,
        probes.OTHER_SERVERS,
    ):
        times_a_day = _DAY / probes.STORE_WATERMARK_EVERY
        total += megabytes_written_by(watermark.store, watermark.reached()) * times_a_day

    with_serious_findings = LineageCheck.objects.filter(summary__serious__gt=0)
    for checks, times_a_day in ((LineageCheck.objects.all(), 1), (with_serious_findings, 23)):
        began = timezone.now()
        checks.update(checked_at=F("checked_at") - _DAY)
        total += megabytes_written_by(summarising.check_all) * times_a_day
        assert not checks.filter(checked_at__lt=began).exists()
    return total


def seconds_until_held(cluster, servers, seconds):
    """Plays the bot. After each gesture it looks which of the rows that break a rule have gone."""
    chance = random.Random(1)
    first_turn = ConditioningRow.objects.latest("pk").pk  # So that a second run repeats no row.
    user_ids = list(BotUser.objects.values_list("pk", flat=True))
    committed_at, waits = {}, []
    began = time.monotonic()
    with cluster.connect() as connection:
        for turn in range(GESTURES_A_SECOND * (seconds + _GIVE_UP_AFTER_SECONDS)):
            time.sleep(max(0.0, began + turn / GESTURES_A_SECOND - time.monotonic()))
            if turn < GESTURES_A_SECOND * seconds:
                breaks_a_rule = chance.random() < _CAUGHT_SHARE
                reason = f"{'shared a scam' if breaks_a_rule else 'was helpful'} {first_turn + turn}"
                values = {
                    "server": chance.choice(servers).pk,
                    "user": chance.choice(user_ids),
                    "reason": reason,
                }
                [row_id] = connection.execute(_INSERT, values).fetchone()
                if breaks_a_rule:
                    committed_at[row_id] = time.monotonic()
            elif not committed_at:
                break
            still_there = connection.execute(
                "SELECT conditioning_id FROM conditioning_history WHERE conditioning_id = ANY(%s)",
                [list(committed_at)],
            )
            for row_id in committed_at.keys() - {row_id for (row_id,) in still_there}:
                waits.append(time.monotonic() - committed_at.pop(row_id))
    # A row that was never held counts with all the time that it has waited.
    return waits + [time.monotonic() - at for at in committed_at.values()]


def gesture_milliseconds(servers, rounds=100):
    """The median of a gesture through the API, on one server with 10 keywords and on another with 1,000."""
    chance = random.Random(2)
    member = {"member_id": BotUser.objects.earliest("pk").user_disc_id}
    timings = []
    for server, count in zip(servers, (10, 1000), strict=True):
        words = [
            "".join(chance.choices(string.ascii_lowercase, k=chance.randint(5, 12))) for _ in range(count)
        ]
        add_rule(server, "words", words=[f"*{word}*" for word in words])
        api = Api.on(server)
        api.client = Client(HTTP_HOST="localhost")
        timings.append((api, Persona.objects.get(server=server), []))

    for _ in range(rounds):
        for api, persona, taken in timings:
            started = time.perf_counter()
            answer = api.gesture(
                member, persona, reason="explained the homework without giving the answer away"
            )
            taken.append(1000 * (time.perf_counter() - started))
            assert answer.json()["outcome"] == "saved", answer.content
    return [statistics.median(taken) for _api, _persona, taken in timings]


def watched(cluster, servers, seconds):
    """What the worker costs when idle, and then how long the bot's caught rows wait."""
    statements = idle_statements()
    worker = Worker(JOBS)
    worker.start()
    try:
        idle_share, steady_megabytes = idle_cost(_IDLE_TIMES_AS_LONG * seconds)
        megabytes = steady_megabytes + rare_megabytes_a_day()
        waits = seconds_until_held(cluster, servers, seconds)
    finally:
        worker.stop()
    slow_seconds = statistics.quantiles(waits, n=20)[18]
    return Watched(
        len(waits), statistics.median(waits), slow_seconds, statements, 100 * idle_share, megabytes
    )


def run(cluster, seconds):
    servers = list(Server.objects.order_by("pk"))
    with_few, with_many = gesture_milliseconds(servers[-2:])
    guard(servers[-FEW_SERVERS:])
    statements_for_few = idle_statements()
    guard(servers[:-FEW_SERVERS])
    found = {"On each server": watched(cluster, servers, seconds)}
    Rule.objects.all().delete()
    guard([EVERY_SERVER])
    found["For all servers"] = watched(cluster, servers, seconds)

    rows = [
        [name, *(form.format(value) for value in values)]
        for (name, form), *values in zip(_FIGURES.items(), *found.values(), strict=True)
    ]
    table([f"Four rules, {len(servers)} servers", *found], rows)
    print(f"\nA gesture with 10 keywords, and with 1,000: {with_few:.1f} ms, {with_many:.1f} ms")
    verdicts = [at_most("A gesture with 1,000 keywords against 10", with_many / with_few, 2)]
    for name, one in found.items():
        verdicts += [
            at_most(f"{name}: until a caught row has left, p95", 1000 * one.slow_seconds, 2000, " ms"),
            at_most(f"{name}: idle statements against ten servers", one.statements / statements_for_few, 1),
            at_most(f"{name}: the worker's CPU when idle", one.idle_percent, 5, "%"),
            at_most(f"{name}: written to disk in an idle day", one.megabytes, 20, " MB"),
        ]
    return verdicts
