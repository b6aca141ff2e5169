from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandParser, call_command
from django.db import connections

from conditioning_admin.accounts.services import an_operator_has_a_password, first_operator
from conditioning_admin.demo.services import load_once
from conditioning_admin.installation import status
from conditioning_admin.management import addresses, diagnosis
from conditioning_admin.management.commands.login_link import link_text
from project import server


class Command(BaseCommand):
    help = "Migrates the dashboard's own database, then serves the dashboard."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default=addresses.DEFAULT_HOST, help="0.0.0.0 serves your network too")
        parser.add_argument("--port", default=addresses.DEFAULT_PORT, type=int)

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        address = addresses.claim(host, port)
        names = addresses.host_names(host, address)
        if settings.ATTACHED and (problem := diagnosis.bot_problem()):
            raise ImproperlyConfigured(problem)
        call_command("migrate", interactive=False, verbosity=0)
        if not settings.ATTACHED:
            load_once()

        addresses.remember(f"http://{names[0]}:{port}")
        mode = f"attached to {settings.DATABASES['bot']['NAME']}" if settings.ATTACHED else "standalone"
        if settings.READ_ONLY:
            mode += ", read-only"
        lines = [f"Conditioning Admin is at {addresses.site_url()}/ ({mode}). Ctrl+C stops it."]
        if status.is_without_its_bot():
            lines.append(
                "This data has been used with an attached bot. To see its servers again, "
                "set BOT_ENV_FILE or BOT_DATABASE_URL."
            )
        if not an_operator_has_a_password():
            lines.append(link_text(first_operator()))
        if len(names) > 1 and not settings.BASE_URL:
            other_urls = [f"http://{name}:{port}/" for name in names[1:]]
            lines.append(f"It also answers at: {', '.join(other_urls)}")

        def announce() -> None:
            self.stdout.write("\n".join(lines))
            self.stdout.flush()

        # Workers would inherit these. The bot's pool has not been opened: the diagnosis goes around it.
        connections.close_all()
        server.run(address, port, names, announce)
