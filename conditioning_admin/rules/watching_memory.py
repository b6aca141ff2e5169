"""How far each probe has read, and which rows it has dealt with. Both outlast the process."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db.models import Min
from django.utils import timezone

from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.rows import chunks
from conditioning_admin.ledger.models import Marker
from conditioning_admin.prompt.rows import UNDATED, Row
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.models_watching import SeenRow
from conditioning_admin.rules.probes import CLOCK_CHANGE, Sighting

# A process that takes over reads this much again, and finds that it has been dealt with.
STORE_WATERMARK_EVERY = timedelta(minutes=30)


class Progress:
    """A `Marker` that moves often and is stored seldom. Other processes see only what was stored."""

    def __init__(self, name: str, store_every: timedelta) -> None:
        self.name = name
        self._store_every = store_every
        # By the stored time that it follows, so it is void once a restore or another process changes that.
        self._ahead: dict[datetime | None, datetime] = {}

    def stored(self) -> datetime | None:
        return Marker.objects.filter(name=self.name).values_list("at", flat=True).first()

    def reached(self) -> datetime | None:
        stored = self.stored()
        return self._ahead.get(stored, stored)

    def move_to(self, now: datetime) -> None:
        stored = self.stored()
        if stored is not None and stored <= now < stored + self._store_every:
            self._ahead = {stored: now}
        else:
            self.store(now)

    def store(self, now: datetime) -> None:
        Marker.objects.update_or_create(name=self.name, defaults={"at": now})
        self._ahead = {}


class Watermark(Progress):
    """The time up to which one kind of probe has read."""

    def __init__(self, name: str, overlap: timedelta) -> None:
        super().__init__(name, STORE_WATERMARK_EVERY)
        # A row is dated when its transaction begins, so it can appear after later ones.
        self._overlap = overlap
        self.moved_at: datetime | None = None
        """When this process last finished such a probe."""

    def start(self, now: datetime) -> datetime:
        """Where the next probe begins. The very first goes back to the oldest rule."""
        reached = self.reached()
        if reached is None:
            reached = Rule.objects.filter(is_on=True).aggregate(oldest=Min("since"))["oldest"] or now
        return min(reached, now) - self._overlap

    def move_to(self, now: datetime) -> None:
        super().move_to(now)
        self.moved_at = timezone.now()

    def clear(self) -> None:
        if self.stored():
            Marker.objects.filter(name=self.name).delete()


EACH_SECOND = Watermark("probed", timedelta(seconds=10))
EACH_MINUTE = Watermark("probed again", timedelta(minutes=5))
OTHER_SERVERS = Watermark("probed the others", timedelta(seconds=10))


def digest_of(server: Server, row: Row) -> str:
    return Sighting(server.server_disc_id, row.id, row.lineage, row.times, row.updated_at or UNDATED).digest


def unseen(digests: Iterable[str]) -> set[str]:
    found = set(digests)
    for chunk in chunks(list(found)):
        found.difference_update(SeenRow.objects.filter(pk__in=chunk).values_list("pk", flat=True))
    return found


def mark_seen(digests: Iterable[str]) -> set[str]:
    """Returns those that nobody had marked yet. Call it in a transaction."""
    new, now = unseen(digests), timezone.now()
    SeenRow.objects.bulk_create([SeenRow(digest, now) for digest in new], batch_size=2000)
    return new


def forget_rows_before(start: datetime) -> None:
    """A probe's window reaches past both of its ends, for the hour that repeats, so these are kept longer."""
    SeenRow.objects.filter(at__lt=start - 2 * CLOCK_CHANGE).delete()
