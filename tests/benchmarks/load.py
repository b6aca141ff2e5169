"""Fifty clients browse and prune through the real server, beside a writer that runs the bot's upsert."""

import json
import random
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from conditioning_admin.models.changes import Change, Entry
from tests.benchmarks import writer
from tests.benchmarks.report import at_most, discord_id, table
from tests.support.pages import review_fields
from tests.support.processes import ROOT
from tests.support.serving import serving

CLIENTS, SECONDS = 50, 60


def write(cluster):
    command = [sys.executable, "-m", writer.__name__, cluster.url(), str(SECONDS)]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


def browse(visitor, seed, statuses):
    """With no pause between requests. One visit in three prunes a group, and half of those are undone."""
    chance, end = random.Random(seed), time.monotonic() + SECONDS
    visitor.hooks["response"].append(lambda reply, **_: statuses.append(reply.status_code))
    while time.monotonic() < end:
        server_id = chance.choice(writer.SERVERS)
        home = f"/servers/{discord_id(server_id)}/"
        persona = f"{home}personas/{server_id}/"
        visitor.get(chance.choice([home, f"{home}members/", f"{home}activity/", f"{persona}preview/"]))
        groups = re.findall(r'name="only" value="(\d+)"', visitor.get(persona).text)
        if groups and chance.random() < 1 / 3:
            review = visitor.post(f"{persona}prune/", data={"only": chance.choice(groups), "next": persona})
            if fields := review_fields(review.text):
                result = visitor.post(f"{persona}prune/", data=fields).text
                if (undo := re.search(r'action="([^"]*/undo/)"', result)) and chance.random() < 0.5:
                    visitor.post(undo[1], data={"next": persona})


def total_count(cluster):
    """In the bot's table, and in saved rows that have not been put back."""
    with cluster.connect() as connection:
        stored = connection.execute("SELECT sum(count) FROM conditioning_history").fetchone()[0]
    pruned = Entry.objects.filter(batch__change__kind="prune")
    saved = pruned.exclude(pk__in=Entry.objects.exclude(undoes=None).values("undoes"))
    return stored + sum(entry.before["times"] for entry in saved)


def p99(milliseconds):
    return f"{statistics.quantiles(milliseconds, n=100)[98]:.1f} ms"


def run(cluster, client):
    alone, statuses = write(cluster), []
    before = total_count(cluster)
    with serving() as served, ThreadPoolExecutor(CLIENTS) as threads:
        visitors = [served.visitor() for _ in range(CLIENTS)]
        for visitor in visitors:
            visitor.cookies["sessionid"] = client.cookies["sessionid"].value
        start = time.monotonic()
        running = [threads.submit(browse, one, seed, statuses) for seed, one in enumerate(visitors)]
        beside = write(cluster)
        for one in running:
            one.result()
        seconds = time.monotonic() - start
    changes = Counter(Change.objects.values_list("kind", flat=True))
    lost = before + len(beside) - total_count(cluster)
    table(
        [f"{CLIENTS} clients for {SECONDS} s", "Found"],
        [
            ["Requests a second", f"{len(statuses) / seconds:.0f}"],
            ["Prunes, and undos", f"{changes['prune']}, and {changes['undo']}"],
            ["The writer's p99 alone", p99(alone)],
            ["The writer's p99 beside them", p99(beside)],
        ],
    )
    return [
        at_most("5xx replies under load", sum(status >= 500 for status in statuses), 0, ""),
        at_most("Counts lost or doubled under load", abs(lost), 0, ""),
    ]
