"""How saved records name a server, user or persona.

A serial id alone will not do: a reset of the bot reuses ids, and a deleted user can return as a new one.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from conditioning_admin.models.bot import BotUser, Persona, Server
from conditioning_admin.prompt.rows import Row
from conditioning_admin.queries.filters import Actor
from conditioning_admin.queries.rows import chunks

Subject = Server | BotUser | Persona
_MODELS: dict[str, type[Subject]] = {"server": Server, "user": BotUser, "persona": Persona}
_NOUNS = {model: noun for noun, model in _MODELS.items()}


def _ref(model: type[Subject], pk: int, created_at: datetime | None) -> str:
    # The time as stored, so that correcting BOT_TIME_ZONE does not make everyone a stranger.
    return f"{_NOUNS[model]}:{pk}:{created_at.replace(tzinfo=None).isoformat() if created_at else ''}"


def ref_of(subject: Subject) -> str:
    return _ref(type(subject), subject.pk, subject.created_at)


def parse(ref: str) -> tuple[type[Subject], int]:
    noun, pk, _ = ref.split(":", 2)
    return _MODELS[noun], int(pk)


def actor_of(ref: str) -> Actor:
    model, pk = parse(ref)
    return Actor(pk, None) if model is BotUser else Actor(None, pk)


def current_refs(model: type[Subject], ids: Iterable[int]) -> dict[int, str]:
    return {
        pk: _ref(model, pk, created_at)
        for chunk in chunks(set(ids))
        for pk, created_at in model._default_manager.filter(pk__in=chunk).values_list("pk", "created_at")
    }


def ref_of_actor(actor: Actor) -> str | None:
    model, pk = (Persona, actor.persona_id) if actor.user_id is None else (BotUser, actor.user_id)
    return next(iter(current_refs(model, [pk or 0]).values()), None)


def actor_refs(rows: list[Row]) -> dict[Actor, str]:
    """Leaves out actors who are gone."""
    users = current_refs(BotUser, (row.user_id for row in rows if row.user_id is not None))
    personas = current_refs(Persona, (row.persona_id for row in rows if row.persona_id is not None))
    return {Actor(pk, None): ref for pk, ref in users.items()} | {
        Actor(None, pk): ref for pk, ref in personas.items()
    }


def present(refs: Iterable[str]) -> set[str]:
    wanted = set(refs)
    ids: dict[type[Subject], list[int]] = defaultdict(list)
    for model, pk in map(parse, wanted):
        ids[model].append(pk)
    return wanted & {ref for model, pks in ids.items() for ref in current_refs(model, pks).values()}
