"""What a key may reach, and how often. As on the pages, loading an object here is the permission check."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import F, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext as _
from ninja.security import HttpBearer

from conditioning_admin.accounts.sharing import find_key
from conditioning_admin.api.errors import ApiError
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import Lineage, prompt_personas
from conditioning_admin.history.recording import start_history
from conditioning_admin.ledger.models import Change
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import ApiKey, Level, Source
from conditioning_admin.prompt.slots import PromptPersona

MAX_BODY_BYTES = 64 * 1024
_MINUTE = timedelta(minutes=1)


@dataclass(frozen=True)
class Caller:
    """Whoever sent a valid key. An instance-wide key acts as an operator, and any other as a manager."""

    key: ApiKey

    def writer(self) -> Author:
        """The author of a write, if this key may make one."""
        if not self.key.can_write:
            raise ApiError(403, "read_key", "Authorization", _("This key can only read. Use a write key."))
        if settings.READ_ONLY:
            message = _("This dashboard is read-only. Its operator can turn READ_ONLY off.")
            raise ApiError(403, "read_only", None, message)
        level = Level.OPERATOR if self.key.is_for_all_servers else Level.MANAGER
        return Author(_("API key %s") % self.key, Source.API, level=level, sponsor=self.key.sponsor)

    def operator(self) -> Author:
        if not self.key.is_for_all_servers:
            message = _("This needs an operator's instance-wide key, which only a standalone dashboard has.")
            raise ApiError(403, "operator_only", "Authorization", message)
        return self.writer()

    def servers(self) -> QuerySet[Server]:
        if self.key.is_for_all_servers:
            return Server.objects.all()
        return Server.objects.filter(server_disc_id=self.key.server_disc_id)

    def server(self, server_id: str | None) -> Server:
        """The server with that id, or else the key's own."""
        wanted = server_id or self.key.server_disc_id
        if not wanted:
            message = _("An instance-wide key must add ?server_id=. GET servers lists the ids.")
            raise ApiError(422, "missing", "server_id", message)
        server = self.servers().filter(server_disc_id=wanted).first()
        if server is None:
            message = _("This key has no server with that id. GET servers lists the ids.")
            raise ApiError(404, "unknown_server", "server_id", message)
        return server

    def persona(self, persona_id: str) -> tuple[Server, PromptPersona]:
        server = self.servers().filter(personas__pk=int(persona_id)).first()
        if server is None or not (found := prompt_personas(server, pk=int(persona_id))):
            raise unknown_persona("persona_id")
        start_history(server)
        return server, found[0]

    def lineage(self, persona_id: str) -> Lineage:
        """The lineage that one of the key's personas reads."""
        return Lineage.of(*self.persona(persona_id))

    def change(self, change_id: str) -> Change:
        changes = Change.objects.filter(pk=int(change_id))
        if not self.key.is_for_all_servers:
            changes = changes.filter(server_disc_id=self.key.server_disc_id)
        change = changes.first()
        if change is None:
            raise ApiError(404, "unknown_change", "change_id", _("This key's server has no such change."))
        return change


def unknown_persona(field: str) -> ApiError:
    return ApiError(404, "unknown_persona", field, _("This key's server has no such persona."))


class ApiRequest(HttpRequest):
    auth: Caller


class Key(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Caller | None:
        key = find_key(token.strip())
        if key is None:
            return None
        if key.is_suspended:
            message = _(
                "This key is suspended, because %(name)s, who made or adopted it, no longer has the access "
                "that it needs. Have it adopted on the API keys page, or use a new one."
            )
            raise ApiError(403, "key_suspended", "Authorization", message % {"name": key.sponsor_name})
        count_request(key)
        return Caller(key)


def check_size(request: HttpRequest) -> None:
    """Refuses a body that is too large. It goes by the header, so that none of the body is read."""
    length = request.META.get("CONTENT_LENGTH") or ""
    if not length and "Transfer-Encoding" in request.headers:
        raise ApiError(411, "length_required", "Content-Length", _("Send the body whole, with its length."))
    if length.isdecimal() and (len(length) > 15 or int(length) > MAX_BODY_BYTES):
        raise ApiError(413, "too_large", "body", _("A body can have at most %s bytes.") % MAX_BODY_BYTES)


def count_request(key: ApiKey) -> None:
    """Counts a request against the key's limit for this minute, or refuses it with 429."""
    now = timezone.now()
    limit = settings.API_REQUESTS_PER_MINUTE
    seconds_left = (key.minute_began_at + _MINUTE - now).total_seconds()
    # Looking first turns a flood away without waiting for SQLite's one writer.
    is_spent = seconds_left > 0 and key.requests_this_minute >= limit
    if is_spent or not _count_if_allowed(key, now, limit):
        message = _("A key can make %s requests a minute.") % limit
        retry_after = max(1, math.ceil(seconds_left))
        raise ApiError(429, "rate_limited", None, message, {"Retry-After": str(retry_after)})


def _count_if_allowed(key: ApiKey, now: datetime, limit: int) -> bool:
    """Returns whether the request is within the limit. Each update checks as it counts, to avoid a race."""
    if key.minute_began_at <= now - _MINUTE:
        expired = ApiKey.objects.filter(pk=key.pk, minute_began_at__lte=now - _MINUTE)
        if expired.update(last_used_at=now, minute_began_at=now, requests_this_minute=1):
            return True
    allowed = ApiKey.objects.filter(pk=key.pk, requests_this_minute__lt=limit)
    return allowed.update(last_used_at=now, requests_this_minute=F("requests_this_minute") + 1) > 0
