import json
from datetime import UTC, datetime
from typing import Any

from django.core.management.base import CommandError, CommandParser

from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.discord.lookups import look_up
from conditioning_admin.discord.names import ServerNames, with_names
from conditioning_admin.history.recording import prompt_then
from conditioning_admin.management.server_command import ServerCommand, find_persona, find_server, printable
from conditioning_admin.pages import labels
from conditioning_admin.pages.reader import as_iso
from conditioning_admin.prompt.block import Block, build_block


class Command(ServerCommand):
    help = "Prints the conditioning block that the bot sends for a persona."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--server", required=True, metavar="DISCORD_ID")
        parser.add_argument("--persona", required=True, metavar="NAME")
        parser.add_argument("--raw", action="store_true", help="leave mentions and macros unconverted")
        parser.add_argument("--json", action="store_true", help="print the whole item, or null")
        parser.add_argument(
            "--at", metavar="TIME", help="as it was at this ISO time; UTC if it has no offset"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        lineage = find_persona(find_server(options["server"]), options["persona"])
        if options["at"]:
            block = self._block_then(lineage, options["at"])
        else:
            block = build_block(slots_of(lineage))
        if not options["raw"]:
            block = self._with_every_name(block, lineage.server)
        if block.absence:
            self.stderr.write(f"No block. {labels.ABSENCES[block.absence]}")
        if options["json"]:
            self.stdout.write(json.dumps(block.item, ensure_ascii=False))
        elif block.lines:
            # A program or a file gets exactly what the bot sends.
            self.stdout.write(printable(block.text) if self.stdout.isatty() else block.text)

    def _block_then(self, lineage: Lineage, text: str) -> Block:
        try:
            moment = datetime.fromisoformat(as_iso(text))
        except ValueError:
            raise CommandError(f"--at takes a time like 2026-03-01T22:15:00+01:00, not {text!r}.") from None
        past = prompt_then(lineage, moment.replace(tzinfo=moment.tzinfo or UTC))
        if not past.is_complete:
            self.stderr.write("This text is incomplete: a member or persona in it has been erased.")
        if following := past.replaced_by:
            stretch = f"{following.unsure_from:%Y-%m-%d %H:%M:%S} and {following.at:%Y-%m-%d %H:%M:%S} UTC"
            self.stderr.write(f"The prompt changed between {stretch}. This is how it was before.")
        return build_block(past.slots)

    def _with_every_name(self, block: Block, server: Server) -> Block:
        """Asks Discord, a batch at a time, until it has every name that the block mentions."""
        while True:
            server_names = ServerNames(server)
            named = with_names(block, server_names)
            wanted = server_names.answers.wanted
            if not wanted:
                return named
            if not look_up(wanted, most_calls=100, patience=10):
                self.stderr.write("Discord did not answer, so some mentions may be left as they are.")
                return named
