"""What history stores for each gesture, and its pages beside the stock admin list."""

import random
import time
from datetime import timedelta

from django.db import connection as our_database
from django.db.models import F
from django.utils import timezone

from conditioning_admin.history import recording
from conditioning_admin.history.models import History, Version
from tests.benchmarks.baselines import STOCK, STOCK_LIST
from tests.benchmarks.dashboard import getting, lineage_of, operator_client, persona_url, server_url
from tests.benchmarks.report import LARGE, MEDIUM, SIZE_HEADINGS, at_most, table
from tests.support.bot import UPSERT

NEW_REASONS_PER_ROUND = 60
REPEATS_PER_ROUND = 6
CROWD = 1000


def stored_bytes():
    """Our SQLite file's pages that are in use, so indexes count."""
    with our_database.cursor() as cursor:
        pages, free, size = (
            cursor.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
    return (pages - free) * size


def give(connection, server_id, reason, user_id):
    connection.execute(UPSERT, [server_id, 4, "reward", "hug", reason, reason, user_id])


def cost_of(connection, server_id, gestures):
    """A row of the table. Each gesture gets a version of its own, which is the most that it can cost."""
    lineage = lineage_of(server_id)
    recording.start_history(lineage.server)
    recording.record(lineage.server, {lineage.number})
    before, start = stored_bytes(), time.process_time()
    for reason, user_id in gestures:
        give(connection, server_id, reason, user_id)
        recording.record(lineage.server, {lineage.number})
    milliseconds = 1000 * (time.process_time() - start) / len(gestures)
    return [f"{len(gestures):,}", f"{(stored_bytes() - before) / len(gestures):,.0f}", f"{milliseconds:.1f}"]


def spread_over_days(server_id, days):
    """So that the timeline has separate entries to show, and not one burst."""
    history = History.objects.get(server_disc_id=lineage_of(server_id).server.server_disc_id)
    ids = list(history.versions.order_by("-pk").values_list("pk", flat=True))
    for number, pk in enumerate(ids):
        Version.objects.filter(pk=pk).update(at=F("at") - timedelta(days=days) * number / len(ids))
    History.objects.filter(pk=history.pk).update(started_at=timezone.now() - timedelta(days=days))
    return ids[len(ids) // 2]


def run(stopwatch):
    connection, chance = stopwatch.connection, random.Random(1)
    users = [pk for (pk,) in connection.execute("SELECT user_id FROM users LIMIT %s", [CROWD])]
    count = NEW_REASONS_PER_ROUND * stopwatch.rounds
    new = [(f"a new reason of an ordinary length, number {n}", chance.choice(users)) for n in range(count)]
    repeats = []
    for _ in range(REPEATS_PER_ROUND * stopwatch.rounds):
        repeats.append(("everyone gives this reason", chance.choice(users)))
    with connection.transaction():
        for user_id in users:
            give(connection, MEDIUM, "everyone gives this reason", user_id)
    table(
        ["Kind of gesture", "Gestures", "Bytes each", "Milliseconds of our CPU each"],
        [
            ["A new reason", *cost_of(connection, LARGE, new)],
            [f"A repeat in a group of {len(users):,}", *cost_of(connection, MEDIUM, repeats)],
        ],
    )

    middle = spread_over_days(LARGE, 28)
    client = operator_client()
    jobs = {
        STOCK: getting(client, STOCK_LIST.format(LARGE)),
        "History page": getting(client, f"{server_url(LARGE)}history/"),
        "Charts": getting(client, f"{server_url(LARGE)}charts/"),
        "A page from the middle": getting(client, f"{server_url(LARGE)}history/?from={middle}"),
        "A past prompt and its diff": getting(client, f"{persona_url(LARGE)}history/?version={middle}"),
    }
    times = stopwatch.compare({LARGE: jobs}, {LARGE: SIZE_HEADINGS[LARGE]})
    ratio = times["History page"][LARGE] / times[STOCK][LARGE]
    return [at_most(f"History page of {count:,} versions against the stock admin list", ratio, 0.5)]
