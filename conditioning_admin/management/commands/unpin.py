from typing import Any

from django.core.management.base import CommandError, CommandParser

from conditioning_admin.ledger import pins
from conditioning_admin.ledger.log_lines import groups_phrase
from conditioning_admin.ledger.models import Pin
from conditioning_admin.lessons.services import stop_choosing
from conditioning_admin.management.server_command import ServerCommand, find_server
from conditioning_admin.permissions.authors import Author


class Command(ServerCommand):
    help = "Gives every pinned or chosen row its real time back, and turns off the rules that choose lessons."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--all", action="store_true", help="every pin")
        parser.add_argument("--server", metavar="DISCORD_ID", help="only this server's")

    def handle(self, *args: Any, **options: Any) -> None:
        if not options["all"]:
            raise CommandError("Add --all to end every pin. To unpin one group, use its page.")
        servers = [find_server(options["server"])] if options["server"] else pins.servers_with_pins()
        stopped = stop_choosing(servers[0] if options["server"] else None, Author.shell())
        if stopped:
            self.stdout.write("Lessons are no longer chosen, and their rows have their real times.")
        groups = sum(pins.unpin_all(server, Author.shell()) for server in servers)
        if groups:
            self.stdout.write(f"Unpinned {groups_phrase(groups)}.")
        if not options["server"] and Pin.objects.exists():
            raise CommandError(
                "Some pins were not ended, because their servers are not in this database. If the dashboard "
                "is attached, run this with the same BOT_ENV_FILE or BOT_DATABASE_URL."
            )
        if not groups:
            self.stdout.write("Nothing is pinned.")
