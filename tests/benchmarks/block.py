"""The block at each size, beside the bot's method."""

from functools import partial

from conditioning_admin.bot.personas import Lineage, prompt_personas
from tests.benchmarks.baselines import BOT, bots_method
from tests.benchmarks.dashboard import lineage_of
from tests.benchmarks.report import LARGE, SIZE_HEADINGS, SMALL, at_least
from tests.support.bot import current_block

BLOCK = "The block, with names"


def measures(connection, server_id):
    lineage = lineage_of(server_id)

    def block():
        # The persona's name and switches are part of the block, so reading them counts.
        [persona] = prompt_personas(lineage.server, pk=lineage.persona.id)
        return current_block(Lineage.of(lineage.server, persona)).text

    return {BOT: partial(bots_method, connection, server_id), BLOCK: block}


def run(stopwatch):
    jobs = {server_id: measures(stopwatch.connection, server_id) for server_id in SIZE_HEADINGS}
    times = stopwatch.compare(jobs, SIZE_HEADINGS)
    verdicts = []
    for server_id, target in ((LARGE, 100), (SMALL, 2)):
        what = f"The block at {SIZE_HEADINGS[server_id]}: faster than the bot's method"
        verdicts.append(at_least(what, times[BOT][server_id] / times[BLOCK][server_id], target))
    return verdicts
