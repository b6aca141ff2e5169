"""What the commands that act on a server share."""

import io
import re
import sys
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import Lineage, match_name, prompt_personas
from conditioning_admin.errors import Refused
from conditioning_admin.history.recording import start_history
from conditioning_admin.installation.command_line import command_line
from conditioning_admin.ledger.book import PartlyDone, Plan
from conditioning_admin.ledger.diffs import PersonaDiff, prompt_diffs
from conditioning_admin.ledger.log_lines import rows_phrase
from conditioning_admin.ledger.models import Change
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.management.checks import QUICK_CHECKS
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.text import is_storable

# Every control character but the line feed.
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class ServerCommand(BaseCommand):
    requires_system_checks = QUICK_CHECKS

    def execute(self, *args: Any, **options: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Windows would otherwise use its code page, which lacks most of what members write.
            sys.stdout.reconfigure(encoding="utf-8", newline="\n")
        try:
            return super().execute(*args, **options)
        except PartlyDone as stop:
            raise CommandError(f"{stop} {_what_next(stop.change)}") from None
        except Refused as refusal:
            raise CommandError(refusal) from None

    def print_diffs(self, diffs: list[PersonaDiff]) -> None:
        for persona_diff in diffs:
            lines = persona_diff.diff.text
            if persona_diff.diff.is_empty:
                lines = "The prompt stays as it is."
            self.stdout.write(printable(f"The prompt of {persona_diff.persona.name}:\n{lines}\n\n"))

    def show_then_apply(self, plan: Plan, would: str, *, dry_run: bool) -> None:
        """`would` is what a dry run says the plan would do, such as "import 3 rows"."""
        self.print_diffs(prompt_diffs(plan))
        if dry_run:
            self.stdout.write(f"Dry run: this would {would}. Nothing was written.")
            return
        if not plan.is_empty:
            start_history(plan.server)
        outcome = apply_plan(plan, Author.shell())
        if outcome.skipped:
            self.stdout.write(f"Changed meanwhile, and left alone: {rows_phrase(outcome.skipped)}.")
        if outcome.change:
            self.stdout.write(
                f"{outcome.change.summary}. To take it back, run {command_line('undo')} with this id:\n"
                f"{outcome.change.pk}"
            )


def printable(text: str) -> str:
    """With control characters spelled out. A reason can hold escape codes, which a terminal would obey."""
    return _CONTROLS.sub(_hex_escape, text)


def _hex_escape(control: re.Match[str]) -> str:
    return f"\\x{ord(control.group()):02x}"


def _what_next(stopped: Change) -> str:
    if stopped.undoes_id:
        return f"To do the rest, run {command_line('undo')} {stopped.undoes_id} again."
    return f"To take that part back, run: {command_line('undo')} {stopped.pk}"


def find_server(discord_id: str) -> Server:
    if is_storable(discord_id):
        server = Server.objects.filter(server_disc_id=discord_id).first()
        if server is not None:
            return server
    raise CommandError(f"There is no server with the id {discord_id!r}. The server list shows each id.")


def find_persona(server: Server, name: str) -> Lineage:
    personas = prompt_personas(server)
    if persona := match_name(personas, name):
        return Lineage.of(server, persona)
    known = ", ".join(repr(persona.name) for persona in personas) or "none"
    raise CommandError(f"That server has no persona named {name!r}. It has: {known}.")
