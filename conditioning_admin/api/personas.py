"""A server's personas, and the block that each is sent."""

from typing import Annotated, Any

from ninja import Query, Router
from pydantic import BaseModel, Field

from conditioning_admin.api.access import ApiRequest
from conditioning_admin.api.errors import or_failure
from conditioning_admin.api.values import ContextItem, Id, WhichServer
from conditioning_admin.models.bot import Server
from conditioning_admin.prompt.slots import Learner
from conditioning_admin.queries.names import Directory
from conditioning_admin.queries.personas import Lineage, learners
from conditioning_admin.queries.slots import current_block, with_names
from conditioning_admin.queries.turns import persona_models
from conditioning_admin.services.discord.lookups import fetch_missing

router = Router(tags=["Personas"])


class Switches(BaseModel):
    reward: bool
    punish: bool


class Persona(BaseModel):
    id: str
    server_id: str
    name: str
    lineage: str = Field(description="Personas of one server with the same lineage share their feedback.")
    switches: Switches
    model_drops_block: bool = Field(description="Its model is NovelAI, which is never sent the block.")


class Personas(BaseModel):
    personas: list[Persona]


class Context(BaseModel):
    item: ContextItem | None = Field(description="Null when there is no block to send.")


def switches_of(learner: Learner) -> Switches:
    return Switches(reward=learner.reward_on, punish=learner.punish_on)


def describe(server: Server, chosen: list[Learner]) -> list[Persona]:
    models = persona_models(server)
    return [
        Persona(
            id=str(learner.id),
            server_id=server.server_disc_id,
            name=learner.name,
            lineage=str(learner.lineage),
            switches=switches_of(learner),
            model_drops_block=learner.id in models and models[learner.id].is_novelai,
        )
        for learner in chosen
    ]


@router.get("personas", response=or_failure(Personas))
def list_personas(request: ApiRequest, server_id: WhichServer = None) -> Personas:
    """The main persona comes first."""
    server = request.auth.server(server_id)
    return Personas(personas=describe(server, learners(server)))


@router.get("personas/{persona_id}", response=or_failure(Persona))
def get_persona(request: ApiRequest, persona_id: Id) -> Persona:
    server, learner = request.auth.persona(persona_id)
    return describe(server, [learner])[0]


@router.get("personas/{persona_id}/context", response=or_failure(Context))
def get_context(
    request: ApiRequest,
    persona_id: Id,
    impersonation: Annotated[
        bool, Query(description="A turn that impersonates a user has no block.")
    ] = False,
) -> dict[str, Any]:
    """The conditioning block, for the system prompt of the persona's next turn."""
    lineage = Lineage.of(*request.auth.persona(persona_id))
    if impersonation:
        return {"item": None}
    directory = Directory(lineage.server, fetch=fetch_missing)
    return {"item": with_names(current_block(lineage, raw=True), directory).item}
