"""The pages at each size, beside the two baselines."""

import itertools
import math
import re
from functools import partial

from conditioning_admin.bot.filters import PAGE_SIZE, GroupFilter
from conditioning_admin.bot.slots import slots_of
from tests.benchmarks.baselines import BOT, STOCK, STOCK_LIST, bots_method
from tests.benchmarks.dashboard import check, getting, lineage_of, operator_client, persona_url, server_url
from tests.benchmarks.report import LARGE, SIZE_HEADINGS, SMALL, at_least, at_most

CONFIRMATION = "Confirmation of a one-group prune"
SWITCH = "A switch, with the page that follows"
SERVER_PAGES = {
    "Personas page": "",
    "Members page": "members/",
    "Inbox": "review/",
    "Rules page": "rules/",
    "Held feedback": "held/",
}


def measures(client, connection, server_id):
    lineage = lineage_of(server_id)
    slots = slots_of(lineage)
    persona = persona_url(server_id)
    last_page = math.ceil(GroupFilter().count(lineage, slots) / PAGE_SIZE)
    states = itertools.cycle(["off", "on"])

    def ask_to_prune():
        check(client.post(f"{persona}prune/", {"only": slots.groups[0].first.id}))

    def switch():
        fields = {"kind": "punish", "enabled": next(states), "next": persona}
        check(client.post(f"{persona}switches/", fields, follow=True, headers={"HX-Request": "true"}))

    jobs = {
        BOT: partial(bots_method, connection, server_id),
        STOCK: getting(client, STOCK_LIST.format(server_id)),
        "Persona page": getting(client, persona),
        "Its totals, loaded afterwards": getting(client, f"{persona}totals/"),
        "Last page of groups": getting(client, f"{persona}?page={last_page}"),
        "Preview page": getting(client, f"{persona}preview/"),
        CONFIRMATION: ask_to_prune,
        SWITCH: switch,
    }
    for name, path in SERVER_PAGES.items():
        jobs[name] = getting(client, server_url(server_id) + path)
    return jobs


def first_load(client):
    """Compressed kB of the persona page, the files that it names, and the fragments that it then loads."""
    waiting = [persona_url(LARGE)]
    seen, size = set(waiting), 0
    while waiting:
        url = waiting.pop()
        size += len(client.get(url).getvalue())
        text = client.get(url, headers={"Accept-Encoding": ""}).getvalue().decode()
        named = re.findall(r'"(/static/[^"]+)"', text) + re.findall(r'hx-get="([^"]+)"[^>]*"load', text)
        waiting += set(named) - seen
        seen.update(named)
    return size / 1000


def run(stopwatch):
    client = operator_client()
    jobs = {server_id: measures(client, stopwatch.connection, server_id) for server_id in SIZE_HEADINGS}
    times = stopwatch.compare(jobs, SIZE_HEADINGS)

    verdicts = []
    for name in ("Persona page", "Personas page", "Rules page", "Held feedback"):
        share = times[name][LARGE] / times[STOCK][LARGE]
        verdicts.append(at_most(f"{name} against the stock admin list", share, 0.5))
    targets = {"Inbox": 2, "Members page": 2, "Last page of groups": 1}
    for name, target in targets.items():
        speed = times[BOT][LARGE] / times[name][LARGE]
        verdicts.append(at_least(f"{name}: faster than the bot's method", speed, target))
    for name, target in (("Persona page", 2), ("Preview page", 1.5), (SWITCH, 1.5), (CONFIRMATION, 1.5)):
        growth = times[name][LARGE] / times[name][SMALL]
        verdicts.append(at_most(f"{name}: 100,000 rows against 1,000", growth, target))
    verdicts.append(at_most("First load of the persona page", first_load(client), 100, " kB"))
    return verdicts
