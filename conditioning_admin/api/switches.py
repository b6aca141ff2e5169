"""A persona's two switches, and a server's capabilities."""

from django.utils.translation import gettext as _
from ninja import Router
from pydantic import BaseModel, Field, StrictBool

from conditioning_admin.api.access import ApiRequest
from conditioning_admin.api.errors import ApiError, or_failure
from conditioning_admin.api.personas import Switches, switches_of
from conditioning_admin.api.values import Id, Input, Kind, ShortText, WhichServer, change_id_of
from conditioning_admin.bot import settings
from conditioning_admin.servers import services

router = Router(tags=["Switches"])


class Wanted(Input):
    enabled: StrictBool


class Switched(BaseModel):
    enabled: bool
    change_id: str | None = Field(description="For undo. Null if it was set that way already.")


class Capability(BaseModel):
    key: str
    label: str
    description: str
    enabled: bool
    overridden: bool = Field(description="It is a tool, and the master switch, `tool_use`, is off.")
    is_known: bool = Field(description="Only an operator can change a flag that the dashboard does not know.")


class Capabilities(BaseModel):
    capabilities: list[Capability]


@router.get("personas/{persona_id}/switches", response=or_failure(Switches))
def get_switches(request: ApiRequest, persona_id: Id) -> Switches:
    _server, persona = request.auth.persona(persona_id)
    return switches_of(persona)


@router.put("personas/{persona_id}/switches/{type}", response=or_failure(Switched))
def set_switch(request: ApiRequest, persona_id: Id, type: Kind, body: Wanted) -> Switched:
    """Off hides that section of the block. Gestures are still recorded."""
    server, persona = request.auth.persona(persona_id)
    change = services.set_switch(server, [persona], type, body.enabled, request.auth.writer())
    return Switched(enabled=body.enabled, change_id=change_id_of(change))


@router.get("capabilities", response=or_failure(Capabilities))
def list_capabilities(request: ApiRequest, server_id: WhichServer = None) -> Capabilities:
    server = request.auth.server(server_id)
    found = settings.capabilities(server).values()
    return Capabilities(capabilities=[Capability.model_validate(one, from_attributes=True) for one in found])


@router.put("capabilities/{key}", response=or_failure(Switched))
def set_capability(
    request: ApiRequest, key: ShortText, body: Wanted, server_id: WhichServer = None
) -> Switched:
    server = request.auth.server(server_id)
    author = request.auth.writer()
    capability = settings.capabilities(server).get(key)
    if capability is None:
        message = _("There is no such capability. GET capabilities lists the keys.")
        raise ApiError(404, "unknown_capability", "key", message)
    require_known(capability, "key")
    change = services.set_capability(server, capability, body.enabled, author)
    return Switched(enabled=body.enabled, change_id=change_id_of(change))


def require_known(capability: settings.Capability, field: str) -> None:
    if not capability.is_known:
        message = _(
            "This dashboard does not know what that flag does, so an operator changes it on the page."
        )
        raise ApiError(403, "operator_only", field, message)
