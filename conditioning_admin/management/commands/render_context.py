import json
from typing import Any

from django.core.management.base import CommandParser

from conditioning_admin import labels
from conditioning_admin.management.server_command import ServerCommand, find_persona, find_server
from conditioning_admin.queries.slots import current_block


class Command(ServerCommand):
    help = "Prints the conditioning block that the bot sends for a persona."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--server", required=True, metavar="DISCORD_ID")
        parser.add_argument("--persona", required=True, metavar="NAME")
        parser.add_argument("--raw", action="store_true", help="leave mentions and macros unconverted")
        parser.add_argument("--json", action="store_true", help="print the whole item, or null")

    def handle(self, *args: Any, **options: Any) -> None:
        lineage = find_persona(find_server(options["server"]), options["persona"])
        block = current_block(lineage, raw=options["raw"], wait=True)
        if block.absence:
            self.stderr.write(f"No block. {labels.ABSENCES[block.absence]}")
        if options["json"]:
            self.stdout.write(json.dumps(block.item, ensure_ascii=False))
        elif block.lines:
            self.stdout.write(block.text)
