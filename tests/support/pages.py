"""Reads pages as a person or a browser would."""

import html
import re
from contextlib import ExitStack, contextmanager

from django.db import connections

HTMX = {"HX-Request": "true"}


def server_url(server, rest=""):
    return f"/servers/{server.server_disc_id}/{rest}"


def persona_url(persona, rest=""):
    return server_url(persona.server, f"personas/{persona.pk}/{rest}")


def text_of(response):
    """The words on the page, without markup."""
    markup = re.sub(r"</?(bdi|mark|b|a)\b[^>]*>", "", response.content.decode())
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def confirmation_fields(page):
    form = page.partition('<form class="confirmation"')[2]
    fields = {}
    for name, value in re.findall(r'<input type="hidden" name="([^"]*)" value="([^"]*)">', form):
        fields.setdefault(name, []).append(html.unescape(value))
    return fields


def confirm(client, confirmation, **choices):
    """Presses the button of a confirmation."""
    fields = confirmation_fields(confirmation.content.decode()) | choices
    return client.post(confirmation.request["PATH_INFO"], fields, follow=True)


def press_undo(client, page):
    """Presses Undo in the message that a page shows."""
    [url] = re.findall(r'<form class="undo"\s+method="post" action="([^"]*)"', page.content.decode())
    return client.post(url, follow=True)


@contextmanager
def counting_queries():
    """Yields a list of each statement and its parameters, from every database."""
    statements = []

    def record(run, sql, parameters, *rest):
        statements.append((sql, parameters))
        return run(sql, parameters, *rest)

    with ExitStack() as stack:
        for alias in connections:
            stack.enter_context(connections[alias].execute_wrapper(record))
        yield statements
