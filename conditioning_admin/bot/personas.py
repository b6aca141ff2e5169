"""A server's personas, and the lineages of feedback that they read."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

from django.db.models import QuerySet

from conditioning_admin.bot import sql
from conditioning_admin.bot.models import ConditioningRow, Persona, Server
from conditioning_admin.bot.rows import chunks
from conditioning_admin.prompt.rows import grouped
from conditioning_admin.prompt.slots import PromptPersona
from conditioning_admin.prompt.text import trim

# Nearly every request asks this, and the ORM takes longer to compile it than the database to run it.
# A switch that is NULL, or has no row, is on.
_PERSONAS = """
    SELECT persona_id, persona_nickname, persona_lineage_id,
           coalesce(reward_conditioning_enabled, true), coalesce(punish_conditioning_enabled, true)
    FROM personas LEFT JOIN persona_configs USING (persona_id)
    WHERE server_id = %s
    ORDER BY is_alter, persona_id
"""
_LINEAGES_IN_A_RANGE = """
    SELECT DISTINCT persona_lineage_id FROM conditioning_history
    WHERE server_id = %s AND persona_lineage_id BETWEEN %s AND %s
"""
_RANGES_IN_A_QUERY = 200
_LOWEST, _HIGHEST = -(2**63), 2**63 - 1


@dataclass(frozen=True)
class Lineage:
    """A server's rows for one lineage, as one persona reads them. An orphaned lineage has no persona."""

    server: Server
    number: int
    persona: PromptPersona | None = None

    @classmethod
    def of(cls, server: Server, persona: PromptPersona) -> "Lineage":
        return cls(server, persona.lineage, persona)

    @property
    def where(self) -> str:
        """Its part of a URL."""
        return self.persona.where if self.persona else f"lineages/{self.number}"

    @property
    def rows(self) -> QuerySet[ConditioningRow]:
        return ConditioningRow.objects.filter(server_id=self.server.pk, persona_lineage_id=self.number)


def prompt_personas(server: Server, **conditions: Any) -> list[PromptPersona]:
    """The server's personas, the main one first. `conditions` narrow them, as in `filter`."""
    found = []
    for pk, name, lineage, reward_on, punish_on in sql.execute(_PERSONAS, [server.pk]):
        found.append(PromptPersona(pk, name, lineage, bool(reward_on), bool(punish_on)))
    if not conditions:
        return found
    if conditions.keys() == {"pk"} and isinstance(conditions["pk"], int):
        wanted = {conditions["pk"]}
    else:
        wanted = set(Persona.objects.filter(server_id=server.pk, **conditions).values_list("pk", flat=True))
    return [persona for persona in found if persona.id in wanted]


def names_by_lineage(server_pks: Collection[int]) -> dict[tuple[int, int], list[str]]:
    """The names of the personas that read each lineage, by the server's serial id and the lineage."""
    personas = Persona.objects.filter(server_id__in=server_pks).order_by("pk")
    return grouped(((one.server_id, one.persona_lineage_id), one.persona_nickname) for one in personas)


def match_name(candidates: list[PromptPersona], name: str) -> PromptPersona | None:
    """The persona with exactly that name, or else the first that has it in another letter case."""
    # Compared here, because SQLite lowers only ASCII.
    alike = [persona for persona in candidates if trim(persona.name).lower() == trim(name).lower()]
    exact = [persona for persona in alike if persona.name == name]
    return next(iter(exact or alike), None)


def orphaned_lineages(server: Server, personas: Iterable[PromptPersona]) -> list[Lineage]:
    """The lineages that have rows but no persona.

    It asks for the ranges between the personas' lineages, so that the index skips the personas' own rows.
    """
    taken = sorted({persona.lineage for persona in personas})
    gaps = []
    for below, above in pairwise([_LOWEST - 1, *taken, _HIGHEST + 1]):
        if above - below > 1:
            gaps.append((server.pk, below + 1, above - 1))
    orphans: list[Lineage] = []
    for some_gaps in chunks(gaps, _RANGES_IN_A_QUERY):
        statement = " UNION ALL ".join([_LINEAGES_IN_A_RANGE] * len(some_gaps))
        numbers = sql.execute(statement, list(chain.from_iterable(some_gaps)))
        orphans += [Lineage(server, number) for (number,) in sorted(numbers)]
    return orphans


def personas_by_server(discord_ids: Collection[str]) -> dict[str, list[tuple[int, str]]]:
    personas = Persona.objects.filter(server__server_disc_id__in=discord_ids).order_by("is_alter", "pk")
    found = personas.values_list("server__server_disc_id", "pk", "persona_nickname")
    return grouped((discord_id, (pk, name)) for discord_id, pk, name in found)
