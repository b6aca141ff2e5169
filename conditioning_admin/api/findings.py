"""What the review finds on a server."""

from typing import Annotated, Literal

from ninja import Query, Router
from pydantic import BaseModel, Field

from conditioning_admin.api.access import ApiRequest, unknown_persona
from conditioning_admin.api.errors import or_failure
from conditioning_admin.api.values import Giver, Id, Paging, WhichServer, describe_giver
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.prompt.slots import PromptPersona
from conditioning_admin.review import findings
from conditioning_admin.review.findings import Concern
from conditioning_admin.review.queries import Review, review_of
from conditioning_admin.rules.suspicious import InjectionSign

router = Router(tags=["Findings"])

_ACTORS_LISTED = 25


Severity = Literal["serious", "minor"]
"""Every finding is serious, but a filter may name either."""


class FindingListing(Paging):
    server_id: WhichServer = None
    persona_id: Id | None = None
    kind: Concern | None = None
    severity: Severity | None = None
    dismissed: bool = Field(False, description="Lists the dismissed findings in place of the open ones.")
    page_size: int = Field(100, ge=1, le=100)


class Finding(BaseModel):
    kind: Concern
    severity: Severity
    in_prompt: bool
    reasons: list[str] = Field(description="The reason of each of its groups.")
    group_ids: list[str] = Field(description="In the order of `reasons`.")
    persona_ids: list[str] = Field(description="The personas that have those groups.")
    actors: list[Giver] = Field(description=f"Who is behind it: at most {_ACTORS_LISTED}.")
    signs: list[InjectionSign] = Field(description="For a `trick`, what is wrong with the reason or food.")
    names: list[str] = Field(description="For a `trick`, the actors' names that are suspicious themselves.")


class Findings(BaseModel):
    findings: list[Finding]
    total: int = Field(description="How many match, on all pages.")
    next_page: int | None


@router.get("findings", response=or_failure(Findings))
def list_findings(request: ApiRequest, listing: Annotated[FindingListing, Query()]) -> Findings:
    """The findings of the Inbox, most urgent first."""
    server = request.auth.server(listing.server_id)
    personas = prompt_personas(server)
    lineages = None
    if listing.persona_id is not None:
        lineages = [persona.lineage for persona in personas if persona.id == int(listing.persona_id)]
        if not lineages:
            raise unknown_persona("persona_id")

    review = review_of(server, lineages)
    found = review.dismissed if listing.dismissed else review.open
    if listing.kind:
        found = [finding for finding in found if finding.concern is listing.kind]
    if listing.severity == "minor":
        found = []

    shown = found[listing.window]
    server_names = ServerNames(server)
    for finding in shown:
        server_names.learn(finding.culprits[:_ACTORS_LISTED])
    described = [_describe(finding, review, personas, server_names) for finding in shown]
    return Findings(findings=described, total=len(found), next_page=listing.next_page(len(found)))


def _describe(
    finding: findings.Finding, review: Review, personas: list[PromptPersona], server_names: ServerNames
) -> Finding:
    return Finding(
        kind=finding.concern,
        severity="serious",
        in_prompt=any(group.key in slots.numbers for slots in review.prompts for group in finding.groups),
        reasons=[group.first.reason for group in finding.groups],
        group_ids=[str(group.first.id) for group in finding.groups],
        persona_ids=[str(persona.id) for persona in personas if finding.touches([persona.lineage])],
        actors=[describe_giver(row, server_names) for row in finding.culprits[:_ACTORS_LISTED]],
        signs=list(finding.tricks),
        names=list(finding.names),
    )
