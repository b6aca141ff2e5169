"""Every operation against the OpenAPI document: a valid request, spoiled copies of it, and generated ones.

For a longer run, which also generates invalid requests: FUZZ_EXAMPLES=500.
"""

import json
import os
import re
from urllib.parse import quote

import pytest

pytest.importorskip("schemathesis", reason="pip install -r requirements-dev.txt")

import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

from conditioning_admin.api.root import api as ninja_api
from tests.api.calls import Api
from tests.api.test_access import NEEDS, all_operations
from tests.api.test_access import valid_requests as valid_requests
from tests.support.processes import ROOT

pytestmark = pytest.mark.commits

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "2"))
# Schemathesis is slow to generate invalid requests, so the quick run has only the spoiled ones.
MODES = list(GenerationMode) if "FUZZ_EXAMPLES" in os.environ else [GenerationMode.POSITIVE]
CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
ODD_TEXTS = ["\0é", "9" * 120]
ODD_JSON = [*ODD_TEXTS, None, [{"": -1}]]


@pytest.fixture(scope="module")
def operations():
    schema = schemathesis.openapi.from_dict(json.loads(json.dumps(ninja_api.get_openapi_schema())))
    schema.app = WSGIHandler()
    return {name: schema.find_operation_by_id(name) for name in NEEDS}


@pytest.fixture
def send(db, settings):
    """Sends a case, fails unless the reply is as the document says, and gives its status."""
    settings.API_REQUESTS_PER_MINUTE = 10**9
    api = Api.on(None)
    # Schemathesis's WSGI transport does not unzip.
    headers = {"Authorization": f"Bearer {api.secret}", "Accept-Encoding": "identity"}
    return lambda case: case.call_and_validate(headers=headers, checks=CHECKS).status_code


def case_of(operation, request):
    if request.body is None:
        return operation.Case(path_parameters=request.path_values, query=request.query)
    return operation.Case(
        path_parameters=request.path_values,
        query=request.query,
        body=request.body,
        media_type="application/json",
    )


def body_fields(operation):
    [body] = operation.definition.raw["requestBody"]["content"].values()
    name = body["schema"]["$ref"].rpartition("/")[2]
    return operation.schema.raw_schema["components"]["schemas"][name]["properties"]


def spoiled(operation, request):
    """Copies of a valid request, each with one odd value."""
    for text in ODD_TEXTS:
        for name in request.path_values:
            yield request._replace(path_values=request.path_values | {name: quote(text)})
        for parameter in operation.query:
            yield request._replace(query=request.query | {parameter.name: text})
    if request.body is not None:
        yield request._replace(body=[])
        for name in body_fields(operation):
            for value in ODD_JSON:
                yield request._replace(body=request.body | {name: value})


@pytest.mark.standalone
@pytest.mark.parametrize("name", NEEDS)
def test_no_request_gets_a_5xx_or_a_reply_outside_the_schema(name, operations, valid_requests, send):
    operation = operations[name]
    valid = valid_requests[name]
    assert send(case_of(operation, valid)) == 200
    for request in spoiled(operation, valid):
        send(case_of(operation, request))

    @settings(max_examples=EXAMPLES, phases=[Phase.generate])
    @given(data=st.data())
    def fuzz(mode, data):
        case = data.draw(operation.as_strategy(generation_mode=mode))
        if data.draw(st.integers(0, 3)) < 3:
            use_real_ids(case, valid)
        send(case)

    for mode in MODES:
        fuzz(mode)


def use_real_ids(case, valid):
    """Invented ids alone would get no further than 404."""
    case.path_parameters.update(valid.path_values)
    case.query.update(valid.query)
    if valid.path == "gestures" and isinstance(case.body, dict):
        case.body.update(actor=valid.body["actor"], target=valid.body["target"])


def test_the_manual_lists_every_route():
    routes = {f"{operation.method} {operation.path}" for operation in all_operations()}
    manual = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^\| `([A-Z]+ \S+)`", manual, re.MULTILINE)) == routes
