"""A server's feedback over all of its personas, newest first, one member's row at a time."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from django.conf import settings
from django.core.paginator import Paginator
from django.db import connections

from conditioning_admin.bot.models_bot import ConditioningRow, Server
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.rows import NEWEST_FIRST, chunks, read_rows, server_rows
from conditioning_admin.bot.search import matching_search
from conditioning_admin.bot.slots import Rows
from conditioning_admin.discord.names import Directory
from conditioning_admin.feedback.queries import given_by_name
from conditioning_admin.prompt.pinning import PINNED_FROM, real_time
from conditioning_admin.prompt.rows import Row
from conditioning_admin.prompt.slots import Learner

_LAST_OF_ALL = datetime(1, 1, 2, tzinfo=UTC)
# SQLite allows 500 terms in a compound query.
_PARTS_IN_A_QUERY = 400


@dataclass(frozen=True)
class FeedPage:
    rows: list[Row]
    number: int
    has_next: bool


def first_page(server: Server, lineages: Iterable[int], size: int) -> FeedPage:
    """The newest rows that have a reason. It reads only the top of each lineage's index."""
    numbers = set(lineages)
    rows = server_rows(server).exclude(reason_text="")
    parts = [_pinned(rows.filter(persona_lineage_id__in=numbers))]
    newest = _newest_unpinned(rows)
    for number in numbers:
        parts.append(newest.filter(persona_lineage_id=number)[: size + 1])
    return _page(parts, 1, size)


def matching_rows(directory: Directory, personas: list[Learner], search: str) -> Rows:
    """Rows with that text or from that member. With no search, those that `first_page` begins."""
    rows = server_rows(directory.server)
    if not search:
        lineages = [persona.lineage for persona in personas]
        return rows.filter(persona_lineage_id__in=lineages).exclude(reason_text="")
    return rows.filter(matching_search(rows, search) | given_by_name(directory, personas, search))


def page_of(rows: Rows, number: int, size: int) -> FeedPage:
    """Any page of any rows. The database sorts them all."""
    length = number * size + 1
    undated = rows.filter(updated_at=None).order_by("-pk")
    return _page([_pinned(rows), _newest_unpinned(rows)[:length], undated[:length]], number, size)


def _pinned(rows: Rows) -> Rows:
    """Pinned rows are dated ahead of all others, so they are read apart and sorted by their real time."""
    return rows.filter(updated_at__gte=PINNED_FROM)


def _newest_unpinned(rows: Rows) -> Rows:
    return rows.filter(updated_at__lt=PINNED_FROM).order_by(*NEWEST_FIRST)


def _page(parts: list[Rows], number: int, size: int) -> FeedPage:
    """One page of the rows of all `parts` together, newest first by their real times."""
    if not connections[settings.BOT_ALIAS].features.supports_slicing_ordering_in_compound:
        parts = [ConditioningRow.objects.filter(pk__in=part.values("pk")) for part in parts]
    queries = [part.values_list("updated_at", "pk") for part in parts]
    found = []
    for first, *rest in chunks(queries, _PARTS_IN_A_QUERY):
        for time, pk in first.union(*rest, all=True):
            found.append((real_time(time) or _LAST_OF_ALL, pk))
    found.sort(reverse=True)

    page = Paginator(found, size).get_page(number)
    ids = [pk for _time, pk in page]
    rows = read_rows(ConditioningRow.objects.filter(pk__in=ids))
    rows.sort(key=lambda row: ids.index(row.id or 0))
    return FeedPage(rows, page.number, page.has_next())


def newest_arrival(lineage: Lineage) -> datetime | None:
    """When the lineage last got feedback, with a reason or without."""
    rows = lineage.rows.filter(updated_at__lt=PINNED_FROM).order_by("-updated_at")
    return rows.values_list("updated_at", flat=True).first()
