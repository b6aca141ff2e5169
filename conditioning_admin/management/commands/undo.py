from typing import Any

from django.core.management.base import CommandError, CommandParser

from conditioning_admin.ledger import undoing
from conditioning_admin.ledger.models import Change
from conditioning_admin.management.server_command import ServerCommand, printable
from conditioning_admin.permissions.authors import Author
from conditioning_admin.rules.queries import lasting_rules


class Command(ServerCommand):
    help = "Undoes a change, by its id or as a server's latest."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("change_id", nargs="?", type=int, metavar="CHANGE_ID")
        parser.add_argument("--last", action="store_true", help="the newest change that is not undone yet")
        parser.add_argument("--server", metavar="DISCORD_ID")

    def handle(self, *args: Any, change_id: int | None, last: bool, **options: Any) -> None:
        server = options["server"]
        if last and server and change_id is None:
            change = undoing.last_undoable(server)
            if change is None:
                raise CommandError(f"Server {server} has no change that can be undone.")
        elif change_id is not None and not last:
            change = Change.objects.filter(pk=change_id).first()
            if change is None or (server and change.server_disc_id != server):
                raise CommandError(f"There is no change {change_id}. History shows each change's id.")
        else:
            raise CommandError("Give either a change's id, or --last with --server.")
        undone = undoing.undo(change, Author.shell())
        message = " ".join([undone.message, *lasting_rules(change)])
        self.stdout.write(printable(f"Change {change.pk}: {change.summary}\n{message}"))
