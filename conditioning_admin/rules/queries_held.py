"""Which held feedback a list, a count, a decision or the API is about."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from django.db.models import Count, QuerySet

from conditioning_admin.bot import refs
from conditioning_admin.bot.filters import Actor
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.rows import chunks
from conditioning_admin.bot.search import text_matcher
from conditioning_admin.ledger.models_held import HeldRow


@dataclass(frozen=True)
class HeldFilter:
    search: str = ""
    kind: str = ""
    actor: Actor | None = None
    lineage: int | None = None
    rule_id: int | None = None
    rule_kind: str = ""

    @property
    def narrows(self) -> bool:
        return self != HeldFilter()


def held_count(server_disc_id: str) -> int:
    """As many rows as the Held page lists. With none held, it needs only our own database."""
    rows = HeldRow.objects.filter(server_disc_id=server_disc_id)
    counts = list(rows.values_list("server_ref", "subject").annotate(rows=Count("pk")).order_by())
    referred_to = set()
    for server_ref, subject, _count in counts:
        referred_to.update([server_ref, subject])
    present = refs.present(referred_to)
    total = 0
    for server_ref, subject, count in counts:
        if server_ref in present and subject in present:
            total += count
    return total


class HeldFeedback:
    """One server's held rows, without those of any actor whom the bot has deleted."""

    def __init__(self, server: Server) -> None:
        self._server_ref = refs.ref_of(server)
        own_rows = HeldRow.objects.filter(server_ref=self._server_ref)
        counts = dict(own_rows.values_list("subject").annotate(rows=Count("pk")).order_by())
        present = refs.present(counts)
        self._subjects = {refs.actor_of(subject): subject for subject in present}
        # The Discord id leads the index that is in the list's order.
        self._rows = own_rows.filter(server_disc_id=server.server_disc_id)
        deleted = counts.keys() - present
        self._rows = self._rows.exclude(subject__in=deleted)
        self.by_actor: Counter[Actor] = Counter()
        """How many rows each actor has."""
        for actor, subject in self._subjects.items():
            self.by_actor[actor] = counts[subject]

    def matching_ids(self, held_filter: HeldFilter) -> list[int] | QuerySet[HeldRow, int]:
        """The matching rows' ids, the most recently held first. A paginator can take either type."""
        rows = self._narrowed(held_filter).order_by("-held_at", "-pk")
        if not held_filter.search:
            return rows.values_list("pk", flat=True)
        # Neither engine can fold text as the search does, so it is compared here.
        matches = text_matcher(held_filter.search)
        ids = []
        for pk, reason, food in rows.values_list("pk", "reason", "food"):
            if matches(reason) or (food and matches(food)):
                ids.append(pk)
        return ids

    def matching(self, held_filter: HeldFilter) -> list[HeldRow]:
        """Every row that matches, in no order."""
        if held_filter.search:
            return self.load(list(self.matching_ids(held_filter)))
        return list(self._narrowed(held_filter))

    def counts_by_rule(self) -> dict[int | None, int]:
        return dict(self._rows.values_list("rule_id").annotate(rows=Count("pk")).order_by())

    def load(self, ids: Collection[int]) -> list[HeldRow]:
        """The rows, in the order of `ids`. An id that is not one of this server's rows is left out."""
        present = set(self._subjects.values())
        found = {}
        for some_ids in chunks(ids):
            # The server is checked here, or SQLite would scan its rows rather than look the ids up.
            for held in HeldRow.objects.filter(pk__in=some_ids):
                if held.server_ref == self._server_ref and held.subject in present:
                    found[held.pk] = held
        return _in_order(found, ids)

    def _narrowed(self, held_filter: HeldFilter) -> QuerySet[HeldRow]:
        rows = self._rows
        if held_filter.kind:
            rows = rows.filter(kind=held_filter.kind)
        if held_filter.actor:
            rows = rows.filter(subject=self._subjects.get(held_filter.actor, ""))
        if held_filter.lineage is not None:
            rows = rows.filter(lineage=held_filter.lineage)
        if held_filter.rule_id is not None:
            rows = rows.filter(rule_id=held_filter.rule_id)
        if held_filter.rule_kind:
            rows = rows.filter(rule_kind=held_filter.rule_kind)
        return rows


def _in_order(rows: dict[int, HeldRow], ids: Iterable[int]) -> list[HeldRow]:
    unique_ids = dict.fromkeys(ids)
    return [rows[pk] for pk in unique_ids if pk in rows]
