from typing import Any

from django.contrib.auth.models import User
from django.core.management import CommandError, CommandParser
from django.urls import reverse

from conditioning_admin.accounts.services import first_operator
from conditioning_admin.installation.command_line import command_line
from conditioning_admin.management.addresses import site_url
from conditioning_admin.management.server_command import ServerCommand
from conditioning_admin.permissions.models import SignInLink


class Command(ServerCommand):
    help = "Prints a link that signs someone in once. It also lets them choose a new password."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username", nargs="?", help="the first operator, if left out")

    def handle(self, *args: Any, username: str | None, **options: Any) -> None:
        active = User.objects.filter(is_active=True)
        account = first_operator() if username is None else active.filter(username=username).first()
        if account is None:
            raise CommandError(
                f"No active account is named {username!r}. Leave the name out for the first operator, "
                f"or make an account with: {command_line('createsuperuser')}"
            )
        self.stdout.write(link_text(account))


def link_text(account: User) -> str:
    minutes = SignInLink.LIFETIME.seconds // 60
    url = site_url() + reverse("sign_in_link", args=[SignInLink.issue(account=account)])
    return f"Sign in as {account.username} with this link. It works once, within {minutes} minutes:\n{url}"
