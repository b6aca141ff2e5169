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

    def handle(self, *args: Any, **options: Any) -> None:
        change_id = options["change_id"]
        if options["last"] and options["server"] and change_id is None:
            change = _last_change(options["server"])
        elif change_id is not None and not options["last"]:
            change = _find_change(change_id, options["server"])
        else:
            raise CommandError("Give either a change's id, or --last with --server.")
        undone = undoing.undo(change, Author.shell())
        message = " ".join([undone.message, *lasting_rules(change).sentences])
        self.stdout.write(printable(f"Change {change.pk}: {change.summary}\n{message}"))


def _last_change(server_id: str) -> Change:
    change = undoing.last_undoable(server_id)
    if change is None:
        raise CommandError(f"Server {server_id} has no change that can be undone.")
    return change


def _find_change(change_id: int, server_id: str | None) -> Change:
    changes = Change.objects.filter(pk=change_id)
    if server_id:
        changes = changes.filter(server_disc_id=server_id)
    change = changes.first()
    if change is None:
        raise CommandError(f"There is no change {change_id}. The activity log shows each change's id.")
    return change
