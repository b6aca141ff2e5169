import codecs
import shutil
from pathlib import Path
from typing import Any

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
        output = Path(options["output"]) if options["output"] else None
        named_format = "csv" if output and output.suffix.lower() == ".csv" else "json"
        with export_file(server, lineages, options["format"] or named_format) as file:
            if output is None:
                for line in codecs.iterdecode(file, "utf-8"):
                    self.stdout.write(line, ending="")
                return
            try:
                with output.open("wb") as saved:
                    shutil.copyfileobj(file, saved)
            except OSError as error:
                raise CommandError(f"Cannot write {output}: {error.strerror}.") from error
