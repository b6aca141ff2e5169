"""Rules on every server: how soon a catch leaves the bot's table, and what watching and keywords cost."""

import random
import statistics
import string
import time

from django.test import Client
from django.utils import timezone

from conditioning_admin.models.bot import BotUser, Persona, Server
from conditioning_admin.models.triage import ServerSummary
from conditioning_admin.models.watching import Notice
from conditioning_admin.services import following
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.rules import start_sensibly
from conditioning_admin.services.watching import probing
from conditioning_admin.worker.jobs import JOBS
from conditioning_admin.worker.loop import Worker
from tests.api.calls import Api
from tests.benchmarks.report import at_most, table
from tests.support.guarding import add_rule
from tests.support.pages import counting_queries

GESTURES_A_SECOND = 20
FEW_SERVERS = 10
# Long enough to take in the jobs that run once a minute.
_IDLE_SECONDS = 60
_CAUGHT_SHARE = 0.25
_GIVE_UP_AFTER_SECONDS = 30
_INSERT = """
    INSERT INTO conditioning_history (server_id, persona_lineage_id, conditioning_type, action_key,
                                      reason_text, reason_normalized, user_id)
    VALUES (%(server)s, 4, 'reward', 'hug', %(reason)s, %(reason)s, %(user)s) RETURNING conditioning_id
"""


def guard(servers):
    for server in servers:
        start_sensibly(server, Author.shell())
        add_rule(server, "words", words=["*scam*"])


def idle_statements():
    """What the watching jobs send to both databases in a second in which nothing has arrived."""
    probing.watch()
    while Notice.objects.exists():
        following.pass_on()
    with counting_queries() as statements:
        probing.watch()
        following.pass_on()
    return len(statements)


def idle_share_of_a_core(seconds):
    """This process's, once the worker has passed on its first notices and checked every summary once."""
    began = timezone.now()
    time.sleep(5)
    while Notice.objects.exists() or ServerSummary.objects.filter(due_at__lte=began).exists():
        time.sleep(1)
    started = time.process_time()
    time.sleep(seconds)
    return (time.process_time() - started) / seconds


def seconds_until_held(cluster, servers, seconds):
    """Plays the bot. After each gesture it looks which of the rows that break a rule have gone."""
    chance = random.Random(1)
    user_ids = list(BotUser.objects.values_list("pk", flat=True))
    committed_at, waits = {}, []
    began = time.monotonic()
    with cluster.connect() as connection:
        for turn in range(GESTURES_A_SECOND * (seconds + _GIVE_UP_AFTER_SECONDS)):
            time.sleep(max(0.0, began + turn / GESTURES_A_SECOND - time.monotonic()))
            if turn < GESTURES_A_SECOND * seconds:
                breaks_a_rule = chance.random() < _CAUGHT_SHARE
                reason = f"shared a scam {turn}" if breaks_a_rule else f"was helpful {turn}"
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


def run(cluster, seconds):
    servers = list(Server.objects.order_by("pk"))
    with_few, with_many = gesture_milliseconds(servers[-2:])
    guard(servers[-FEW_SERVERS:])
    statements_for_few = idle_statements()
    guard(servers[:-FEW_SERVERS])
    statements_for_all = idle_statements()

    worker = Worker(JOBS)
    worker.start()
    try:
        idle_percent = 100 * idle_share_of_a_core(_IDLE_SECONDS)
        waits = seconds_until_held(cluster, servers, seconds)
    finally:
        worker.stop()
    slow_milliseconds = 1000 * statistics.quantiles(waits, n=20)[18]

    table(
        [f"Four rules on each of {len(servers)} servers", "Found"],
        [
            [f"Rows caught, of {GESTURES_A_SECOND} gestures a second", str(len(waits))],
            [
                "Until a caught row has left: median, 95th percentile, slowest",
                f"{statistics.median(waits):.2f} s, {slow_milliseconds / 1000:.2f} s, {max(waits):.2f} s",
            ],
            [f"Idle statements a second, for {FEW_SERVERS} servers", str(statements_for_few)],
            ["Idle statements a second, for all", str(statements_for_all)],
            ["The worker's CPU when idle", f"{idle_percent:.1f}%"],
            ["A gesture with 10 keywords, and with 1,000", f"{with_few:.1f} ms, {with_many:.1f} ms"],
        ],
    )
    return [
        at_most("Until a caught row has left its table, p95", slow_milliseconds, 2000, " ms"),
        at_most("Idle statements, all servers against ten", statements_for_all / statements_for_few, 1),
        at_most("The worker's CPU when idle", idle_percent, 5, "%"),
        at_most("A gesture with 1,000 keywords against 10", with_many / with_few, 2),
    ]
