from datetime import timedelta

import pytest
from django.utils import timezone

from conditioning_admin.bot.models import Persona
from conditioning_admin.feedback.plans import plan_prune
from conditioning_admin.management.server_command import ServerCommand
from conditioning_admin.servers import setup
from tests.api.calls import Api, failure, text_in
from tests.history.looking import keys_of, newest
from tests.support import bot


def test_each_gesture_has_its_version_with_no_worker(server, tomori, ada):
    api, route = Api.on(server), f"personas/{tomori.pk}/context"
    seen = {}
    for reason in ("first", "second", "first"):
        api.gesture(ada, tomori, reason=reason)
        seen[timezone.now()] = api.get(route)

    for moment, answer in seen.items():
        assert list(answer) == ["item"]
        assert api.get(route, at=moment.isoformat()) == answer | {"complete": True, "exact": True}


def test_a_past_item_has_nothing_of_an_erased_member(server, tomori, ada, bo):
    api = Api.on(server)
    api.gesture(ada, tomori, reason="a secret")
    api.gesture(bo, tomori, reason="was kind")
    then = timezone.now()
    bot.delete(ada)

    answer = api.get(f"personas/{tomori.pk}/context", at=then.isoformat())

    assert "secret" not in text_in(answer["item"])
    assert answer["complete"] is False


def test_a_time_that_was_not_watched_or_is_no_time_is_refused(server, tomori):
    api, route = Api.on(server), f"personas/{tomori.pk}/context"
    yesterday = timezone.now() - timedelta(days=1)

    assert failure(api.call("GET", route, at=yesterday.isoformat())) == (404, "not_watched", "at")
    assert failure(api.call("GET", route, at="last night")) == (422, "invalid", "at")


def test_history_begins_when_a_bot_first_reads_its_context(server, tomori, ada):
    api, route = Api.on(server), f"personas/{tomori.pk}/context"
    bot.row(tomori, ada, "first")
    answer, then = api.get(route), timezone.now()
    api.gesture(ada, tomori, reason="second")

    assert api.get(route, at=then.isoformat())["item"] == answer["item"]


def test_a_change_by_a_command_has_its_version_on_a_server_that_nobody_opened(server, tomori, ada):
    bot.row(tomori, ada, "first")

    ServerCommand().show_then_apply(plan_prune(server, keys_of(tomori, "first")), "prune", dry_run=False)

    assert newest().change.kind == "prune"


@pytest.mark.standalone
def test_a_persona_that_is_added_or_renamed_here_has_its_version_at_once(opened, server, ada, author):
    api = Api.on(server)
    persona, _is_new = setup.ensure_persona(server, "Aoi", None, author)
    route = f"personas/{persona.id}/context"
    seen = {timezone.now(): {"item": None}}
    api.gesture(ada, Persona.objects.get(pk=persona.id), reason="was kind")
    for name in ("Mio", "Nerine"):
        setup.rename_persona(server, persona, name, author)
        seen[timezone.now()] = api.get(route)

    for moment, answer in seen.items():
        assert api.get(route, at=moment.isoformat()) == answer | {"complete": True, "exact": True}
