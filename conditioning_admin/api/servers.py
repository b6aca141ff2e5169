"""The servers that a key reaches, and each one's activity log."""

from datetime import UTC, datetime
from typing import Annotated

from ninja import Query, Router
from pydantic import BaseModel, Field

from conditioning_admin.api.access import ApiRequest
from conditioning_admin.api.errors import or_failure
from conditioning_admin.api.values import Paging, WhichServer, id_or_null
from conditioning_admin.ledger.log import Progress, State, changes_of, progress_of
from conditioning_admin.ledger.models import Kind
from conditioning_admin.permissions.models import Source
from conditioning_admin.review.summaries import profiles_of

router = Router()


class Server(BaseModel):
    id: str
    name: str


class Servers(BaseModel):
    servers: list[Server]
    total: int = Field(description="How many there are, on all pages.")
    next_page: int | None


class ChangeListing(Paging):
    server_id: WhichServer = None
    kind: Kind | None = None


class LoggedChange(BaseModel):
    id: str
    kind: Kind
    summary: str
    before: str | None = Field(description="What a switch, a grant or a name was.")
    after: str | None
    author: str
    source: Source
    created_at: datetime
    state: State
    can_undo: bool = Field(description="Some of it is left to undo, and its time for that has not run out.")
    undoes: str | None = Field(description="For an undo, the id of the change that it took back.")


class Changes(BaseModel):
    changes: list[LoggedChange]
    total: int = Field(description="How many match, on all pages.")
    next_page: int | None


@router.get("servers", response=or_failure(Servers), tags=["Servers"])
def list_servers(request: ApiRequest, paging: Annotated[Paging, Query()]) -> Servers:
    """The oldest first. A server's own key is told of that server alone."""
    servers = request.auth.servers().order_by("pk")
    server_ids = list(servers.values_list("server_disc_id", flat=True)[paging.window])
    profiles = profiles_of(server_ids)
    listed = []
    for server_id in server_ids:
        listed.append(Server(id=server_id, name=profiles[server_id].name))
    total = servers.count()
    return Servers(servers=listed, total=total, next_page=paging.next_page(total))


@router.get("changes", response=or_failure(Changes), tags=["Changes"])
def list_changes(request: ApiRequest, listing: Annotated[ChangeListing, Query()]) -> Changes:
    """The server's activity log, the newest first."""
    server = request.auth.server(listing.server_id)
    changes = changes_of(server.server_disc_id, kind=listing.kind or "")
    on_this_page = list(changes[listing.window])
    listed = [_describe(progress) for progress in progress_of(on_this_page)]
    total = changes.count()
    return Changes(changes=listed, total=total, next_page=listing.next_page(total))


def _describe(progress: Progress) -> LoggedChange:
    change = progress.change
    return LoggedChange(
        id=str(change.pk),
        kind=Kind(change.kind),
        summary=change.summary,
        before=change.before or None,
        after=change.after or None,
        author=change.author_name,
        source=Source(change.source),
        created_at=change.created_at.astimezone(UTC),
        state=progress.state,
        can_undo=progress.can_undo,
        undoes=id_or_null(change.undoes_id),
    )
