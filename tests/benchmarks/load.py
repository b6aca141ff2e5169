"""Fifty clients browse and prune through the real server, beside a writer that runs the bot's upsert."""

import json
import random
import statistics
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tests.benchmarks import writer
from tests.benchmarks.dashboard import persona_url, server_url
from tests.benchmarks.report import at_least, at_most, not_measured, table
from tests.benchmarks.sides import confirmation_fields, group_ids, sides, undo_url
from tests.support.processes import ROOT

CLIENTS = 50
_SECONDS_ALONE = 10
_COUNTS = """
    SELECT server_id, conditioning_type, action_key, reason_normalized, user_id, count
    FROM conditioning_history WHERE server_id = ANY(%s)
"""


class Run(NamedTuple):
    statuses: list[int]
    requests_a_second: float
    write_milliseconds: list[float]


def write(side, seconds):
    command = [sys.executable, "-m", writer.__name__, side.cluster.url(database=side.database), str(seconds)]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


def browse(visitor, seed, seconds):
    """With no pause between requests. One visit in three prunes a group. Returns each reply's status."""
    chance, end, statuses = random.Random(seed), time.monotonic() + seconds, []
    visitor.hooks["response"].append(lambda reply, **_: statuses.append(reply.status_code))
    while time.monotonic() < end:
        server_id = chance.choice(writer.SERVERS)
        home, persona = server_url(server_id), persona_url(server_id)
        visitor.get(chance.choice([home, f"{home}members/", f"{home}activity/", f"{persona}preview/"]))
        groups = group_ids(visitor.get(persona).text)
        if groups and chance.random() < 1 / 3:
            prune(visitor, persona, chance.choice(groups), then_undo=chance.random() < 0.5)
    return statuses


def prune(visitor, persona, group_id, then_undo):
    page = visitor.post(f"{persona}prune/", data={"only": group_id, "next": persona}).text
    fields = confirmation_fields(page)
    if not fields:
        return  # Another client has pruned it.
    undo = undo_url(visitor.post(f"{persona}prune/", data=fields).text)
    if undo and then_undo:
        visitor.post(undo, data={"next": persona})


def under_load(side, served, seconds):
    operator = served.operator()
    with ThreadPoolExecutor(CLIENTS) as threads:
        start, running = time.monotonic(), []
        for seed in range(CLIENTS):
            visitor = served.visitor()
            visitor.cookies.update(operator.cookies)
            running.append(threads.submit(browse, visitor, seed, seconds))
        write_milliseconds = write(side, seconds)
        statuses = []
        for client in running:
            statuses += client.result()
    return Run(statuses, len(statuses) / (time.monotonic() - start), write_milliseconds)


def counts(side):
    """For each key, so that a loss cannot hide a doubling."""
    return Counter({tuple(key): count for *key, count in side.query(_COUNTS, list(writer.SERVERS))})


def logged_changes(api):
    changes, page = [], 1
    while page:
        listed = api.get("changes", params={"page": page, "page_size": 100}).json()
        changes += listed["changes"]
        page = listed["next_page"]
    return changes


def undo_every_prune(side, served):
    """Returns how many changes of each kind there were before."""
    kinds = Counter()
    for server_id in writer.SERVERS:
        api = side.api_client(served, server_id)
        for change in logged_changes(api):
            kinds[change["kind"]] += 1
            if change["kind"] == "prune" and change["can_undo"]:
                api.post(f"changes/{change['id']}/undo").raise_for_status()
    return kinds


def p99(milliseconds):
    return f"{statistics.quantiles(milliseconds, n=100)[98]:.1f} ms"


def run(cluster, seconds, other_checkout):
    print(
        "\nOn each side, one process serves. It also runs the worker, if the release has one: 1.0.0 has not."
    )
    with sides(cluster, other_checkout) as (side, *others):
        alone = write(side, min(seconds, _SECONDS_ALONE))
        expected = counts(side)
        for gesture in writer.gestures(seconds):
            expected[gesture["server"], "reward", "hug", gesture["reason"], gesture["user"]] += 1
        with side.serving() as served:
            ours = under_load(side, served, seconds)
            changes = undo_every_prune(side, served)
        found = counts(side)
        lost = (expected - found).total() + (found - expected).total()
        for other in others:
            write(other, min(seconds, _SECONDS_ALONE))  # So that it starts with the same rows.
            with other.serving() as served:
                theirs = under_load(other, served, seconds)

    assert changes["prune"], "No client pruned anything, so the pages' forms may have changed."
    figures = [
        ["Requests a second", f"{ours.requests_a_second:.1f}"],
        ["Prunes, and undos", f"{changes['prune']}, and {changes['undo']}"],
        ["The writer's p99 alone", p99(alone)],
        ["The writer's p99 beside them", p99(ours.write_milliseconds)],
    ]
    failures = sum(status >= 500 for status in ours.statuses)
    verdicts = [
        at_most("5xx replies under load", failures, 0, ""),
        at_most("Counts lost or doubled under load", lost, 0, ""),
    ]

    what = "Requests a second against the other release"
    if other_checkout:
        figures.append(["Requests a second, the other release", f"{theirs.requests_a_second:.1f}"])
        verdicts.append(at_least(what, ours.requests_a_second / theirs.requests_a_second, 1))
    else:
        verdicts.append(not_measured(what, "needs --load-against"))
    figures += [["5xx replies", str(failures)], ["Counts lost or doubled", str(lost)]]
    table([f"{CLIENTS} clients for {seconds} s", "Found"], figures)
    return verdicts
