"""What a key may reach. As on the pages, loading an object here is the permission check."""

from dataclasses import dataclass

from django.conf import settings
from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja.security import HttpBearer

from conditioning_admin.api import limits
from conditioning_admin.api.errors import ApiError
from conditioning_admin.models.api import ApiKey
from conditioning_admin.models.bot import Server
from conditioning_admin.models.changes import Change, Source
from conditioning_admin.prompt.slots import Learner
from conditioning_admin.queries.personas import learners
from conditioning_admin.services.api_keys import find_key
from conditioning_admin.services.changes.authors import Author


@dataclass(frozen=True)
class Caller:
    key: ApiKey

    def writer(self) -> Author:
        if not self.key.can_write:
            raise ApiError(403, "read_key", "Authorization", _("This key can only read. Use a write key."))
        if settings.READ_ONLY:
            message = _("This dashboard is read-only. Its operator can turn READ_ONLY off.")
            raise ApiError(403, "read_only", None, message)
        return Author(_("API key %s") % self.key, Source.API)

    def operator(self) -> Author:
        if not self.key.is_instance_wide:
            message = _("This needs an operator's instance-wide key, which only a standalone dashboard has.")
            raise ApiError(403, "operator_only", "Authorization", message)
        return self.writer()

    def server(self, server_id: str | None) -> Server:
        if not (wanted := server_id or self.key.server_disc_id):
            raise ApiError(422, "missing", "server_id", _("An instance-wide key must name a server."))
        if found := Server.objects.filter(**self._scope).filter(server_disc_id=wanted).first():
            return found
        raise ApiError(404, "unknown_server", "server_id", _("This key has no such server."))

    def persona(self, persona_id: str) -> tuple[Server, Learner]:
        if server := Server.objects.filter(**self._scope, personas__pk=int(persona_id)).first():
            for learner in learners(server, pk=int(persona_id)):
                return server, learner
        raise unknown_persona("persona_id")

    def change(self, change_id: str) -> Change:
        if found := Change.objects.filter(**self._scope, pk=int(change_id)).first():
            return found
        raise ApiError(404, "unknown_change", "change_id", _("This key's server has no such change."))

    @property
    def _scope(self) -> dict[str, str]:
        return {} if self.key.is_instance_wide else {"server_disc_id": self.key.server_disc_id}


def unknown_persona(field: str) -> ApiError:
    return ApiError(404, "unknown_persona", field, _("This key's server has no such persona."))


class ApiRequest(HttpRequest):
    auth: Caller


class Key(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Caller | None:
        if (key := find_key(token.strip())) is None:
            return None
        limits.count_request(key)
        return Caller(key)
