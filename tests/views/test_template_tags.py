"""The import contracts cannot see a query, so this looks at where each one comes from."""

import traceback
from contextlib import ExitStack
from pathlib import Path

from django.db import connections

from conditioning_admin import templatetags
from tests.support import bot
from tests.support.pages import persona_url
from tests.support.tour import every_page

TAGS = Path(templatetags.__file__).parent


def test_no_template_tag_runs_a_query(client_for, server, tomori, aoi, ada):
    operator = client_for("operator")
    bot.row(tomori, ada)
    bot.row(tomori, aoi, "was rude", "bonk")
    operator.post(persona_url(tomori, "switches/"), {"kind": "punish", "enabled": "off"})
    tags_that_query = set()

    def note_the_caller(run, *arguments):
        for frame, _line in traceback.walk_stack(None):
            if frame.f_code.co_filename.startswith(str(TAGS)):
                tags_that_query.add(frame.f_code.co_qualname)
        return run(*arguments)

    with ExitStack() as stack:
        for connection in connections.all():
            stack.enter_context(connection.execute_wrapper(note_the_caller))
        visited = every_page(operator, server, tomori)

    assert len(visited) > 15
    assert tags_that_query == set()
