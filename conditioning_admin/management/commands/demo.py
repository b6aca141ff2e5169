from typing import Any

from django.conf import settings
from django.core.management import CommandError

from conditioning_admin.demo.services import load
from conditioning_admin.management.server_command import ServerCommand
from conditioning_admin.servers.services import DEMO_SERVER_ID


class Command(ServerCommand):
    help = "Loads a demo server with made-up personas, members and feedback."

    def handle(self, *args: Any, **options: Any) -> None:
        if settings.ATTACHED:
            raise CommandError(
                f"The demo is never loaded into a bot's database. Remove {settings.BOT_SETTING} to try it."
            )
        outcome = "Loaded the demo server." if load() else "The demo server is there already."
        self.stdout.write(f"{outcome} Its id is {DEMO_SERVER_ID}")
