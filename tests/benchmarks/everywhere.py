"""The operator's search of all the rows."""

from urllib.parse import urlencode

from tests.benchmarks.baselines import STOCK, STOCK_LIST
from tests.benchmarks.dashboard import getting, operator_client
from tests.benchmarks.report import LARGE, at_most

_SEARCHES = {
    "common word": {"q": "joke"},
    "one reason": {"q": "question 4321 a"},
    "no match": {"q": "zebra"},
    "no match, in Japanese": {"q": "ロビン"},
    "a member": {"member": "u4321"},
}


def run(stopwatch):
    client = operator_client()
    searches = {
        f"Search, {name}": getting(client, f"/search/?{urlencode(query)}")
        for name, query in _SEARCHES.items()
    }
    jobs = {
        STOCK: getting(client, STOCK_LIST.format(LARGE)),
        f"{STOCK} of all the rows": getting(client, STOCK_LIST.partition("?")[0]),
        **searches,
    }
    times = stopwatch.compare({LARGE: jobs}, {LARGE: "All servers"})
    slowest = max(times[name][LARGE] for name in searches)
    return [at_most("The slowest search against the stock admin list", slowest / times[STOCK][LARGE], 5)]
