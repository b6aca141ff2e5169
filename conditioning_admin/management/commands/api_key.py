from typing import Any

from django.core.management.base import CommandError, CommandParser

from conditioning_admin.accounts import sharing
from conditioning_admin.accounts.sharing_views import KeyForm
from conditioning_admin.management.server_command import ServerCommand, find_server
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import ALL_SERVERS, ApiKey


class Command(ServerCommand):
    help = "Makes an API key and prints it last, or revokes one."

    def add_arguments(self, parser: CommandParser) -> None:
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("--server", metavar="DISCORD_ID")
        what.add_argument("--instance", action="store_true", help="standalone, a key for every server")
        what.add_argument("--revoke", type=int, metavar="NUMBER", help="the number that the key's page shows")
        parser.add_argument("--write", action="store_true", help="otherwise it can only read")
        parser.add_argument("--name", default="", help="what it is for")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["revoke"] is not None:
            self._revoke(options["revoke"])
            return
        form = KeyForm({"name": options["name"]})
        if not form.is_valid():
            raise CommandError(f"--name: {form.errors['name'][0]}")
        if options["instance"]:
            server_id = ALL_SERVERS
            where = "every server"
        else:
            server_id = find_server(options["server"]).server_disc_id
            where = f"server {server_id}"
        key, secret = sharing.make_key(server_id, form.cleaned_data["name"], options["write"], Author.shell())
        can = "read and write" if key.writes else "only read (--write makes one that writes)"
        self.stdout.write(f"Key #{key.pk}, for {where}, can {can}. It is not shown again:\n{secret}")

    def _revoke(self, number: int) -> None:
        key = ApiKey.objects.filter(pk=number).first()
        if key is None:
            raise CommandError(f"There is no key {number}. The API keys page shows each key's number.")
        sharing.revoke_key(key, Author.shell())
        self.stdout.write(f"Key #{key.pk} no longer works.")
