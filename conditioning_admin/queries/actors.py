"""Gives saved rows back their actors' Discord ids and names, which are not saved with them."""

from collections.abc import Sequence

from conditioning_admin.models.bot import Persona, Server
from conditioning_admin.prompt.rows import Row
from conditioning_admin.queries.nicknames import named_users
from conditioning_admin.queries.rows import chunks


def named_rows(server: Server, rows: Sequence[Row]) -> list[Row]:
    """In the same order. A row whose actor is gone stays as it is."""
    members = {}
    for user_ids in chunks({row.user_id for row in rows if row.user_id is not None}):
        for pk, member_id, name in named_users(server, pk__in=user_ids):
            members[pk] = member_id, name
    personas = dict(Persona.objects.filter(server_id=server.pk).values_list("pk", "persona_nickname"))

    named = []
    for row in rows:
        if row.user_id in members:
            member_id, name = members[row.user_id]
            named.append(row._replace(member_id=member_id, actor_name=name))
        elif row.persona_id in personas:
            named.append(row._replace(actor_name=personas[row.persona_id]))
        else:
            named.append(row)
    return named
