from pathlib import Path
from typing import Any

from django.conf import settings

from conditioning_admin.errors import BotDatabaseError, first_line
from conditioning_admin.installation import status
from conditioning_admin.installation.command_line import command_line
from conditioning_admin.ledger.settling import reconcile_everything
from conditioning_admin.management.server_command import ServerCommand, printable


class Command(ServerCommand):
    help = "Makes our records agree with the bot's table, after a restore that the dashboard could not see."

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(reconcile())


def reconcile(replaced: Path | None = None) -> str:
    """Returns what to tell the operator."""
    if status.is_without_its_bot():
        return (
            "Nothing was reconciled: this data has been used with an attached bot, and none is set. Before "
            f"you serve it, set BOT_ENV_FILE or BOT_DATABASE_URL and run: {command_line('reconcile')}"
        )
    if not settings.ATTACHED:
        return "No bot is attached, so there is nothing to reconcile."
    try:
        changes = reconcile_everything(replaced)
    except BotDatabaseError as error:
        return (
            f"Reconciling is not finished, because the bot's database failed ({first_line(error)}). "
            "Once that works again, the worker or each server's next change finishes it."
        )
    lines = [f"Server {change.server_disc_id}: {change.summary}" for change in changes]
    return printable("\n".join([*lines, "Reconciled with the bot's table."]))
