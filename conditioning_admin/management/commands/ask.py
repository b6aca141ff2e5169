import json
from functools import partial
from typing import Any
from urllib.parse import urlencode

from django.core.management.base import CommandError, CommandParser
from django.http import QueryDict

from conditioning_admin.asking import comparing, services
from conditioning_admin.asking.client import ModelError
from conditioning_admin.bot.own_prompts import obstacle_to_reading
from conditioning_admin.discord.lookups import fetch_missing
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.management.server_command import ServerCommand, find_persona, find_server, printable
from conditioning_admin.permissions.authors import Author


class Command(ServerCommand):
    help = "Asks the model with a persona's prompt as it is now, and with no feedback."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("message")
        parser.add_argument("--server", required=True, metavar="DISCORD_ID")
        parser.add_argument("--persona", required=True, metavar="NAME")
        parser.add_argument("--json", action="store_true", help="print the lists `now` and `changed`")

    def handle(self, *args: Any, **options: Any) -> None:
        lineage = find_persona(find_server(options["server"]), options["persona"])
        server_names = ServerNames(lineage.server, fetch=partial(fetch_missing, most_calls=100))
        values = QueryDict(urlencode({"message": options["message"]}))
        question = comparing.comparison(lineage, values, server_names)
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
