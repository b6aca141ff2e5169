"""What our commands share: their output, their refusals, and finding a server or persona."""

import io
import re
import sys
from typing import Any

from django.core.checks import Tags
from django.core.management.base import BaseCommand, CommandError

from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import Lineage, match_name, prompt_personas
from conditioning_admin.errors import Refused
from conditioning_admin.history.recording import start_history
from conditioning_admin.installation.command_line import command_line
from conditioning_admin.ledger.book import PartlyDone, Plan
from conditioning_admin.ledger.diffs import PersonaDiff, prompt_diffs
from conditioning_admin.ledger.log_lines import rows_phrase
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.text import is_storable

# Every control character but the line feed.
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class ServerCommand(BaseCommand):
    # All of Django's checks would import every page, and an empty list would take `--skip-checks` away.
    requires_system_checks = [Tags.models]

    def execute(self, *args: Any, **options: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            # Windows would otherwise use its code page, which lacks most of what members write.
            sys.stdout.reconfigure(encoding="utf-8", newline="\n")
        try:
            return super().execute(*args, **options)
        except PartlyDone as stop:
            undo = command_line("undo")
            if undoes := stop.change.undoes_id:
                raise CommandError(f"{stop} To do the rest, run {undo} {undoes} again.") from None
            raise CommandError(f"{stop} To take that part back, run: {undo} {stop.change.pk}") from None
        except Refused as refusal:
            raise CommandError(refusal) from None

    def print_diffs(self, diffs: list[PersonaDiff]) -> None:
        for persona_diff in diffs:
            lines = "The prompt stays as it is." if persona_diff.diff.is_empty else persona_diff.diff.text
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
    return _CONTROLS.sub(lambda control: f"\\x{ord(control[0]):02x}", text)


def find_server(discord_id: str) -> Server:
    if is_storable(discord_id) and (server := Server.objects.filter(server_disc_id=discord_id).first()):
        return server
    raise CommandError(f"There is no server with the id {discord_id!r}. The server list shows each id.")


def find_persona(server: Server, name: str) -> Lineage:
    personas = prompt_personas(server)
    if persona := match_name(personas, name):
        return Lineage.of(server, persona)
    known = ", ".join(repr(persona.name) for persona in personas) or "none"
    raise CommandError(f"That server has no persona named {name!r}. It has: {known}.")
