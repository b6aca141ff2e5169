"""Fifty clients browse and prune through the real server, beside a writer that runs the bot's upsert."""

import html
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from conditioning_admin.models.changes import Change, Entry
from tests.benchmarks import writer
from tests.benchmarks.dashboard import persona_url, server_url
from tests.benchmarks.report import at_least, at_most, not_measured, table
from tests.support.processes import ROOT, manage
from tests.support.serving import Visitor, serving

CLIENTS = 50
_SECONDS_ALONE = 10
# Release 1.0.0 gives the form of a confirmation the class "review".
_CONFIRMATION = re.compile(r'<form class="(?:confirmation|review)".*?</form>', re.DOTALL)
_HIDDEN_FIELD = re.compile(r'<input type="hidden"\s+name="([^"]*)"\s+value="([^"]*)"')


class Run(NamedTuple):
    statuses: list[int]
    requests_a_second: float
    write_milliseconds: list[float]


def write(cluster, seconds):
    command = [sys.executable, "-m", writer.__name__, cluster.url(), str(seconds)]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


def browse(visitor, seed, seconds):
    """With no pause between requests. One visit in three prunes a group. Returns each reply's status."""
    chance, end, statuses = random.Random(seed), time.monotonic() + seconds, []
    visitor.hooks["response"].append(lambda reply, **_: statuses.append(reply.status_code))
    while time.monotonic() < end:
        server_id = chance.choice(writer.SERVERS)
        home, persona = server_url(server_id), persona_url(server_id)
        visitor.get(chance.choice([home, f"{home}members/", f"{home}activity/", f"{persona}preview/"]))
        groups = re.findall(r'name="group"\s+value="(\d+)"', visitor.get(persona).text)
        if groups and chance.random() < 1 / 3:
            prune(visitor, persona, chance.choice(groups), then_undo=chance.random() < 0.5)
    return statuses


def prune(visitor, persona, group_id, then_undo):
    page = visitor.post(f"{persona}prune/", data={"only": group_id, "next": persona}).text
    confirmation = _CONFIRMATION.search(page)
    if not confirmation:
        return  # Another client has pruned it.
    fields = [(name, html.unescape(value)) for name, value in _HIDDEN_FIELD.findall(confirmation.group())]
    result = visitor.post(f"{persona}prune/", data=fields).text
    undo = re.search(r'action="([^"]*/undo/)"', result)
    if undo and then_undo:
        visitor.post(undo.group(1), data={"next": persona})


def under_load(cluster, served, sign_in_text, seconds):
    operator = Visitor(served.url).use_link(sign_in_text)
    with ThreadPoolExecutor(CLIENTS) as threads:
        start, running = time.monotonic(), []
        for seed in range(CLIENTS):
            visitor = Visitor(served.url)
            visitor.cookies.update(operator.cookies)
            running.append(threads.submit(browse, visitor, seed, seconds))
        write_milliseconds = write(cluster, seconds)
        statuses = []
        for client in running:
            statuses += client.result()
    return Run(statuses, len(statuses) / (time.monotonic() - start), write_milliseconds)


def other_release_under_load(cluster, checkout, seconds):
    program = (sys.executable, Path(checkout).resolve() / "manage.py")
    with tempfile.TemporaryDirectory() as folder, serving(program=program, DATA_DIR=folder) as served:
        return under_load(cluster, served, served.printed, seconds)


def total_count(cluster):
    """In the bot's table, and in saved rows that have not been put back."""
    with cluster.connect() as connection:
        (stored,) = connection.execute("SELECT sum(count) FROM conditioning_history").fetchone()
    pruned = Entry.objects.filter(batch__change__kind="prune")
    saved = pruned.exclude(pk__in=Entry.objects.exclude(undoes=None).values("undoes"))
    return stored + sum(entry.before["times"] for entry in saved)


def p99(milliseconds):
    return f"{statistics.quantiles(milliseconds, n=100)[98]:.1f} ms"


def run(cluster, seconds, other_checkout):
    alone = write(cluster, min(seconds, _SECONDS_ALONE))
    before = total_count(cluster)
    with serving() as served:
        ours = under_load(cluster, served, manage("login_link").stdout, seconds)
    lost = before + len(ours.write_milliseconds) - total_count(cluster)
    changes = Counter(Change.objects.values_list("kind", flat=True))
    assert changes["prune"], "No client pruned anything, so the pages' forms may have changed."
    figures = [
        ["Requests a second", f"{ours.requests_a_second:.0f}"],
        ["Prunes, and undos", f"{changes['prune']}, and {changes['undo']}"],
        ["The writer's p99 alone", p99(alone)],
        ["The writer's p99 beside them", p99(ours.write_milliseconds)],
    ]
    failures = sum(status >= 500 for status in ours.statuses)
    verdicts = [
        at_most("5xx replies under load", failures, 0, ""),
        at_most("Counts lost or doubled under load", abs(lost), 0, ""),
    ]

    what = "Requests a second against the other release"
    if other_checkout:
        theirs = other_release_under_load(cluster, other_checkout, seconds)
        figures.append(["Requests a second, the other release", f"{theirs.requests_a_second:.0f}"])
        verdicts.append(at_least(what, ours.requests_a_second / theirs.requests_a_second, 1))
    else:
        verdicts.append(not_measured(what, "needs --against"))
    figures += [["5xx replies", str(failures)], ["Counts lost or doubled", str(abs(lost))]]
    table([f"{CLIENTS} clients for {seconds} s", "Found"], figures)
    return verdicts
