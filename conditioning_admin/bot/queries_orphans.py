"""Feedback whose persona was removed."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, pairwise

from conditioning_admin.bot import sql
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.rows import chunks
from conditioning_admin.prompt.slots import Learner

_LOWEST, _HIGHEST = -(2**63), 2**63 - 1
_RANGES_IN_A_QUERY = 200
_LINEAGES_IN_A_RANGE = """
    SELECT DISTINCT persona_lineage_id FROM conditioning_history
    WHERE server_id = %s AND persona_lineage_id BETWEEN %s AND %s
"""


@dataclass(frozen=True)
class Orphan:
    number: int

    @property
    def where(self) -> str:
        """Its page's part of a URL."""
        return f"lineages/{self.number}"


def orphaned_lineages(server: Server, personas: Iterable[Learner]) -> list[Orphan]:
    """The lineages that have rows but no persona.

    It asks for the ranges between the personas' lineages, so that the index skips the personas' own rows.
    """
    taken = sorted({persona.lineage for persona in personas})
    gaps = []
    for below, above in pairwise([_LOWEST - 1, *taken, _HIGHEST + 1]):
        if above - below > 1:
            gaps.append((server.pk, below + 1, above - 1))
    orphans: list[Orphan] = []
    for some_gaps in chunks(gaps, _RANGES_IN_A_QUERY):
        statement = " UNION ALL ".join([_LINEAGES_IN_A_RANGE] * len(some_gaps))
        parameters = list(chain.from_iterable(some_gaps))
        for (number,) in sorted(sql.fetch(statement, parameters)):
            orphans.append(Orphan(number))
    return orphans
