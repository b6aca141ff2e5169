"""The name that is stored for a member, and the settings that say whether a server may use it."""

from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import F, OuterRef, Subquery
from django.db.models.functions import Coalesce

from conditioning_admin.bot import sql
from conditioning_admin.bot.models_bot import BotUser, Server
from conditioning_admin.playground.models import SentName

_SHARED_NAME = "(SELECT user_nickname FROM user_personalization_configs WHERE user_id = {user})"
_SENT_NAME = "(SELECT name FROM conditioning_admin_sentname WHERE server_id = {server} AND user_id = {user})"

# One result for each blacklisted member, and one with no member if the server has turned nicknames off.
_PRIVACY = """
    SELECT user_disc_id FROM personalization_blacklist WHERE server_id = %s
    UNION ALL
    SELECT NULL FROM server_member_permissions_configs WHERE server_id = %s AND NOT personal_memories_enabled
"""


class Privacy(NamedTuple):
    allows_nicknames: bool
    blacklisted_ids: set[str]


def privacy_of(server: Server) -> Privacy:
    """Whose stored names the bot keeps out of this server's prompts. Every block asks, so it is in SQL."""
    member_ids = {member_id for (member_id,) in sql.fetch(_PRIVACY, [server.pk, server.pk])}
    return Privacy(allows_nicknames=None not in member_ids, blacklisted_ids=member_ids - {None})


def stored_name(server: Any, user: str = "") -> Any:
    """An expression for a member's name. `user` is the path to the user, such as `user__`.

    Standalone, the name that this server's bot sent comes before the nickname that all servers share.
    """
    shared = F(f"{user}personalization__user_nickname")
    if settings.ATTACHED:
        return shared
    sent = SentName.objects.filter(server=server, user=OuterRef(f"{user}pk"))
    return Coalesce(Subquery(sent.values("name")), shared)


def stored_name_sql(server_column: str, user_column: str) -> str:
    """`stored_name`, for a statement that is written in SQL."""
    shared = _SHARED_NAME.format(user=user_column)
    if settings.ATTACHED:
        return shared
    sent = _SENT_NAME.format(server=server_column, user=user_column)
    return f"coalesce({sent}, {shared})"


def named_users(server: Server, *tests: Any, **conditions: Any) -> list[tuple[int, str, str | None]]:
    """The serial id, member id and stored name of each user that the arguments select, as in `filter`."""
    users = BotUser.objects.annotate(name=stored_name(server.pk)).filter(*tests, **conditions)
    return list(users.values_list("pk", "user_disc_id", "name"))
