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
        return f"personas/{self.learner.id}" if self.learner else f"lineages/{self.number}"

    @property
    def rows(self) -> QuerySet[ConditioningRow]:
        return ConditioningRow.objects.filter(server_id=self.server.pk, persona_lineage_id=self.number)


def learners(server: Server, **conditions: Any) -> list[Learner]:
    """The server's personas, the main one first."""
    found = Persona.objects.filter(server_id=server.pk, **conditions).order_by("is_alter", "pk")
    return [
        Learner(pk, name, lineage, reward is not False, punish is not False)
        for pk, name, lineage, reward, punish in found.values_list(
            "pk",
            "persona_nickname",
            "persona_lineage_id",
            "config__reward_conditioning_enabled",
            "config__punish_conditioning_enabled",
        )
    ]


def match_name(candidates: list[Learner], name: str) -> Learner | None:
    """Compared in Python, because SQLite lowers only ASCII."""
    wanted = trim(name).lower()
    matches = [learner for learner in candidates if trim(learner.name).lower() == wanted]
    return min(matches, key=lambda learner: learner.name != name, default=None)
