from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.files import locks
from django.core.management import CommandError
from django.core.management.commands import migrate
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

_BOT_TABLES = {"conditioning_history", "personas", "tomoris"}
_LOCK = 0x636F6E64  # Any number that no other program uses. This one spells "cond".


class Command(migrate.Command):
    """Django's command, but it refuses the bot's database, where it would create `django_migrations`."""

    def execute(self, *args: Any, **options: Any) -> Any:
        if options["database"] != "default":
            raise CommandError("The bot's database is never migrated from here. Leave out --database.")
        with _one_at_a_time():
            # Standalone, our own migrations make tables with the bot's names, so the names alone do not tell.
            applied = MigrationRecorder(connection).applied_migrations()
            is_ours = any(app == "conditioning_admin" for app, _name in applied)
            if not is_ours and _BOT_TABLES.intersection(connection.introspection.table_names()):
                raise CommandError(
                    "DATABASE_URL is a bot's database, where the dashboard must create nothing. Put that "
                    "address in BOT_DATABASE_URL, and remove DATABASE_URL or give it an empty database."
                )
            return super().execute(*args, **options)


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    """Instances that start together take turns."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [_LOCK])
        try:
            yield
        finally:
            connection.close()
    else:
        with (settings.DATA_DIR / "migrate.lock").open("a") as file:
            locks.lock(file, locks.LOCK_EX)
            yield
