from typing import Any

from django.core.management.base import CommandError, CommandParser

from conditioning_admin.bot.models import BotUser
from conditioning_admin.management.server_command import ServerCommand, find_server
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.text import storable
from conditioning_admin.servers import forgetting
from conditioning_admin.servers.setup import stored_id


class Command(ServerCommand):
    help = "Erases a member's words from one server, and from all that the dashboard keeps. There is no undo."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--server", required=True, metavar="DISCORD_ID")
        parser.add_argument("--member", required=True, metavar="ID", help="their Discord id, or your bot's")
        parser.add_argument("--yes", action="store_true", help="go ahead, though it cannot be undone")

    def handle(self, *args: Any, **options: Any) -> None:
        server = find_server(options["server"])
        member = BotUser.objects.filter(user_disc_id=stored_id(storable(options["member"]))).first()
        if member is None:
            raise CommandError(f"There is no member with the id {options['member']!r}.")
        if not options["yes"]:
            raise CommandError("This cannot be undone, so nothing was erased. To go ahead, add --yes.")
        forgetting.erase(server, member, Author.shell())
        self.stdout.write("None of that member's feedback on this server is left, here or in the bot.")
