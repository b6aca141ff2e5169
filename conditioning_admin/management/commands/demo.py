from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from conditioning_admin.services import demo


class Command(BaseCommand):
    help = "Loads a demo server with made-up personas, members and feedback."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        if settings.ATTACHED:
            raise CommandError(
                f"The demo is never loaded into a bot's database. Remove {settings.BOT_SETTING} to try it."
            )
        state = "Loaded the demo server" if demo.load() else "The demo server is there already"
        self.stdout.write(f"{state}. Its id is {demo.SERVER_ID}")
