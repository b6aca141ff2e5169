"""The name that is stored for a member, before a server's privacy settings have their say."""

from typing import Any

from django.conf import settings
from django.db.models import F, OuterRef, Subquery
from django.db.models.functions import Coalesce

from conditioning_admin.models.api import SentName
from conditioning_admin.models.bot import BotUser, Server


def stored_name(server: Any, user: str = "") -> Any:
    """An expression. `user` is the path to the user, such as `user__`."""
    shared = F(f"{user}personalization__user_nickname")
    if settings.ATTACHED:
        return shared
    sent = SentName.objects.filter(server=server, user=OuterRef(f"{user}pk"))
    return Coalesce(Subquery(sent.values("name")), shared)


def named_users(server: Server, *tests: Any, **conditions: Any) -> list[tuple[int, str, str | None]]:
    """Each one's id, member id and stored name."""
    users = BotUser.objects.annotate(name=stored_name(server.pk)).filter(*tests, **conditions)
    return list(users.values_list("pk", "user_disc_id", "name"))
