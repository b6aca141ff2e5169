"""A gesture, and a one-group prune with its undo, through `serve` on a server of 1,000 rows."""

import itertools
import os
import statistics
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from tests.benchmarks.dashboard import server_url
from tests.benchmarks.report import SMALL, at_least, discord_id, not_measured, table
from tests.benchmarks.sides import confirmation_fields, group_ids, sides, undo_url

GESTURE = "A gesture through the API"
BY_API = "A prune and its undo through the API"
BY_PAGES = "The same through the pages: the two posts alone"
WITH_PAGES = "The same, with the page that follows each"
TARGETS = {GESTURE: 3, BY_API: 2, BY_PAGES: 2, WITH_PAGES: 2}

_IN_A_TURN = 4
_CATCH_UP_SECONDS = 3
# Some of those who have feedback on this server in `large.sql`.
_MEMBERS = [str(800000000000000002 + 7 * n) for n in range(1, 21)]


class Driver:
    """One side's client. Each job returns the replies that make up each of its measures."""

    def __init__(self, side, served):
        self.served = served
        self.browser = served.operator()
        self.api = side.api_client(served, SMALL)
        (persona,) = self.api.get("personas").json()["personas"]
        self.persona_id = persona["id"]
        self.persona_url = f"{server_url(SMALL)}personas/{self.persona_id}/"
        self.numbers = itertools.count()
        # Opening the server starts its history. The worker then has no first summaries left to make.
        for url in (server_url(SMALL), self.persona_url):
            self.browser.get(url).raise_for_status()
        side.manage("worker", "--once")

    def gesture(self):
        number = next(self.numbers)
        member = _MEMBERS[number % len(_MEMBERS)]
        body = {
            "actor": {"member_id": member, "name": f"Member {member[-3:]}"},
            "target": {"persona_id": self.persona_id},
            "action": "hug",
            "reason": f"Explained topic {number} clearly",
        }
        reply = send(self.api.post, "gestures", json=body)
        assert reply.json()["saved"]["count"] == 1, reply.text
        return {GESTURE: [reply]}

    def prune_by_api(self):
        body = {"group_ids": [self._first_group()], "dry_run": False}
        pruned = send(self.api.post, f"personas/{self.persona_id}/prune", json=body)
        undone = send(self.api.post, f"changes/{pruned.json()['change_id']}/undo")
        return {BY_API: [pruned, undone], "– the prune": [pruned], "– the undo": [undone]}

    def prune_by_pages(self):
        url, group, back = f"{self.persona_url}prune/", self._first_group(), {"next": self.persona_url}
        confirmation = self.browser.post(url, data={"only": group, **back}).text
        pruned = send(self.browser.post, url, data=confirmation_fields(confirmation))
        without = send(self.browser.get, pruned.headers["Location"])
        undone = send(self.browser.post, undo_url(without.text), data=back)
        restored = send(self.browser.get, undone.headers["Location"])
        assert group not in group_ids(without.text)
        assert group in group_ids(restored.text)
        return {BY_PAGES: [pruned, undone], WITH_PAGES: [pruned, without, undone, restored]}

    def statements(self, job):
        for client in (self.api, self.browser):
            client.headers["Count-Statements"] = "yes"
        counts = {}
        for measure, replies in job(self).items():
            counts[measure] = sum(int(reply.headers["Statements"]) for reply in replies)
        for client in (self.api, self.browser):
            del client.headers["Count-Statements"]
        return counts

    def cpu_seconds(self):
        """Of the process that serves, and so of the worker too."""
        pid, ticks = self.served.process.pid, 0
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            user, system = Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()[11:13]
            ticks += int(user) + int(system)
        return ticks / os.sysconf("SC_CLK_TCK")

    def _first_group(self):
        return group_ids(self.browser.get(self.persona_url).text)[0]


def send(method, url, **options):
    start = time.perf_counter()
    reply = method(url, allow_redirects=False, **options)
    reply.milliseconds = 1000 * (time.perf_counter() - start)
    assert reply.ok, (url, reply.status_code, reply.text)
    return reply


def measure(drivers, job, rounds):
    """By measure, each side's median milliseconds and statements. The sides take turns."""
    taken = defaultdict(list)
    for _ in range(rounds):
        for driver in drivers:
            job(driver)  # Untimed, so that neither pays for the caches that the other has emptied.
            for _ in range(_IN_A_TURN):
                for name, replies in job(driver).items():
                    taken[name, driver].append(sum(reply.milliseconds for reply in replies))
    found = defaultdict(list)
    for driver in drivers:
        for name, statements in driver.statements(job).items():
            found[name].append((statistics.median(taken[name, driver]), statements))
    return found


def cpu_for_each(driver, job, times):
    """Milliseconds, until the worker has had time to do what the requests left to it."""
    before = driver.cpu_seconds()
    for _ in range(times):
        job(driver)
    time.sleep(_CATCH_UP_SECONDS)
    return 1000 * (driver.cpu_seconds() - before) / times


def compare(mode, both, rounds):
    with ExitStack() as stack:
        drivers = [Driver(side, stack.enter_context(side.serving())) for side in both]
        found = {}
        # The prunes go first, while the newest group is still one of `large.sql`'s.
        for job in (Driver.prune_by_api, Driver.prune_by_pages, Driver.gesture):
            found |= measure(drivers, job, rounds)
        time.sleep(_CATCH_UP_SECONDS)
        cpu = [cpu_for_each(driver, Driver.gesture, rounds * _IN_A_TURN) for driver in drivers]

    rows = []
    for name, figures in found.items():
        rows.append([name, *(f"{taken:.1f} ms, {statements} statements" for taken, statements in figures)])
    rows.append(["Our CPU for a gesture, with the worker's", *(f"{taken:.1f} ms" for taken in cpu)])
    table([mode, *(side.name for side in both)], rows)
    if len(both) == 1:
        return [not_measured(f"{mode}: against the other release", "needs --against")]
    verdicts = []
    for name, target in TARGETS.items():
        (ours, _), (theirs, _) = found[name]
        verdicts.append(at_least(f"{mode}. {name}", theirs / ours, target))
    return verdicts


def run(cluster, rounds, other_checkout):
    print("\nOn each side, one process serves and runs the worker. A prune's confirmation is not timed.")
    print("Statements are those that one request sends through Django, to either database.")
    server = ["--server", discord_id(SMALL)]
    with sides(cluster, other_checkout) as attached, sides(cluster, other_checkout, attached=False) as alone:
        export = attached[0].folder / "export.json"
        attached[0].manage("export_conditioning", *server, "--output", export)
        for side in alone:
            side.manage("import_conditioning", *server, export)
        return compare("Standalone", alone, rounds) + compare("Attached", attached, rounds)
