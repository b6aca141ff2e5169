from typing import Any

from django.core.management.base import CommandError, CommandParser

from conditioning_admin.management.server_command import ServerCommand, printable
from conditioning_admin.models.changes import Change
from conditioning_admin.services.changes import undoing
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.lasting_rules import lasting_rules


class Command(ServerCommand):
    help = "Undoes a change, by its id or as a server's latest."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("change_id", nargs="?", type=int, metavar="CHANGE_ID")
        parser.add_argument("--last", action="store_true", help="the newest change that is not undone yet")
        parser.add_argument("--server", metavar="DISCORD_ID")

    def handle(self, *args: Any, **options: Any) -> None:
        change_id, server_id = options["change_id"], options["server"]
        if options["last"] == (change_id is not None) or (options["last"] and not server_id):
            raise CommandError("Give either a change's id, or --last with --server.")
        if options["last"]:
            change = undoing.last_undoable(server_id)
            missing = f"Server {server_id} has no change that can be undone."
        else:
            changes = Change.objects.filter(server_disc_id=server_id) if server_id else Change.objects.all()
            change = changes.filter(pk=change_id).first()
            missing = f"There is no change {change_id}. The activity log shows each change's id."
        if change is None:
            raise CommandError(missing)
        undone = undoing.undo(change, Author.shell())
        message = " ".join([undone.message, *lasting_rules(change).sentences])
        self.stdout.write(printable(f"Change {change.pk}: {change.summary}\n{message}"))
