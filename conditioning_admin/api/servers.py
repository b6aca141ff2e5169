"""The servers that a key reaches, their switches and capabilities, and setting them up when standalone."""

from typing import Annotated

from django.utils.translation import gettext as _
from ninja import Query, Router
from ninja.responses import Status
from pydantic import BaseModel, Field, StrictBool

from conditioning_admin.api import values
from conditioning_admin.api.access import ApiRequest
from conditioning_admin.api.errors import ApiError, or_failure
from conditioning_admin.api.personas import INSTANCE_WIDE_TAGS, Persona, Switches, describe, switches_of
from conditioning_admin.api.values import Id, Input, Kind, Name, Paging, ServerId, WhichServer
from conditioning_admin.bot import settings
from conditioning_admin.discord.models import ServerProfile
from conditioning_admin.servers import services, setup

router = Router(tags=["Servers"])
switch_router = Router(tags=["Switches"])
instance_router = Router(tags=INSTANCE_WIDE_TAGS)


class Server(BaseModel):
    id: str
    name: str


class Servers(BaseModel):
    servers: list[Server]
    total: int = Field(description="How many there are, on all pages.")
    next_page: int | None


class NewServer(Input):
    name: Name | None = None


class NewPersona(Input):
    name: Name
    lineage: values.Lineage | None = Field(None, description="Another persona's, to share its feedback.")


class Erased(BaseModel):
    was_known: bool
    rows: int


class Wanted(Input):
    enabled: StrictBool


class Switched(BaseModel):
    enabled: bool
    change_id: str | None = Field(description="For undo. Null if it was set that way already.")


class Capability(BaseModel, from_attributes=True):
    key: str
    label: str
    description: str
    enabled: bool
    overridden: bool = Field(description="It is a tool, and the master switch, `tool_use`, is off.")
    is_known: bool = Field(description="Only an operator can change a flag that the dashboard does not know.")


class Capabilities(BaseModel):
    capabilities: list[Capability]


@router.get("servers", response=or_failure(Servers))
def list_servers(request: ApiRequest, paging: Annotated[Paging, Query()]) -> Servers:
    """The oldest first. A server's own key is told of that server alone."""
    servers = request.auth.servers().order_by("pk")
    server_ids = list(servers.values_list("server_disc_id", flat=True)[paging.window])
    profiles = ServerProfile.of_each(server_ids)
    listed = [Server(id=server_id, name=profiles[server_id].name) for server_id in server_ids]
    total = servers.count()
    return Servers(servers=listed, total=total, next_page=paging.next_page(total))


@switch_router.get("personas/{persona_id}/switches", response=or_failure(Switches))
def get_switches(request: ApiRequest, persona_id: Id) -> Switches:
    _server, persona = request.auth.persona(persona_id)
    return switches_of(persona)


@switch_router.put("personas/{persona_id}/switches/{type}", response=or_failure(Switched))
def set_switch(request: ApiRequest, persona_id: Id, type: Kind, body: Wanted) -> Switched:
    """Off hides that section of the block. Gestures are still recorded."""
    server, persona = request.auth.persona(persona_id)
    change = services.set_switch(server, [persona], type, body.enabled, request.auth.writer())
    return Switched(enabled=body.enabled, change_id=values.change_id_of(change))


@switch_router.get("capabilities", response=or_failure(Capabilities))
def list_capabilities(request: ApiRequest, server_id: WhichServer = None) -> Capabilities:
    server = request.auth.server(server_id)
    flags = settings.capabilities(server).values()
    return Capabilities(capabilities=[Capability.model_validate(flag) for flag in flags])


@switch_router.put("capabilities/{key}", response=or_failure(Switched))
def set_capability(
    request: ApiRequest, key: values.ShortText, body: Wanted, server_id: WhichServer = None
) -> Switched:
    server = request.auth.server(server_id)
    author = request.auth.writer()
    capability = settings.capabilities(server).get(key)
    if capability is None:
        message = _("There is no such capability. GET capabilities lists the keys.")
        raise ApiError(404, "unknown_capability", "key", message)
    require_known(capability, "key")
    change = services.set_capability(server, capability, body.enabled, author)
    return Switched(enabled=body.enabled, change_id=values.change_id_of(change))


def require_known(capability: settings.Capability, field: str) -> None:
    if not capability.is_known:
        message = _(
            "This dashboard does not know what that flag does, so an operator changes it on the page."
        )
        raise ApiError(403, "operator_only", field, message)


@instance_router.put("servers/{server_id}", response=or_failure(Server, 201))
def ensure_server(request: ApiRequest, server_id: ServerId, body: NewServer) -> Status[Server]:
    """Answers 201 if it is new."""
    profile, is_new = setup.ensure_server(server_id, body.name, request.auth.operator())
    return Status(201 if is_new else 200, Server(id=server_id, name=profile.name))


@instance_router.post("servers/{server_id}/personas", response=or_failure(Persona, 201))
def ensure_persona(request: ApiRequest, server_id: ServerId, body: NewPersona) -> Status[Persona]:
    """Answers 201 if it is new, and otherwise the persona that has this name in any case."""
    author = request.auth.operator()
    server = request.auth.server(server_id)
    lineage = int(body.lineage) if body.lineage else None
    persona, is_new = setup.ensure_persona(server, body.name, lineage, author)
    return Status(201 if is_new else 200, describe(server, [persona])[0])


@instance_router.delete("members/{path:member_id}", response=or_failure(Erased))
def erase_member(request: ApiRequest, member_id: values.MemberId) -> Erased:
    """Deletes their name and feedback on every server, and the copies kept for undo. It cannot be undone."""
    rows = setup.erase_member(member_id, request.auth.operator())
    return Erased(was_known=rows is not None, rows=rows or 0)
