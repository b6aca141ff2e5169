from typing import Any

from django.core.management.base import CommandError, CommandParser

from conditioning_admin.feedback.plans import plan_prune_matching
from conditioning_admin.ledger.log_lines import groups_phrase, rows_phrase
from conditioning_admin.management.server_command import ServerCommand, find_persona, find_server
from conditioning_admin.pages.forms import parse_group_filter
from conditioning_admin.prompt.text import trim

_FILTERS = ("type", "status", "action", "age")


class Command(ServerCommand):
    help = "Prunes a persona's matching groups. Prints the prompt diff, then the id that undoes it."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--server", required=True, metavar="DISCORD_ID")
        parser.add_argument("--persona", required=True, metavar="NAME")
        parser.add_argument("--search", default="", metavar="TEXT", help="text that the reason contains")
        for name in _FILTERS:
            parser.add_argument(f"--{name}", default="", help=f"as the persona page's {name} filter")
        parser.add_argument("--all", action="store_true", help="prune every group")
        parser.add_argument("--dry-run", action="store_true", help="print the diff and write nothing")

    def handle(self, *args: Any, **options: Any) -> None:
        lineage = find_persona(find_server(options["server"]), options["persona"])
        values = {name: options[name] for name in _FILTERS}
        values["q"] = trim(options["search"])
        group_filter = parse_group_filter(values, wide_search=False)
        # An unset shell variable must not empty a persona.
        if not (group_filter.narrows or options["all"]):
            raise CommandError("Give --search some text, use another filter, or say --all.")
        plan = plan_prune_matching(lineage, group_filter)
        if plan.is_empty:
            self.stdout.write("No groups match, so nothing changed.")
            return
        size = f"{groups_phrase(plan.group_count)} ({rows_phrase(plan.row_count)})"
        self.show_then_apply(plan, f"prune {size}", dry_run=options["dry_run"])
