"""Schemathesis against the OpenAPI document. For a longer run: FUZZ_EXAMPLES=500."""

import json
import os
import re

import pytest

pytest.importorskip("schemathesis", reason="pip install -r requirements-dev.txt")

import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

from conditioning_admin.api.root import api as ninja_api
from conditioning_admin.services import switches
from tests.api.calls import Api, who
from tests.api.test_access import NEEDS
from tests.support import bot
from tests.support.processes import ROOT

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "12"))


@pytest.fixture(scope="module")
def operations():
    schema = schemathesis.openapi.from_dict(json.loads(json.dumps(ninja_api.get_openapi_schema())))
    schema.app = WSGIHandler()
    return {name: schema.find_operation_by_id(name) for name in NEEDS}


@pytest.fixture
def real_values(server, tomori, aoi, ada, author):
    """Invented ids alone would get no further than 404."""
    bot.row(tomori, ada)
    change = switches.set_switch(server, [bot.lineage(aoi).learner], "reward", False, author)
    return {
        "persona_id": st.just(str(tomori.pk)),
        "server_id": st.just(server.server_disc_id),
        "change_id": st.just(str(change.pk)),
        "key": st.just("web_search"),
        "actor": st.sampled_from([who(ada), who(aoi)]),
        "target": st.sampled_from([who(tomori), who(ada), "Tomori"]),
        "started_by": st.just(ada.user_disc_id),
    }


@pytest.mark.parametrize("name", NEEDS)
def test_no_request_gets_a_5xx_or_a_reply_outside_the_schema(name, operations, real_values, server, request):
    dashboard = request.getfixturevalue("settings")
    dashboard.API_REQUESTS_PER_MINUTE = 10**9
    headers = {"Authorization": f"Bearer {Api.on(server if dashboard.ATTACHED else None).secret}"}
    headers["Accept-Encoding"] = "identity"  # Schemathesis's WSGI transport does not unzip.
    wanted = [
        checks.not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    statuses = set()

    @settings(max_examples=EXAMPLES, phases=[Phase.generate])
    @given(data=st.data())
    def fuzz(mode, data):
        case = data.draw(operations[name].as_strategy(generation_mode=mode))
        if data.draw(st.integers(0, 3)) < 3:
            _use_real_values(case, real_values, data)
        statuses.add(case.call_and_validate(headers=headers, checks=wanted).status_code)

    for mode in GenerationMode:
        fuzz(mode)
    assert 200 in statuses or (dashboard.ATTACHED and 403 in statuses)


def _use_real_values(case, real_values, data):
    body = case.body if case.operation.path.endswith("gestures") and isinstance(case.body, dict) else {}
    for values in (case.path_parameters, body):
        values.update({name: data.draw(real_values[name]) for name in real_values if name in values})
    if any(parameter.name == "server_id" for parameter in case.operation.query):
        case.query["server_id"] = data.draw(real_values["server_id"])


def test_the_manual_lists_every_route():
    paths = ninja_api.get_openapi_schema(path_prefix="")["paths"]
    routes = {f"{method.upper()} {path[1:]}" for path, methods in paths.items() for method in methods}
    manual = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `([A-Z]+ \S+)`", manual, re.MULTILINE)) == routes
