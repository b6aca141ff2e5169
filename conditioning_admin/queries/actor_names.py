"""Gives rows from our own tables the actors' ids and names that rows from the bot's table come with."""

from collections.abc import Sequence

from conditioning_admin.models.bot import Persona, Server
from conditioning_admin.prompt.rows import Row
from conditioning_admin.queries.nicknames import named_users
from conditioning_admin.queries.rows import chunks


def with_actor_names(server: Server, rows: Sequence[Row]) -> list[Row]:
    """The same rows in the same order. Those that name their actor already cost no query."""
    unnamed = [row for row in rows if _is_unnamed(row)]
    members = {}
    for user_ids in chunks({row.user_id for row in unnamed if row.user_id}):
        for user_id, member_id, name in named_users(server, pk__in=user_ids):
            members[user_id] = (member_id, name)
    personas = Persona.objects.filter(pk__in={row.persona_id for row in unnamed if row.persona_id})
    persona_names = dict(personas.values_list("pk", "persona_nickname"))

    named = []
    for row in rows:
        if _is_unnamed(row) and row.user_id in members:
            member_id, name = members[row.user_id]
            named.append(row._replace(member_id=member_id, actor_name=name))
        elif _is_unnamed(row) and row.persona_id in persona_names:
            named.append(row._replace(actor_name=persona_names[row.persona_id]))
        else:
            named.append(row)
    return named


def _is_unnamed(row: Row) -> bool:
    return row.member_id is None and row.actor_name is None
