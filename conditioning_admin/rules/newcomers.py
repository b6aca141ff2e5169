"""Who is new to a server. Lessons, the `newcomer` rule and the finding for a raid all go by this."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.db.models import Q

from conditioning_admin.bot import refs, sql
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.rows import Rows, among, server_rows
from conditioning_admin.prompt.pinning import real_time
from conditioning_admin.prompt.rows import Row
from conditioning_admin.rules.queries import trusted_of

NEW_FOR = timedelta(days=3)


def new_since() -> datetime:
    return sql.bot_now() - NEW_FOR


def older_rows(server: Server) -> Rows:
    """A member who has one of these is established."""
    return server_rows(server).filter(Q(created_at__lte=new_since()) | Q(updated_at__lte=new_since()))


def newcomers_behind(server: Server, rows: Collection[Row]) -> set[int]:
    """The serial ids of those members who are neither established nor trusted."""
    since = new_since()
    newcomers = {row.user_id for row in rows if row.user_id is not None}
    for row in rows:
        given_at = real_time(row.updated_at)
        if (row.created_at or since) <= since or (given_at and given_at <= since):
            newcomers.discard(row.user_id)
    newcomers -= set(
        among(older_rows(server).values_list("user_id", flat=True).distinct(), newcomers, "user")
    )
    if newcomers:
        trusted = refs.present_actors(trusted_of(server).values_list("actor_ref", flat=True))
        newcomers -= {actor.user_id for actor in trusted.values()}
    return newcomers
