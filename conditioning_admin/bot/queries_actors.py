"""Gives saved rows back their actors' Discord ids and names, which are not saved with them."""

from collections.abc import Sequence

from conditioning_admin.bot.models_bot import Persona, Server
from conditioning_admin.bot.queries_nicknames import named_users
from conditioning_admin.bot.rows import chunks
from conditioning_admin.prompt.rows import Row


def named_rows(server: Server, rows: Sequence[Row]) -> list[Row]:
    """The rows with their actors' ids and names, in the same order. One whose actor is gone is unchanged."""
    user_ids = {row.user_id for row in rows if row.user_id is not None}
    members = {}
    for some_ids in chunks(user_ids):
        for pk, member_id, name in named_users(server, pk__in=some_ids):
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
