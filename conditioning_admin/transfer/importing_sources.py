"""Where the count of each imported row comes from, so that a file cannot double one."""

from collections import Counter, defaultdict
from itertools import chain

from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils.translation import ngettext_lazy

from conditioning_admin.bot import refs
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.rows import chunks, read_bare_rows, rows_by_key, server_rows
from conditioning_admin.ledger import queries as ledger_queries
from conditioning_admin.ledger import side_tables
from conditioning_admin.ledger.moves import TABLE, Edit, Move, times_of
from conditioning_admin.ledger.queries import by_stored_key, key_of, moves_on, rewordings_among
from conditioning_admin.prompt.rows import Row, RowKey

_NOTES = {
    "present": ngettext_lazy(
        "%(count)s row exists already, and is skipped.",
        "%(count)s rows exist already, and are skipped.",
        "rows",
    ),
    "held": ngettext_lazy(
        "%(count)s row waits in Held, and is skipped.",
        "%(count)s rows wait in Held, and are skipped.",
        "rows",
    ),
    "reworded": ngettext_lazy(
        "%(count)s row has been reworded or merged here, so its count may be under another wording. "
        "Only what was pruned of it is imported.",
        "%(count)s rows have been reworded or merged here, so their counts may be under other wordings. "
        "Only what was pruned of them is imported.",
        "rows",
    ),
}


def _reworded_with_a_count(server: Server) -> set[str]:
    """The keys whose count may be under another wording. If none of those has any left, it cannot be."""
    moves = moves_on(server).filter(old_key__isnull=False)
    rewordings = rewordings_among(moves)
    keys = set(chain(*rewordings))
    with_a_count = {key for _change_id, key in ledger_queries.bins(server, keys)}
    with_a_count.update(side_tables.read(refs.ref_of(server), keys))
    for subject in set(moves.values_list("subject", flat=True)):
        rows = read_bare_rows(server_rows(server).filter(refs.actor_of(subject).rows))
        with_a_count.update(keys.intersection(key_of(row, subject) for row in rows))
    return ledger_queries.related(with_a_count, rewordings)


class Sources:
    def __init__(self, server: Server, rows: dict[RowKey, Row]) -> None:
        """Takes out of `rows` what is not to be imported, and lowers the counts that cannot be in full."""
        self._bins: dict[RowKey, tuple[tuple[int, int], ...]] = defaultdict(tuple)
        """Each bin's change and count."""
        self._cut_short: Counter[str] = Counter()
        reworded = _reworded_with_a_count(server)
        for keys in chunks(list(rows)):
            for key in rows_by_key(server, keys):
                del rows[key]
                self._cut_short["present"] += 1
            by_key = by_stored_key([rows[key] for key in keys if key in rows])
            for name in side_tables.read(refs.ref_of(server), by_key):
                del rows[by_key.pop(name).key]
                self._cut_short["held"] += 1
            for (change_id, name), times in ledger_queries.bins(server, by_key).items():
                self._bins[by_key[name].key] += ((change_id, times),)
            for name in reworded & by_key.keys():
                self._only_refill(rows, by_key[name])

    def _only_refill(self, rows: dict[RowKey, Row], row: Row) -> None:
        in_bins = sum(times for _change_id, times in self._bins[row.key])
        if in_bins < row.times:
            self._cut_short["reworded"] += 1
            rows[row.key] = row._replace(times=in_bins)
        if not in_bins:
            del rows[row.key]

    def moves_for(self, row: Row) -> list[Move]:
        """Draws on the bins, the newest first, and creates only the shortfall."""
        moves = []
        so_far = None
        for change_id, in_bin in sorted(self._bins.pop(row.key, ()), reverse=True):
            if times := min(in_bin, row.times - times_of(so_far)):
                total = times_of(so_far) + times
                given = Edit(so_far, row if total == row.times else row._replace(times=total))
                moves.append(Move(change_id, TABLE, times, given=given))
                so_far = given.after
        if times_of(so_far) < row.times:
            moves.append(Move.of(so_far, row))
        return moves

    @property
    def notes(self) -> list[str]:
        return [
            _NOTES[why] % {"rows": rows, "count": intcomma(rows)} for why, rows in self._cut_short.items()
        ]
