"""One boolean column of the bot's settings, for one persona or server."""

import json
import uuid
from dataclasses import asdict, dataclass

from django.conf import settings

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import PersonaConfig, Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.settings import Capability, quote
from conditioning_admin.bot.sql import execute, is_sqlite
from conditioning_admin.ledger import tables
from conditioning_admin.ledger.models import Change, Kind, SavedFlag
from conditioning_admin.permissions.models import Level

FLAG_KINDS = (Kind.SWITCH, Kind.CAPABILITY)


@dataclass(frozen=True)
class Flag:
    owner_ref: str
    """A reference to the persona or server."""
    table: str
    column: str
    default: bool
    label: str

    @classmethod
    def of(cls, saved: SavedFlag) -> "Flag":
        return cls(saved.owner_ref, saved.table, saved.column, saved.default, saved.label)

    @property
    def level_needed(self) -> Level:
        """We cannot tell a manager what an unknown capability does, so only an operator changes one."""
        is_switch = self.table == PersonaConfig._meta.db_table
        if is_switch or Capability(self.table, self.column, self.default, self.default).is_known:
            return Level.MANAGER
        return Level.OPERATOR

    def saved(self, value: bool, undoes: int | None = None) -> SavedFlag:
        return SavedFlag(**asdict(self), value=value, undoes=undoes)

    def read(self, *, lock: bool = False) -> bool:
        model, pk = refs.parse(self.owner_ref)
        sql = f"SELECT {quote(self.column)} FROM {quote(self.table)} WHERE {model._meta.pk.column} = %s"
        if lock and not is_sqlite():
            tables.hold(model, [pk])
            sql += " FOR UPDATE NOWAIT"
        found = execute(sql, [pk])
        value = found[0][0] if found else None
        return self.default if value is None else bool(value)

    def write(self, value: bool) -> None:
        model, pk = refs.parse(self.owner_ref)
        key = model._meta.pk.column
        column = quote(self.column)
        execute(
            f"INSERT INTO {quote(self.table)} ({key}, {column}) VALUES (%s, %s) "
            f"ON CONFLICT ({key}) DO UPDATE SET {column} = %s",
            [pk, value, value],
        )


def saved_by(change: Change) -> list[SavedFlag]:
    if (change.undoes or change).kind not in FLAG_KINDS:
        return []
    return list(SavedFlag.objects.filter(batch__change=change).order_by("pk"))


def lineages_of(server: Server) -> set[int]:
    """A capability can change what is found in any prompt."""
    return {persona.lineage for persona in prompt_personas(server)}


def notify_bot(server_disc_id: str) -> None:
    """A sharded bot drops its cached settings when the transaction commits. Others do not listen."""
    if settings.ATTACHED:
        message = {"v": 1, "s": str(uuid.uuid4()), "k": "tomoriState", "a": [[server_disc_id]]}
        execute("SELECT pg_notify('tomori_cache', %s)", [json.dumps(message, separators=(",", ":"))])
