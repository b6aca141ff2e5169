"""One boolean column of the bot's settings, for one persona or server."""

import json
import uuid
from dataclasses import dataclass

from django.conf import settings

from conditioning_admin.digests import digest
from conditioning_admin.levels import Level
from conditioning_admin.models.bot_settings import PersonaConfig
from conditioning_admin.models.changes import Entry
from conditioning_admin.queries import refs
from conditioning_admin.queries.capabilities import Capability, quote
from conditioning_admin.services.changes import tables


@dataclass(frozen=True)
class Flag:
    owner: str
    """A reference to the persona or server."""
    table: str
    column: str
    default: bool
    label: str

    @classmethod
    def of(cls, entry: Entry) -> "Flag":
        stored = entry.after or {}
        return cls(entry.subject, stored["table"], stored["column"], stored["default"], stored["label"])

    @property
    def level_needed(self) -> Level:
        """We cannot tell a manager what an unknown capability does, so only an operator changes one."""
        is_switch = self.table == PersonaConfig._meta.db_table
        if is_switch or Capability(self.table, self.column, self.default, self.default).is_known:
            return Level.MANAGER
        return Level.OPERATOR

    def entry(self, before: bool, after: bool, undoes: int | None = None) -> Entry:
        stored = {"table": self.table, "column": self.column, "default": self.default, "label": self.label}
        return Entry(
            subject=self.owner,
            key=digest(self.owner, self.table, self.column),
            before=stored | {"value": before},
            after=stored | {"value": after},
            undoes=undoes,
        )

    def read(self, *, lock: bool = False) -> bool:
        model, pk = refs.parse(self.owner)
        sql = f"SELECT {quote(self.column)} FROM {quote(self.table)} WHERE {model._meta.pk.column} = %s"
        if lock and tables.is_postgresql():
            tables.hold(model, [pk])
            sql += " FOR UPDATE NOWAIT"
        found = tables.execute(sql, [pk])
        if not found:
            return self.default
        [value] = found[0]
        if value is None:
            return self.default
        return bool(value)

    def write(self, value: bool) -> None:
        model, pk = refs.parse(self.owner)
        key = model._meta.pk.column
        column = quote(self.column)
        tables.execute(
            f"INSERT INTO {quote(self.table)} ({key}, {column}) VALUES (%s, %s) "
            f"ON CONFLICT ({key}) DO UPDATE SET {column} = %s",
            [pk, value, value],
        )


def is_flag(entry: Entry) -> bool:
    return "column" in (entry.after or {})


def values_of(entry: Entry) -> tuple[bool, bool]:
    """The flag's value before the entry, and after it."""
    before = entry.before or {}
    after = entry.after or {}
    return before["value"], after["value"]


def holds(entry: Entry, *, lock: bool = False) -> bool:
    """Whether the flag still has the value that the entry gave it."""
    _before, after = values_of(entry)
    return Flag.of(entry).read(lock=lock) == after


def notify_bot(server_disc_id: str) -> None:
    """A sharded bot drops its cached settings when the transaction commits. Others do not listen."""
    if settings.ATTACHED:
        message = {"v": 1, "s": str(uuid.uuid4()), "k": "tomoriState", "a": [[server_disc_id]]}
        tables.execute("SELECT pg_notify('tomori_cache', %s)", [json.dumps(message, separators=(",", ":"))])
