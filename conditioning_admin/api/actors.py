"""How replies name whoever gave a row."""

from pydantic import BaseModel

from conditioning_admin.api.values import id_or_null
from conditioning_admin.bot.rows import Actor
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.prompt.rows import Row
from conditioning_admin.servers.setup import public_id


class Giver(BaseModel):
    member_id: str | None
    persona_id: str | None
    name: str
    filter_id: str


def describe_giver(row: Row, server_names: ServerNames) -> Giver:
    member_id = None
    if row.member_id:
        member_id = public_id(row.member_id)
    return Giver(
        member_id=member_id,
        persona_id=id_or_null(row.persona_id),
        name=server_names.person(row.member_id, row.actor_name).name,
        filter_id=str(Actor.of(row)),
    )
