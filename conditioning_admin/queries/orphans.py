"""Feedback whose persona was removed."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from django.db.models import Q

from conditioning_admin.models.bot import ConditioningRow, Server
from conditioning_admin.prompt.slots import Learner
from conditioning_admin.queries.rows import chunks

_LOWEST, _HIGHEST = -(2**63), 2**63 - 1
_RANGES_IN_A_QUERY = 200


@dataclass(frozen=True)
class Orphan:
    number: int

    @property
    def where(self) -> str:
        """Its page's part of a URL."""
        return f"lineages/{self.number}"


def orphaned_lineages(server: Server, personas: Iterable[Learner]) -> list[Orphan]:
    """Asks for the numbers between the personas' lineages, so that the index skips the personas' own rows."""
    taken = sorted({persona.lineage for persona in personas})
    gaps = []
    for below, above in pairwise([_LOWEST - 1, *taken, _HIGHEST + 1]):
        if above - below > 1:
            gaps.append(Q(server_id=server.pk, persona_lineage_id__range=(below + 1, above - 1)))
    orphans: list[Orphan] = []
    for some_gaps in chunks(gaps, _RANGES_IN_A_QUERY):
        rows = ConditioningRow.objects.filter(Q(*some_gaps, _connector=Q.OR))
        orphans += map(Orphan, sorted(rows.values_list("persona_lineage_id", flat=True).distinct()))
    return orphans
