"""The import contracts cannot see a query, so this looks at where each one comes from."""

import traceback
from contextlib import ExitStack

from django.conf import settings
from django.db import connections

from tests.support import bot
from tests.support.pages import persona_url
from tests.support.tour import every_page

TAGS = settings.TEMPLATES[0]["OPTIONS"]["builtins"]


def test_no_template_tag_runs_a_query(client_for, server, tomori, aoi, ada):
    operator = client_for("operator")
    bot.row(tomori, ada)
    bot.row(tomori, aoi, "was rude", "bonk")
    operator.post(persona_url(tomori, "switches/"), {"kind": "punish", "enabled": "off"})
    tags_that_query = set()

    def note_the_caller(run, *arguments):
        for frame, _line in traceback.walk_stack(None):
            if frame.f_globals["__name__"] in TAGS and "conditioning_admin" in frame.f_code.co_filename:
                tags_that_query.add(frame.f_code.co_qualname)
        return run(*arguments)

    with ExitStack() as stack:
        for connection in connections.all():
            stack.enter_context(connection.execute_wrapper(note_the_caller))
        visited = every_page(operator, server, tomori)

    assert len(visited) > 15
    assert tags_that_query == set()
