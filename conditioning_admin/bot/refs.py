"""How saved records name a server, user or persona.

A serial id alone will not do: a reset of the bot reuses ids, and a deleted user can return as a new one.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime

from conditioning_admin.bot import sql
from conditioning_admin.bot.models import BotUser, Persona, Server
from conditioning_admin.bot.rows import Actor, chunks, named_users
from conditioning_admin.prompt.rows import Row, grouped

Referable = Server | BotUser | Persona
_MODELS: dict[str, type[Referable]] = {"server": Server, "user": BotUser, "persona": Persona}
_NOUNS = {model: noun for noun, model in _MODELS.items()}


def _ref(model: type[Referable], pk: int, created_at: datetime | None) -> str:
    # The time as stored, so that correcting BOT_TIME_ZONE does not make everyone a stranger.
    time = created_at.replace(tzinfo=None).isoformat() if created_at else ""
    return f"{_NOUNS[model]}:{pk}:{time}"


def ref_of(stored: Referable) -> str:
    """Its kind, serial id and time of creation, such as `user:12:2026-01-31T09:00:00`."""
    return _ref(type(stored), stored.pk, stored.created_at)


def parse(ref: str) -> tuple[type[Referable], int]:
    """The model and the serial id in a reference."""
    noun, pk, _created_at = ref.split(":", 2)
    return _MODELS[noun], int(pk)


def actor_of(ref: str) -> Actor:
    model, pk = parse(ref)
    return Actor(user_id=pk, persona_id=None) if model is BotUser else Actor(user_id=None, persona_id=pk)


def current_refs(model: type[Referable], ids: Iterable[int]) -> dict[int, str]:
    """The reference of whoever has each serial id now. An id that nobody has is left out."""
    table, id_column = model._meta.db_table, model._meta.pk.column
    refs = {}
    for chunk in chunks(set(ids)):
        placeholders = sql.placeholders_for(chunk)
        statement = f"SELECT {id_column}, created_at FROM {table} WHERE {id_column} IN ({placeholders})"
        for pk, created_at in sql.execute(statement, chunk):
            refs[pk] = _ref(model, pk, created_at)
    return refs


def current_server(server_disc_id: str, server_ref: str) -> Server | None:
    """The server that a record is about. None if the bot has deleted it, or has made it again since."""
    server = Server.objects.filter(server_disc_id=server_disc_id).first()
    return server if server and ref_of(server) == server_ref else None


def ref_of_actor(actor: Actor) -> str | None:
    """The actor's reference, or None if the bot has deleted them."""
    return actor_refs([actor]).get(actor)


def actor_refs(rows: Sequence[Row | Actor]) -> dict[Actor, str]:
    """The reference of each row's actor. Leaves out actors who are gone."""
    user_ids = {row.user_id for row in rows if row.user_id is not None}
    persona_ids = {row.persona_id for row in rows if row.persona_id is not None}
    members = {Actor(pk, None): ref for pk, ref in current_refs(BotUser, user_ids).items()}
    return members | {Actor(None, pk): ref for pk, ref in current_refs(Persona, persona_ids).items()}


def present(refs: Iterable[str]) -> set[str]:
    """Those of the references whose server, user or persona still exists."""
    wanted = set(refs)
    current: set[str] = set()
    for model, ids in grouped(map(parse, wanted)).items():
        current.update(current_refs(model, ids).values())
    return wanted & current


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


def present_actors(actor_refs: Iterable[str]) -> dict[str, Actor]:
    """Each reference's actor, leaving out anyone whom the bot has deleted or whose id is now another's."""
    return {ref: actor_of(ref) for ref in present(ref for ref in actor_refs if ref)}


def persona_refs(server: Server) -> dict[str, Persona]:
    personas = Persona.objects.filter(server_id=server.pk).order_by("is_alter", "pk")
    return {ref_of(persona): persona for persona in personas}
