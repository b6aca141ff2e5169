"""A server's personas, and the lineages of feedback that they read."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from conditioning_admin.models.bot import ConditioningRow, Persona, Server
from conditioning_admin.prompt.slots import Learner
from conditioning_admin.prompt.text import trim


@dataclass(frozen=True)
class Lineage:
    """A server's rows for one lineage, as one persona reads them. An orphaned lineage has no learner."""

    server: Server
    number: int
    learner: Learner | None = None

    @classmethod
    def of(cls, server: Server, learner: Learner) -> "Lineage":
        return cls(server, learner.lineage, learner)

    @property
    def where(self) -> str:
        """Its part of a URL."""
        if self.learner:
            return f"personas/{self.learner.id}"
        return f"lineages/{self.number}"

    @property
    def rows(self) -> QuerySet[ConditioningRow]:
        return ConditioningRow.objects.filter(server_id=self.server.pk, persona_lineage_id=self.number)


def learners(server: Server, **conditions: Any) -> list[Learner]:
    """The server's personas, the main one first. `conditions` narrow them, as in `filter`."""
    personas = Persona.objects.filter(server_id=server.pk, **conditions).order_by("is_alter", "pk")
    found = []
    for pk, name, lineage, reward, punish in personas.values_list(
        "pk",
        "persona_nickname",
        "persona_lineage_id",
        "config__reward_conditioning_enabled",
        "config__punish_conditioning_enabled",
    ):
        # A switch that is NULL, or has no row, is on.
        found.append(Learner(pk, name, lineage, reward_on=reward is not False, punish_on=punish is not False))
    return found


def match_name(candidates: list[Learner], name: str) -> Learner | None:
    """The persona with exactly that name, or else the first that has it in another letter case."""
    for learner in candidates:
        if learner.name == name:
            return learner
    # Compared here, because SQLite lowers only ASCII.
    wanted = trim(name).lower()
    for learner in candidates:
        if trim(learner.name).lower() == wanted:
            return learner
    return None
