import sys
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from conditioning_admin.formats.dates import DATE_ORDERS
from conditioning_admin.formats.entries import MAX_BYTES
from conditioning_admin.formats.problems import Problem
from conditioning_admin.management.server_command import ServerCommand, find_persona, find_server
from conditioning_admin.phrases import rows_phrase
from conditioning_admin.services.importing.planning import BadImport, Choices, plan_import


class Command(ServerCommand):
    help = "Adds the new rows of a JSON or CSV file. Prints the prompt diff, then the id that undoes it."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", help="or - for standard input")
        parser.add_argument("--server", required=True, metavar="DISCORD_ID")
        parser.add_argument("--persona", metavar="NAME", help="give every row to this persona")
        parser.add_argument("--date-order", choices=DATE_ORDERS, help="how to read a date like 01/02/2026")
        parser.add_argument(
            "--skip-unknown-actors", action="store_true", help="leave out their rows instead of stopping"
        )
        parser.add_argument("--dry-run", action="store_true", help="print the diff and write nothing")

    def handle(self, *args: Any, **options: Any) -> None:
        server = find_server(options["server"])
        into = None if options["persona"] is None else find_persona(server, options["persona"]).learner
        choices = Choices(into, options["date_order"], options["skip_unknown_actors"])
        try:
            found = plan_import(server, _read(options["file"]), choices)
        except BadImport as bad:
            raise CommandError("\n".join([str(bad), *map(_line, bad.problems)])) from None
        for note in found.notes:
            self.stdout.write(note)
        if not found.plan.edits:
            self.stdout.write(found.nothing)
            return
        size = rows_phrase(len(found.plan.edits))
        self.review_then_apply(found.plan, f"import {size}", dry_run=options["dry_run"])


def _line(problem: Problem) -> str:
    place = [f"Row {problem.row}" if problem.row else "File", problem.field]
    return f"{', '.join(filter(None, place))}: {problem.message.text()}"


def _read(name: str) -> bytes:
    """One byte past the limit is enough for the reader to refuse it."""
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CommandError(f"Cannot read {name}: {error.strerror}.") from error
