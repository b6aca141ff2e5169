import json
from functools import partial
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.http import QueryDict

from conditioning_admin.asking import comparing, services
from conditioning_admin.asking.client import ModelError
from conditioning_admin.bot.own_prompts import obstacle_to_reading
from conditioning_admin.discord.lookups import fetch_missing
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.management.server_command import ServerCommand, find_persona, find_server, printable
from conditioning_admin.pages.group_ids import keys_named_by
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.bot_rules import KINDS


class Command(ServerCommand):
    help = "Asks the model with a persona's prompt as it is now, and changed. By default, with no feedback."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("message")
        parser.add_argument("--server", required=True, metavar="DISCORD_ID")
        parser.add_argument("--persona", required=True, metavar="NAME")
        parser.add_argument("--json", action="store_true", help="print the lists `now` and `changed`")
        change = parser.add_mutually_exclusive_group()
        change.add_argument(
            "--without", action="append", metavar="GROUP_ID", help="as the API lists it; can be repeated"
        )
        change.add_argument("--reward", metavar="REASON", help="with this new lesson")
        change.add_argument("--punish", metavar="REASON", help="with this new lesson")
        change.add_argument(
            "--at", metavar="TIME", help="as it was at this ISO time; UTC if it has no offset"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        lineage = find_persona(find_server(options["server"]), options["persona"])
        server_names = ServerNames(lineage.server, fetch=partial(fetch_missing, most_calls=100))
        question = comparing.comparison(lineage, _as_posted(options), server_names)
        for group_id in options["without"] or ():
            if not keys_named_by(lineage.server, [int(group_id)], lineage.number):
                raise CommandError(f"That persona has no group {group_id}.")
        services.require_askable(question, Author.shell())
        if obstacle := obstacle_to_reading():
            cause = f"It needs:\n{obstacle.grants}" if obstacle.grants else "This bot's tables lack it."
            self.stderr.write(f"The persona's own prompt cannot be read, so it is left out. {cause}")
        if question.shown["caveat"]:
            self.stderr.write(question.shown["caveat"])
        if question.prompts[0] == question.prompts[1]:
            self.stderr.write("Both sides get the same prompt, so their answers differ only by chance.")
        try:
            while len(question.answers) < question.wanted:
                question.answers.append(services.next_answer(question))
        except ModelError as error:
            raise CommandError(printable(f"{error} {error.their_words}".strip())) from None

        if any(answer.is_cut_off for answer in question.answers):
            self.stderr.write("An answer was cut off.")
        now, changed = ([answer.text for answer in question.answers_to(side)] for side in (0, 1))
        if options["json"]:
            self.stdout.write(json.dumps({"now": now, "changed": changed}))
            return
        for title, texts in (("As it is now", now), (comparing.CHANGES[question.shown["change"]], changed)):
            numbered = "\n".join(f"{number}. {text}" for number, text in enumerate(texts, start=1))
            self.stdout.write(printable(f"{title}:\n{numbered}\n\n"))


def _as_posted(options: dict[str, Any]) -> QueryDict:
    values = QueryDict(mutable=True)
    values["message"] = options["message"]
    if options["without"]:
        values["change"] = "without"
        values.setlist("group", options["without"])
    if options["at"] is not None:
        values.update({"change": "past", "at": options["at"]})
    for kind in KINDS:
        if options[kind] is not None:
            values.update({"change": "lesson", "kind": kind, "lesson": options[kind]})
    return values
