"""The servers that a key reaches, and how an instance-wide key adds to them and erases members."""

from typing import Annotated

from ninja import Query, Router
from ninja.responses import Status
from pydantic import BaseModel, Field

from conditioning_admin.api.access import ApiRequest
from conditioning_admin.api.errors import or_failure
from conditioning_admin.api.personas import INSTANCE_WIDE_TAGS, Persona, describe
from conditioning_admin.api.values import Input, Lineage, MemberId, Name, Paging, ServerId
from conditioning_admin.review.summaries import profiles_of
from conditioning_admin.servers import setup

router = Router(tags=["Servers"])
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
    lineage: Lineage | None = Field(None, description="Another persona's, to share its feedback.")


class Erased(BaseModel):
    was_known: bool
    rows: int


@router.get("servers", response=or_failure(Servers))
def list_servers(request: ApiRequest, paging: Annotated[Paging, Query()]) -> Servers:
    """The oldest first. A server's own key is told of that server alone."""
    servers = request.auth.servers().order_by("pk")
    server_ids = list(servers.values_list("server_disc_id", flat=True)[paging.window])
    profiles = profiles_of(server_ids)
    listed = [Server(id=server_id, name=profiles[server_id].name) for server_id in server_ids]
    total = servers.count()
    return Servers(servers=listed, total=total, next_page=paging.next_page(total))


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
def erase_member(request: ApiRequest, member_id: MemberId) -> Erased:
    """Deletes their name and feedback on every server, and the copies kept for undo. It cannot be undone."""
    erasure = setup.erase_member(member_id, request.auth.operator())
    return Erased(was_known=erasure.was_known, rows=erasure.rows)
