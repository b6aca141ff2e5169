import codecs
import shutil
from pathlib import Path
from typing import IO, Any

from django.core.management.base import CommandError, CommandParser

from conditioning_admin.management.server_command import ServerCommand, find_persona, find_server
from conditioning_admin.transfer.exporting import FORMATS, all_lineages, export_file


class Command(ServerCommand):
    help = "Writes a server's conditioning, or one persona's, as JSON or CSV."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--server", required=True, metavar="DISCORD_ID")
        parser.add_argument("--persona", metavar="NAME")
        parser.add_argument("--format", choices=FORMATS, help="json, unless --output ends in .csv")
        parser.add_argument("--output", type=Path, metavar="FILE", help="in place of standard output")

    def handle(self, *args: Any, **options: Any) -> None:
        server = find_server(options["server"])
        lineages = all_lineages(server)
        if options["persona"] is not None:
            lineages = [find_persona(server, options["persona"])]
        output = options["output"]
        with export_file(server, lineages, options["format"] or _format_of(output)) as file:
            if output:
                _save(file, Path(output))
            else:
                for line in codecs.iterdecode(file, "utf-8"):
                    self.stdout.write(line, ending="")


def _format_of(output: Path | str | None) -> str:
    if output and Path(output).suffix.lower() == ".csv":
        return "csv"
    return "json"


def _save(file: IO[bytes], path: Path) -> None:
    try:
        with path.open("wb") as saved:
            shutil.copyfileobj(file, saved)
    except OSError as error:
        raise CommandError(f"Cannot write {path}: {error.strerror}.") from error
