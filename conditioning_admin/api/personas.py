"""A server's personas, and the block that each is sent."""

import hashlib
from datetime import UTC, datetime
from typing import Annotated, Any

from django.http import HttpResponse
from django.utils.cache import get_conditional_response
from django.utils.http import quote_etag
from django.utils.translation import gettext as _
from ninja import Query, Router
from pydantic import BaseModel, BeforeValidator, Field

from conditioning_admin.api.access import ApiRequest
from conditioning_admin.api.errors import FAILURES, ApiError, or_failure
from conditioning_admin.api.values import ContextItem, Id, Input, Name, WhichServer
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import Lineage, prompt_personas
from conditioning_admin.bot.settings import persona_models
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.discord.lookups import fetch_missing
from conditioning_admin.discord.names import ServerNames, with_names
from conditioning_admin.history.queries import NotWatched
from conditioning_admin.history.recording import prompt_then
from conditioning_admin.pages.reader import as_iso
from conditioning_admin.prompt.block import Block, build_block
from conditioning_admin.prompt.slots import PromptPersona
from conditioning_admin.servers import setup

router = Router(tags=["Personas"])

INSTANCE_WIDE_TAGS = ["Instance-wide key"]
_TEXT_RESPONSES = {
    200: {
        "description": "The block's text, which is empty when there is no block to send.",
        "headers": {"ETag": {"schema": {"type": "string"}}},
        "content": {"text/plain": {"schema": {"type": "string"}}},
    },
    304: {"description": "The text is still the one that `If-None-Match` names."},
}

_Impersonation = Annotated[bool, Query(description="A turn that impersonates a user has no block.")]
_Moment = Annotated[
    Annotated[datetime, BeforeValidator(as_iso)] | None,
    Query(description="As it was at this time, which is UTC if it has no offset."),
]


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
    complete: bool = Field(True, description="Only with `at`. False if an actor in it has been erased since.")
    exact: bool = Field(
        True, description="Only with `at`. False if it changed around then, and this is how it was before."
    )


class NewName(Input):
    name: Name


class DeletedPersona(BaseModel):
    lineage: str = Field(description="A persona that is added with this lineage gets the kept rows.")
    kept_rows: int = Field(description="The feedback that it had received, which stays.")
    erased_rows: int = Field(description="The feedback that it had given, held or not, which is gone.")


def switches_of(persona: PromptPersona) -> Switches:
    return Switches(reward=persona.reward_on, punish=persona.punish_on)


def describe(server: Server, chosen: list[PromptPersona]) -> list[Persona]:
    models = persona_models(server)
    return [
        Persona(
            id=str(persona.id),
            server_id=server.server_disc_id,
            name=persona.name,
            lineage=str(persona.lineage),
            switches=switches_of(persona),
            model_drops_block=persona.id in models and models[persona.id].is_novelai,
        )
        for persona in chosen
    ]


@router.get("personas", response=or_failure(Personas))
def list_personas(request: ApiRequest, server_id: WhichServer = None) -> Personas:
    """The main persona comes first."""
    server = request.auth.server(server_id)
    return Personas(personas=describe(server, prompt_personas(server)))


@router.get("personas/{persona_id}/context", response=or_failure(Context), exclude_unset=True)
def get_context(
    request: ApiRequest, persona_id: Id, impersonation: _Impersonation = False, at: _Moment = None
) -> dict[str, Any]:
    """The conditioning block, for the system prompt of the persona's next turn."""
    lineage = request.auth.lineage(persona_id)
    if impersonation:
        return {"item": None}
    if at is None:
        return {"item": _block_of(lineage).item}
    try:
        past = prompt_then(lineage, at.replace(tzinfo=at.tzinfo or UTC))
    except NotWatched as refusal:
        raise ApiError(404, "not_watched", "at", str(refusal)) from None
    block = with_names(build_block(past.slots), ServerNames(lineage.server, fetch=fetch_missing))
    return {"item": block.item, "complete": past.is_complete, "exact": past.replaced_by is None}


@router.get(
    "personas/{persona_id}/context.txt", response=FAILURES, openapi_extra={"responses": _TEXT_RESPONSES}
)
def get_context_text(request: ApiRequest, persona_id: Id) -> HttpResponse:
    """The block as plain text. Send its `ETag` back as `If-None-Match`, and get 304 until it changes."""
    text = _block_of(request.auth.lineage(persona_id)).text
    etag = quote_etag(hashlib.sha256(text.encode()).hexdigest()[:32])
    headers = {"ETag": etag, "Cache-Control": "private, no-cache"}
    response = HttpResponse(text, content_type="text/plain; charset=utf-8", headers=headers)
    return get_conditional_response(request, etag=etag, response=response) or response


@router.patch("personas/{persona_id}", response=or_failure(Persona), tags=INSTANCE_WIDE_TAGS)
def rename_persona(request: ApiRequest, persona_id: Id, body: NewName) -> Persona:
    """It keeps its id and its feedback, and blocks use the new name at once."""
    author = request.auth.operator()
    server, persona = request.auth.persona(persona_id)
    try:
        renamed = setup.rename_persona(server, persona, body.name, author)
    except setup.NameTaken as refusal:
        raise ApiError(409, "name_taken", "name", str(refusal)) from None
    return describe(server, [renamed])[0]


@router.delete("personas/{persona_id}", response=or_failure(DeletedPersona), tags=INSTANCE_WIDE_TAGS)
def delete_persona(
    request: ApiRequest,
    persona_id: Id,
    erase_given: Annotated[bool, Query(description="Agrees to lose the feedback that it has given.")] = False,
) -> DeletedPersona:
    """The feedback that it received stays. What it gave is erased with no undo, as are pruned copies of it.

    So a persona that has given feedback is deleted only with `erase_given`.
    """
    author = request.auth.operator()
    server, persona = request.auth.persona(persona_id)
    try:
        kept, erased = setup.delete_persona(server, persona, author, erase_given=erase_given)
    except setup.GaveFeedback as refusal:
        way_forward = _("Nothing was deleted. To go ahead, add ?erase_given=true.")
        raise ApiError(409, "gave_feedback", "erase_given", f"{refusal} {way_forward}") from None
    return DeletedPersona(lineage=str(persona.lineage), kept_rows=kept, erased_rows=erased)


@router.get("personas/{persona_id}", response=or_failure(Persona))
def get_persona(request: ApiRequest, persona_id: Id) -> Persona:
    server, persona = request.auth.persona(persona_id)
    return describe(server, [persona])[0]


def _block_of(lineage: Lineage) -> Block:
    return with_names(build_block(slots_of(lineage)), ServerNames(lineage.server, fetch=fetch_missing))
