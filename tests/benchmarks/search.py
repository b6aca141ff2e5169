"""The persona page's search at 100,000 rows, in ASCII and in text that all needs folding."""

from functools import partial
from urllib.parse import urlencode

from tests.benchmarks.baselines import BOT, bots_method
from tests.benchmarks.dashboard import getting, operator_client, persona_url
from tests.benchmarks.report import LARGE, at_least

TRANSLATED = 6
HEADINGS = {LARGE: "English", TRANSLATED: "Vietnamese and Japanese, with foods"}

_TRANSLATE = f"""
    DELETE FROM conditioning_history WHERE server_id = {TRANSLATED};
    INSERT INTO conditioning_history (server_id, persona_lineage_id, conditioning_type, action_key,
                                      action_text, reason_text, reason_normalized, user_id, updated_at)
    SELECT {TRANSLATED}, 4, conditioning_type, action_key,
           CASE WHEN action_key = 'feed' THEN (ARRAY['bánh mì', 'ケーキ', 'tea'])[1 + user_id % 3] END,
           reason, reason, user_id, updated_at
    FROM conditioning_history,
         replace(replace(reason_normalized, 'answered question', '丁寧に質問に答えた'),
                 'kept running joke', 'giải thích câu đùa') AS reason
    WHERE server_id = {LARGE};
    ANALYZE conditioning_history
"""
# Four rows in ten have the common word.
_SEARCHES = {
    LARGE: {"common word": "joke", "one group": "question 4321 a", "no match": "zebra"},
    TRANSLATED: {"common word": "giai thich", "one group": "答えた ４３２１ a", "no match": "ﾕｰｻﾞｰ"},
}


def measures(client, connection, server_id):
    jobs = {BOT: partial(bots_method, connection, server_id)}
    for name, text in _SEARCHES[server_id].items():
        jobs[f"Search, {name}"] = getting(client, f"{persona_url(server_id)}?{urlencode({'q': text})}")
    return jobs


def run(stopwatch):
    stopwatch.connection.execute(_TRANSLATE)
    client = operator_client()
    jobs = {server_id: measures(client, stopwatch.connection, server_id) for server_id in HEADINGS}
    times = stopwatch.compare(jobs, HEADINGS)
    bots_times = times.pop(BOT)
    verdicts = []
    for server_id, heading in HEADINGS.items():
        slowest = max(by_server[server_id] for by_server in times.values())
        what = f"The slowest search ({heading}): faster than the bot's method"
        verdicts.append(at_least(what, bots_times[server_id] / slowest, 2))
    return verdicts
