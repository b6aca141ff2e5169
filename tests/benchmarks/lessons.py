"""Choosing and the Lessons page at each size, and what the rule on every server costs an idle worker."""

import time
from functools import partial

from django.core.cache import cache

from conditioning_admin.bot.models import Server
from conditioning_admin.lessons import choosing, queries
from conditioning_admin.lessons.models import DueChoice
from conditioning_admin.rules.models import Rule
from conditioning_admin.worker.jobs import JOBS
from conditioning_admin.worker.loop import Worker
from tests.benchmarks.baselines import BOT, STOCK, STOCK_LIST, bots_method
from tests.benchmarks.dashboard import getting, lineage_of, operator_client, persona_url
from tests.benchmarks.guard import idle_cost
from tests.benchmarks.report import LARGE, SIZE_HEADINGS, at_most, table

CHOOSING = "Choosing, with nothing cached"
PAGE = "Lessons page"


def afresh(job):
    return lambda: (cache.clear(), queries._as_written.cache_clear(), job())


def idle_percent(seconds):
    worker = Worker(JOBS)
    worker.start()
    try:
        idle_cost(0.1)
        while DueChoice.objects.exists():
            time.sleep(1)
        return 100 * idle_cost(seconds)[0]
    finally:
        worker.stop()


def run(stopwatch, seconds):
    client, jobs = operator_client(), {}
    # A server that has been opened is probed each second, with the rule or without it.
    for server_id in SIZE_HEADINGS:
        getting(client, persona_url(server_id))()
    without = idle_percent(2 * seconds)
    ids = Server.objects.values_list("server_disc_id", flat=True)
    Rule.objects.bulk_create(Rule(server_disc_id=server_id, kind="best", limit=8) for server_id in ids)
    began = time.monotonic()
    choosing.choose_all()
    first_round = time.monotonic() - began

    for server_id in SIZE_HEADINGS:
        page = getting(client, f"{persona_url(server_id)}lessons/")
        jobs[server_id] = {
            BOT: partial(bots_method, stopwatch.connection, server_id),
            STOCK: getting(client, STOCK_LIST.format(server_id)),
            CHOOSING: afresh(partial(choosing.choose, lineage_of(server_id).server)),
            f"{PAGE}, with nothing cached": afresh(page),
        }
    times = stopwatch.compare(jobs, SIZE_HEADINGS)
    for server_id, own in jobs.items():
        jobs[server_id] = {STOCK: own[STOCK], PAGE: getting(client, f"{persona_url(server_id)}lessons/")}
    warm = stopwatch.compare(jobs, SIZE_HEADINGS)
    with_rule = idle_percent(2 * seconds)
    table(
        [f"The rule on each of {len(ids)} servers", "Found"],
        [
            ["The first choice for all of them", f"{first_round:.0f} s"],
            ["The worker's CPU when idle, without the rule and with it", f"{without:.2f}%, {with_rule:.2f}%"],
        ],
    )
    return [
        at_most("Choosing against the bot's method", times[CHOOSING][LARGE] / times[BOT][LARGE], 1),
        at_most("Lessons page against the stock admin list", warm[PAGE][LARGE] / warm[STOCK][LARGE], 1),
        at_most("Idle CPU with the rule against without", with_rule / without, 1),
    ]
