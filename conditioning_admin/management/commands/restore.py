from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser, call_command
from django.db import connection

from conditioning_admin.installation.command_line import command_line
from conditioning_admin.management import backups
from conditioning_admin.management.commands.reconcile import reconcile
from conditioning_admin.management.server_command import ServerCommand
from project import environment


class Command(ServerCommand):
    help = (
        "Replaces the dashboard's data with a backup, and keeps what it replaces. Stop the dashboard first."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="a backup, or our SQLite database itself")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        if connection.vendor == "postgresql":
            raise CommandError(
                "The dashboard's data is on PostgreSQL. Stop the dashboard, restore it with pg_restore, "
                f"and then run: {command_line('migrate')} and {command_line('reconcile')}"
            )
        try:
            with backups.restoring(file) as (kept, key):
                names = ", ".join(sorted(path.name for path in kept.glob("*")))
                if names:
                    self.stdout.write(f"What was here is kept in {kept}: {names}")
                self._use_key(key)
                call_command("migrate", interactive=False, verbosity=0)
                replaced = kept / backups.DATABASE
                self.stdout.write(reconcile(replaced if replaced.exists() else None))
                connection.close()
        except OSError as error:
            raise CommandError(f"{file} was not restored: {error}") from None
        self.stdout.write(f"Restored {file} into {settings.DATA_DIR}.")

    def _use_key(self, key: str) -> None:
        lost = "everyone is signed out and webhooks must be pasted again"
        if not key:
            self.stdout.write(f"No secret key came with it. Unless it was made with the one in use, {lost}.")
        elif not environment.text("SECRET_KEY"):
            settings.SECRET_KEY = key  # This process started with the old one.
        elif key != settings.SECRET_KEY:
            self.stdout.write(f"SECRET_KEY is not the backup's key. Remove that setting, or {lost}.")
