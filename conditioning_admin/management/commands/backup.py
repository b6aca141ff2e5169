import sqlite3
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.db import connection

from conditioning_admin.management import backups
from conditioning_admin.management.server_command import ServerCommand


class Command(ServerCommand):
    help = "Writes the dashboard's database and secret key to one new file. The dashboard can keep running."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="such as backup.zip")

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        if connection.vendor == "postgresql":
            raise CommandError(
                "The dashboard's data is on PostgreSQL. Back it up with pg_dump --format=custom of "
                "DATABASE_URL. Keep SECRET_KEY with it or, if that is not set, secret_key from DATA_DIR."
            )
        try:
            backups.back_up(file)
        except OSError as error:
            raise CommandError(f"{file} could not be written ({error.strerror}).") from None
        except sqlite3.Error as error:
            raise CommandError(f"The database could not be copied to {file} ({error}).") from None
        self.stdout.write(f"Backed up to {file}. It has the secret key, so keep it private.")
