"""Who may see or change which server. Loading an object through this module is the permission check."""

from dataclasses import dataclass
from enum import Enum

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest
from django.utils.translation import gettext as _
from django_htmx.middleware import HtmxDetails

from conditioning_admin import signals
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import Lineage, prompt_personas
from conditioning_admin.discord.models import ServerProfile
from conditioning_admin.errors import DiscordUnavailable
from conditioning_admin.permissions.authors import Author, refusal_for
from conditioning_admin.permissions.discord import ManagedServers, managed_servers
from conditioning_admin.permissions.models import ALL_SERVERS, Level
from conditioning_admin.permissions.queries import granted_levels

DISCORD_SIGN_IN = "discord_sign_in"
"""The session key that names a `DiscordSignIn`."""
EVERY_SERVER = Server(pk=0, server_disc_id=ALL_SERVERS)
"""Owns the operator's rules, keys and webhook. It has no personas and no feedback."""


class Need(Enum):
    """What a view is about to do with a server: who may, and whether it changes the bot's tables."""

    READ = Level.VIEWER, False
    MODERATE = Level.MODERATOR, False
    PRUNE = Level.MODERATOR, True
    MANAGE = Level.MANAGER, False
    WRITE = Level.MANAGER, True

    def __init__(self, level: Level, writes_to_the_bot: bool) -> None:
        self.level = level
        self.writes_to_the_bot = writes_to_the_bot


@dataclass(frozen=True)
class ServerAccess:
    """A server's name and icon, and what one person may do there. It is known without the bot's database."""

    discord_id: str
    name: str
    icon_url: str
    level: Level

    @property
    def is_moderator(self) -> bool:
        return self.level >= Level.MODERATOR

    @property
    def can_prune(self) -> bool:
        return self.is_moderator and not settings.READ_ONLY

    @property
    def is_manager(self) -> bool:
        return self.level >= Level.MANAGER

    @property
    def is_operator(self) -> bool:
        return self.level == Level.OPERATOR

    @property
    def can_write(self) -> bool:
        return self.is_manager and not settings.READ_ONLY


class Request(HttpRequest):
    """A signed-in request, after the middleware."""

    user: User
    author: Author
    htmx: HtmxDetails
    server_access: ServerAccess
    """The server that the page is about. It is set once one of this module's functions has checked it."""


def server_ids(request: Request) -> set[str] | None:
    """The servers that this person may open. None means all."""
    in_discord = _managed_in_discord(request)
    if request.user.is_superuser:
        return None
    granted = set(granted_levels(request.user))
    if in_discord and in_discord.holds(for_writing=False):
        return granted | in_discord.server_ids
    if in_discord and not granted:
        raise _unavailable()
    return granted


def check(request: Request, server_id: str, need: Need = Need.READ) -> ServerAccess:
    """Checks access without the bot's database. A server that is not theirs is a 404, like a missing one."""
    level = _level(request, server_id, need)
    if level is None:
        raise Http404
    profile = ServerProfile.of(server_id)
    request.server_access = ServerAccess(server_id, profile.name, profile.icon_url, level)
    if level < need.level:
        raise PermissionDenied(refusal_for(need.level))
    if need.writes_to_the_bot and settings.READ_ONLY:
        raise PermissionDenied(_("This dashboard is read-only. Its operator can turn READ_ONLY off."))
    return request.server_access


def server(request: Request, server_id: str, need: Need = Need.READ) -> Server:
    if server_id == ALL_SERVERS:
        require_operator(request)
        return EVERY_SERVER
    check(request, server_id, need)
    try:
        found = Server.objects.get(server_disc_id=server_id)
    except Server.DoesNotExist:
        del request.server_access
        raise Http404 from None
    signals.server_opened.send(None, server=found)
    return found


def persona(request: Request, server_id: str, persona_id: int, need: Need = Need.READ) -> Lineage:
    """The lineage that one of the server's personas reads."""
    found = server(request, server_id, need)
    personas = prompt_personas(found, pk=persona_id)
    if not personas:
        raise Http404
    return Lineage.of(found, personas[0])


def lineage(request: Request, server_id: str, where: str, need: Need = Need.READ) -> Lineage:
    """`where` is `personas/<id>`, or `lineages/<number>` for rows that may have no persona."""
    folder, number = where.split("/")
    if folder == "personas":
        return persona(request, server_id, int(number), need)
    found = server(request, server_id, need)
    readers = prompt_personas(found, persona_lineage_id=int(number))
    return Lineage.of(found, readers[0]) if readers else Lineage(found, int(number))


def require_operator(request: Request) -> None:
    if not request.user.is_superuser:
        raise PermissionDenied(refusal_for(Level.OPERATOR))


def require_standalone() -> None:
    if settings.ATTACHED:
        raise Http404


def _level(request: Request, server_id: str, need: Need) -> Level | None:
    """The higher of what is granted and what Discord says. Refuses if that rests on too old an answer."""
    in_discord = _managed_in_discord(request)
    if request.user.is_superuser:
        return Level.OPERATOR
    granted = granted_levels(request.user).get(server_id)
    if granted == Level.MANAGER or in_discord is None or server_id not in in_discord.server_ids:
        return granted
    is_writing = need is not Need.READ and request.method not in ("GET", "HEAD")
    if in_discord.holds(for_writing=is_writing):
        return Level.MANAGER
    if granted and granted >= need.level:
        return granted
    raise _unavailable()


def _managed_in_discord(request: Request) -> ManagedServers | None:
    """None for anyone who did not sign in with Discord."""
    digest = request.session.get(DISCORD_SIGN_IN)
    return managed_servers(digest) if digest else None


def _unavailable() -> DiscordUnavailable:
    return DiscordUnavailable(
        _("Discord is not answering, so we cannot check which servers you manage. Try again in a minute.")
    )
