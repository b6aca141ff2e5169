import re
import sys
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser

from conditioning_admin.bot.models import Server
from conditioning_admin.bot.rows import server_rows
from conditioning_admin.ledger.log_lines import rows_phrase
from conditioning_admin.management.server_command import ServerCommand, find_persona, find_server, printable
from conditioning_admin.pages.forms import ServerId
from conditioning_admin.permissions.authors import Author
from conditioning_admin.transfer.formats.dates import DATE_ORDERS
from conditioning_admin.transfer.formats.decoding import UnclearEncoding
from conditioning_admin.transfer.formats.entries import MAX_BYTES, Options
from conditioning_admin.transfer.formats.reading import read_file
from conditioning_admin.transfer.importing import BadImport, new_prompts, plan_import
from conditioning_admin.transfer.matching import Choices, CreateFor, admit, unsaved_server


class Command(ServerCommand):
    help = "Adds the new rows of a JSON or CSV file. Prints the prompt diff, then the id that undoes it."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", help="or - for standard input")
        parser.add_argument("--server", required=True, metavar="DISCORD_ID")
        parser.add_argument("--persona", metavar="NAME", help="give every row to this persona")
        parser.add_argument("--date-order", choices=DATE_ORDERS, help="how to read a date like 01/02/2026")
        parser.add_argument("--encoding", metavar="NAME", help="such as utf-8 or cp1250, in place of a guess")
        parser.add_argument(
            "--skip-unknown-actors", action="store_true", help="leave out their rows instead of stopping"
        )
        parser.add_argument(
            "--create-missing",
            action="store_true",
            help="standalone, create the server, personas and members that do not exist",
        )
        parser.add_argument("--dry-run", action="store_true", help="print the diff and write nothing")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["create_missing"] and settings.ATTACHED:
            raise CommandError("--create-missing works only standalone. The bot creates its own members.")
        data = _read(options["file"])
        server = _server(data, options)
        try:
            found = plan_import(server, data, _choices(server, options))
        except UnclearEncoding as unclear:
            lines = [f"  --encoding {one.encoding:<13} {printable(one.sample)}" for one in unclear.readings]
            raise CommandError("\n".join([str(unclear), *lines])) from None
        except BadImport as bad:
            raise CommandError(_report(bad)) from None
        del data  # Up to 50 MB, which the rest of the import does not need.

        for note in found.notes:
            self.stdout.write(note)
        if found.is_empty:
            self.stdout.write(found.nothing)
            return
        if server._state.adding:
            self.stdout.write(f"It creates the server {server.server_disc_id}.")
        if options["dry_run"]:
            plan = found.plan
            self.print_diffs(new_prompts(found))
        else:
            plan = admit(found.newcomers, found.plan, Author.shell())
        self.show_then_apply(plan, f"import {rows_phrase(len(plan.edits))}", dry_run=options["dry_run"])


def _read(name: str) -> bytes:
    """The file's bytes. It stops one byte past the limit, which is enough for the file to be refused."""
    try:
        if name == "-":
            return sys.stdin.buffer.read(MAX_BYTES + 1)
        with Path(name).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CommandError(f"Cannot read {name}: {error.strerror}.") from error


def _server(data: bytes, options: dict[str, Any]) -> Server:
    """The server to import into.

    A mistyped id must not create one. So a missing server is created only with --create-missing, or when
    the file was exported from that same id.
    """
    server_id = options["server"]
    try:
        return find_server(server_id)
    except CommandError as missing:
        if settings.ATTACHED or not re.fullmatch(ServerId.regex, server_id):
            raise
        if options["create_missing"]:
            return unsaved_server(server_id)
        if read_file(data, Options(encoding=options["encoding"])).server_ids == {server_id}:
            return unsaved_server(server_id)
        raise CommandError(f"{missing} To create it, add --create-missing.") from None


def _choices(server: Server, options: dict[str, Any]) -> Choices:
    into = None
    if options["persona"] is not None:
        into = find_persona(server, options["persona"]).persona
    if options["create_missing"]:
        create_for = CreateFor.ALL_ROWS
    elif server_rows(server).exists():
        create_for = CreateFor.NO_ROWS
    else:
        create_for = CreateFor.EXPORTED_ROWS  # A server with no feedback yet takes a backup whole.
    return Choices(
        into=into,
        date_order=options["date_order"],
        skip_unknown_actors=options["skip_unknown_actors"],
        encoding=options["encoding"],
        create_for=create_for,
    )


def _report(bad: BadImport) -> str:
    lines = [str(bad)]
    for row, field, message in bad.problems:
        where = "File" if row is None else f"Row {row}"
        if field:
            where += f", {field}"
        lines.append(f"{where}: {message.text()}")
    lines += bad.notes
    if bad.could_create:
        lines.append("To create the missing members and personas, add --create-missing.")
    return "\n".join(lines)
