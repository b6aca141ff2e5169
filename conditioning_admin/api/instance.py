"""Standalone, what only the operator's instance-wide key can do."""

from typing import Annotated

from django.utils.translation import gettext as _
from ninja import Query, Router
from ninja.responses import Status
from pydantic import BaseModel, Field

from conditioning_admin.api.access import ApiRequest
from conditioning_admin.api.errors import ApiError, or_failure
from conditioning_admin.api.personas import Persona, describe
from conditioning_admin.api.servers import Server
from conditioning_admin.api.values import Id, Input, Lineage, MemberId, Name, ServerId
from conditioning_admin.services import bot_members, bot_setup

router = Router(tags=["Instance-wide key"])


class NewServer(Input):
    name: Name | None = None


class NewPersona(Input):
    name: Name
    lineage: Lineage | None = Field(None, description="Another persona's, to share its feedback.")


class NewName(Input):
    name: Name


class DeletedPersona(BaseModel):
    lineage: str = Field(description="A persona that is added with this lineage gets the kept rows.")
    kept_rows: int = Field(description="The feedback that it had received, which stays.")
    erased_rows: int = Field(description="The feedback that it had given, held or not, which is gone.")


class Erased(BaseModel):
    was_known: bool
    rows: int


@router.put("servers/{server_id}", response=or_failure(Server, 201))
def ensure_server(request: ApiRequest, server_id: ServerId, body: NewServer) -> Status[Server]:
    """Answers 201 if it is new."""
    profile, is_new = bot_setup.ensure_server(server_id, body.name, request.auth.operator())
    return Status(201 if is_new else 200, Server(id=server_id, name=profile.name))


@router.post("servers/{server_id}/personas", response=or_failure(Persona, 201))
def ensure_persona(request: ApiRequest, server_id: ServerId, body: NewPersona) -> Status[Persona]:
    """Answers 201 if it is new, and otherwise the persona that has this name in any case."""
    author = request.auth.operator()
    server = request.auth.server(server_id)
    lineage = None if body.lineage is None else int(body.lineage)
    learner, is_new = bot_setup.ensure_persona(server, body.name, lineage, author)
    return Status(201 if is_new else 200, describe(server, [learner])[0])


@router.patch("personas/{persona_id}", response=or_failure(Persona))
def rename_persona(request: ApiRequest, persona_id: Id, body: NewName) -> Persona:
    """It keeps its id and its feedback, and blocks use the new name at once."""
    author = request.auth.operator()
    server, learner = request.auth.persona(persona_id)
    try:
        renamed = bot_setup.rename_persona(server, learner, body.name, author)
    except bot_setup.NameTaken as refusal:
        raise ApiError(409, "name_taken", "name", str(refusal)) from None
    return describe(server, [renamed])[0]


@router.delete("personas/{persona_id}", response=or_failure(DeletedPersona))
def delete_persona(
    request: ApiRequest,
    persona_id: Id,
    erase_given: Annotated[bool, Query(description="Agrees to lose the feedback that it has given.")] = False,
) -> DeletedPersona:
    """The feedback that it received stays. What it gave is erased with no undo, as are pruned copies of it.

    So a persona that has given feedback is deleted only with `erase_given`.
    """
    author = request.auth.operator()
    server, learner = request.auth.persona(persona_id)
    try:
        deletion = bot_setup.delete_persona(server, learner, author, erase_given=erase_given)
    except bot_setup.GaveFeedback as refusal:
        way_forward = _("Nothing was deleted. To go ahead, add ?erase_given=true.")
        raise ApiError(409, "gave_feedback", "erase_given", f"{refusal} {way_forward}") from None
    return DeletedPersona(lineage=str(learner.lineage), kept_rows=deletion.kept, erased_rows=deletion.erased)


@router.delete("members/{path:member_id}", response=or_failure(Erased))
def erase_member(request: ApiRequest, member_id: MemberId) -> Erased:
    """Deletes their name and feedback on every server, and the copies kept for undo. It cannot be undone."""
    erasure = bot_members.erase_member(member_id, request.auth.operator())
    return Erased(was_known=erasure.was_known, rows=erasure.rows)
