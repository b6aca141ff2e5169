"""What makes a group stand out in a list: it is new, flagged, or a manager's work."""

from collections.abc import Iterable, Sequence

from django.utils.translation import gettext_lazy

from conditioning_admin.bot.models import Server
from conditioning_admin.bot.sql import on_bots_clock
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.queries import arrivals, moves_on, search, still_open
from conditioning_admin.pages.cards import Flag, Marks
from conditioning_admin.pages.live import asks_for_news
from conditioning_admin.permissions.access import Request
from conditioning_admin.permissions.queries import last_visit
from conditioning_admin.prompt.pinning import group_time, real_time
from conditioning_admin.prompt.rows import Group, GroupKey, rows_of
from conditioning_admin.review.findings import Concern
from conditioning_admin.review.queries import Review, flagged_groups

_FLAGS = {
    Concern.RAID: gettext_lazy("Raid"),
    Concern.KEYWORD: gettext_lazy("Keyword"),
    Concern.TRICK: gettext_lazy("Suspicious"),
    # Translators: One member fills most of the slots.
    Concern.HOGGING: gettext_lazy("One voice"),
    Concern.BURST: gettext_lazy("Burst"),
    Concern.RETURNED: gettext_lazy("Back again"),
    Concern.REPOSTED: gettext_lazy("Posted again"),
    Concern.LOOP: gettext_lazy("Loop"),
}


def marks_for(request: Request, server: Server, groups: Sequence[Group], review: Review) -> Marks:
    """What makes any of these groups stand out for this reader: new, flagged, or touched by a manager."""
    server_id = server.server_disc_id
    # A page that asks for news by itself does not count as a visit.
    since = last_visit(request.user, server_id, is_looking=not asks_for_news(request))
    # Most servers have no such change, and this is a much cheaper question than which groups have one.
    changes = Change.objects.filter(server_disc_id=server_id, kind__in=[Kind.REWORD, Kind.COPY])
    kinds = set(changes.order_by().values_list("kind", flat=True).distinct())
    reworded_by = rewordings(server, groups) if Kind.REWORD in kinds else {}
    copied_by = _copies(server, groups) if Kind.COPY in kinds else {}
    flagged = {
        key: Flag(concern, str(_FLAGS[concern])) for key, concern in flagged_groups(review, groups).items()
    }
    return Marks(on_bots_clock(since), flagged, reworded_by, copied_by)


def rewordings(server: Server, groups: Iterable[Group]) -> dict[GroupKey, Change]:
    """For those of the groups that a manager has reworded, the newest change that did."""
    moves = search(server).filter(batch__change__kind=Kind.REWORD, is_counted=True)
    if not moves.exists():
        return {}
    written = arrivals(still_open(moves), rows_of(groups))
    return _changes({row.group_key: change_id for row, _as_written, change_id in written})


def _copies(server: Server, groups: Iterable[Group]) -> dict[GroupKey, Change]:
    """The change that copied each group, unless it has been repeated since."""
    listed = {group.key: group for group in groups}
    moves = still_open(moves_on(server).filter(batch__change__kind=Kind.COPY))
    change_ids = {}
    for row, as_written, change_id in arrivals(moves, [group.first for group in listed.values()]):
        if real_time(as_written.updated_at) == group_time(listed[row.group_key]):
            change_ids[row.group_key] = change_id
    return _changes(change_ids)


def _changes(change_ids: dict[GroupKey, int]) -> dict[GroupKey, Change]:
    changes = Change.objects.in_bulk(set(change_ids.values()))
    return {key: changes[change_id] for key, change_id in change_ids.items()}
