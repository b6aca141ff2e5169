"""The block and the pages at each size, beside the two baselines."""

import itertools
import re
import statistics
import time
from collections import defaultdict

from django.conf import settings
from django.contrib.auth.models import User
from django.test import Client

from conditioning_admin.models.bot import Server
from conditioning_admin.queries.filters import GroupFilter
from conditioning_admin.queries.groups import PAGE_SIZE
from conditioning_admin.queries.personas import Lineage, learners
from conditioning_admin.queries.slots import current_block, slots_of
from tests.benchmarks import baselines
from tests.benchmarks.report import SIZES, at_least, at_most, discord_id, table

BOT, STOCK, BLOCK = "The bot's method", "Stock admin list", "The block, with names"

_CROWD = """
    INSERT INTO conditioning_history (server_id, persona_lineage_id, conditioning_type, action_key,
                                      reason_text, reason_normalized, user_id)
    SELECT 4, 4, 'reward', 'hug', 'Everyone agrees', 'everyone agrees', n FROM generate_series(1, 10000) n
"""
_BLANKS = """
    DELETE FROM conditioning_history WHERE server_id = 5 AND reason_text = '';
    INSERT INTO conditioning_history (server_id, persona_lineage_id, conditioning_type, action_key,
                                      reason_text, reason_normalized, user_id, updated_at)
    SELECT 5, 4, 'reward', (ARRAY['headpat', 'hug', 'kiss', 'tickle', 'feed'])[1 + n % 5], '', '', 1 + n / 5,
           timestamp '2026-12-02' + n * interval '1 second'
    FROM generate_series(0, 49999) n
"""


def operator_client():
    settings.ROOT_URLCONF = baselines.__name__
    account, _ = User.objects.get_or_create(username="benchmark", is_superuser=True, is_staff=True)
    client = Client(SERVER_NAME="localhost", headers={"Accept-Encoding": "gzip"})
    client.force_login(account, backend="django.contrib.auth.backends.ModelBackend")
    return client


def measures(client, connection, server_id):
    server = Server.objects.get(pk=server_id)
    lineage = Lineage.of(server, learners(server)[0])
    slots = slots_of(lineage)
    home = f"/servers/{discord_id(server_id)}/"
    persona = f"{home}{lineage.where}/"
    last_page = -(-GroupFilter().count(lineage, slots) // PAGE_SIZE)
    states = itertools.cycle(["off", "on"])

    def get(url):
        return lambda: check(client.get(url))

    def switch():
        fields = {"kind": "punish", "enabled": next(states), "next": persona}
        check(client.post(f"{persona}switches/", fields, follow=True, headers={"HX-Request": "true"}))

    return {
        BOT: lambda: baselines.bots_method(connection, server_id),
        STOCK: get(baselines.STOCK_LIST.format(server_id)),
        BLOCK: lambda: current_block(Lineage.of(server, learners(server, pk=lineage.learner.id)[0])).text,
        "Preview page": get(f"{persona}preview/"),
        "One-group review": lambda: check(
            client.post(f"{persona}prune/", {"only": slots.groups[0].first.id})
        ),
        "Persona page": get(persona),
        "Its totals, loaded afterwards": get(f"{persona}totals/"),
        "Server page": get(home),
        "Members page": get(f"{home}members/"),
        "Search, common word": get(f"{persona}?q=joke"),
        "Search, no match": get(f"{persona}?q=zebra"),
        "Review page": get(f"{home}review/"),
        "Last page of groups": get(f"{persona}?page={last_page}"),
        "A switch, with the page that follows": switch,
    }


def check(response):
    assert response.status_code == 200, (response.status_code, response.request["PATH_INFO"])


def milliseconds(by_server, rounds):
    """Medians. All measures and sizes take turns, so that a slow moment of the machine falls on all alike."""
    times = defaultdict(lambda: defaultdict(list))
    for _ in range(rounds):
        for server_id, jobs in by_server.items():
            for name, job in jobs.items():
                job()  # Untimed, so that no measure pays for the caches that another has emptied.
                start = time.perf_counter()
                job()
                times[name][server_id].append(1000 * (time.perf_counter() - start))
    return {name: [statistics.median(taken) for taken in by_size.values()] for name, by_size in times.items()}


def first_load(client):
    """Compressed bytes of the persona page, the files that it names, and the fragments that it then loads."""
    url = f"/servers/{discord_id(3)}/personas/3/"
    seen, waiting, size = {url}, [url], 0
    while waiting:
        url = waiting.pop()
        size += len(client.get(url).getvalue())
        text = client.get(url, headers={"Accept-Encoding": ""}).getvalue().decode()
        named = re.findall(r'"(/static/[^"]+)"', text) + re.findall(r'hx-get="([^"]+)"[^>]*"load', text)
        waiting += set(named) - seen
        seen.update(named)
    return size / 1000


def run(cluster, rounds):
    client = operator_client()
    with cluster.connect() as connection:
        times = milliseconds({n: measures(client, connection, n) for n in SIZES}, rounds)
        for statement in (_CROWD, _BLANKS, "VACUUM ANALYZE conditioning_history"):
            connection.execute(statement)
        awkward = {n: measures(client, connection, n) for n in (4, 5)}
        kept = (BOT, BLOCK, "Preview page", "Persona page", "One-group review", "Members page", "Review page")
        awkward = milliseconds({n: {name: jobs[name] for name in kept} for n, jobs in awkward.items()}, 5)
    for heading, found in (
        ([f"{size:,} rows" for size in SIZES.values()], times),
        (["A group with 10,000 actors", "Newest 50,000 rows blank"], awkward),
    ):
        table(["Milliseconds", *heading], [[name, *(f"{t:.1f}" for t in row)] for name, row in found.items()])

    def growth(name, target):
        return at_most(f"{name}: 100,000 rows against 1,000", times[name][2] / times[name][0], target)

    def speed(name, target):
        return at_least(f"{name}: faster than the bot's method", times[BOT][2] / times[name][2], target)

    against_stock = max(ours / stock for ours, stock in zip(times["Persona page"], times[STOCK], strict=True))
    return [
        speed(BLOCK, 30),
        *(
            growth(name, 1.5)
            for name in (BLOCK, "Preview page", "A switch, with the page that follows", "One-group review")
        ),
        at_most("Persona page against the stock admin list, at its worst size", against_stock, 1),
        growth("Persona page", 2),
        *(
            speed(name, 2)
            for name in ("Server page", "Members page", "Search, common word", "Search, no match")
        ),
        *(speed(name, 1) for name in ("Review page", "Last page of groups")),
        at_most("First load of the persona page", first_load(client), 100, " kB"),
    ]
