from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from conditioning_admin.demo import services as demo_services
from conditioning_admin.management.checks import QUICK_CHECKS
from conditioning_admin.servers.services import DEMO_SERVER_ID


class Command(BaseCommand):
    help = "Loads a demo server with made-up personas, members and feedback."
    requires_system_checks = QUICK_CHECKS

    def handle(self, *args: Any, **options: Any) -> None:
        if settings.ATTACHED:
            raise CommandError(
                f"The demo is never loaded into a bot's database. Remove {settings.BOT_SETTING} to try it."
            )
        if demo_services.load():
            self.stdout.write(f"Loaded the demo server. Its id is {DEMO_SERVER_ID}")
        else:
            self.stdout.write(f"The demo server is there already. Its id is {DEMO_SERVER_ID}")
