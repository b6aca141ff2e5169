"""Makes and empties the dashboard's own database, as quickly as can be."""

import hashlib
import os
import shutil

from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction

from tests.support.processes import ROOT

_FILLED_BY_MIGRATING = {"django_migrations", "django_content_type", "auth_permission"}


def create():
    """Migrating takes over a second, so the result is kept until a migration or a library changes."""
    if connection.vendor != "sqlite":
        call_command("migrate", verbosity=0)
        return
    database = settings.DATABASES["default"]["NAME"]
    kept = ROOT / ".pytest_cache" / f"migrated-{_digest_of_migrations()}.sqlite3"
    if kept.exists():
        shutil.copy(kept, database)
        return
    call_command("migrate", verbosity=0)
    connection.close()
    kept.parent.mkdir(exist_ok=True)
    unfinished = kept.with_suffix(f".{os.getpid()}")
    shutil.copy(database, unfinished)
    unfinished.replace(kept)


def empty():
    with connection.constraint_checks_disabled(), transaction.atomic(), connection.cursor() as cursor:
        # Emptying a table rewrites it and its indexes even if it has no rows, and most have none.
        tables = set(connection.introspection.table_names(cursor)) - _FILLED_BY_MIGRATING
        probes = [f"SELECT '{table}' WHERE EXISTS (SELECT 1 FROM {table})" for table in sorted(tables)]
        for (table,) in cursor.execute(" UNION ALL ".join(probes)).fetchall():
            cursor.execute(f"DELETE FROM {table}")


def _digest_of_migrations():
    app = ROOT / "conditioning_admin"
    digest = hashlib.sha256(repr([settings.ATTACHED, settings.INSTALLED_APPS]).encode())
    for path in [*sorted(app.glob("migrations/*.py")), app / "bot" / "router.py", ROOT / "requirements.txt"]:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
