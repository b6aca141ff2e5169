"""The name that is stored for a member, before a server's privacy settings have their say."""

from typing import Any

from django.conf import settings
from django.db.models import F, OuterRef, Subquery
from django.db.models.functions import Coalesce

from conditioning_admin.models.api import SentName
from conditioning_admin.models.bot import BotUser, Server

_SHARED_NAME = "(SELECT user_nickname FROM user_personalization_configs WHERE user_id = {user})"
_SENT_NAME = "(SELECT name FROM conditioning_admin_sentname WHERE server_id = {server} AND user_id = {user})"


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
