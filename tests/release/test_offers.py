"""What release 1.1.0 offered, which includes all that 1.0.0 did, is only ever added to."""

import json
from pathlib import Path

import pytest

from tests.release import offers, openapi
from tests.release.offers import losses

pytestmark = [pytest.mark.both_modes, pytest.mark.commits]

RELEASED = Path(__file__).parent / "offered_by_1_1_0"
# Only our own buttons posted to these. The changelog says what replaces them.
REMOVED_ON_PURPOSE = ["/servers/<>/<>/merge/", "/servers/<>/<>/promote/", "/servers/<>/<>/remove-burst/"]
RETIRED_FINDINGS = ("the value contradiction", "the value duplicates", "the value pushed_out")


def released(name):
    return json.loads((RELEASED / f"{name}.json").read_text(encoding="utf-8"))


def assert_nothing_is_lost(before, now):
    found = losses(before, now)
    assert not found, "Since 1.1.0:\n" + "\n".join(found)


def test_every_released_address_is_still_there():
    before = released("addresses")
    for address in REMOVED_ON_PURPOSE:
        del before[address]
    assert_nothing_is_lost(before, offers.addresses())


def test_every_released_command_still_takes_its_flags():
    assert_nothing_is_lost(released("commands"), offers.commands())


def test_every_released_setting_is_still_there():
    assert_nothing_is_lost(released("settings"), offers.settings())


@pytest.mark.standalone
def test_the_openapi_document_has_lost_nothing(db):
    before = openapi.listing_of(released("openapi"))
    found = losses(before, openapi.listing_of(offers.openapi_document()))
    assert [loss for loss in found if not loss.endswith(RETIRED_FINDINGS)] == []


def operation(document):
    return document["paths"]["/api/v1/personas/{persona_id}/groups"]["get"]


def parameter(document, name):
    [found] = [found for found in operation(document)["parameters"] if found["name"] == name]
    return found


def schema(document, name):
    return document["components"]["schemas"][name]


@pytest.mark.parametrize(
    ("damage", "report"),
    [
        (lambda api: api["paths"].pop("/api/v1/gestures"), "POST /api/v1/gestures is gone"),
        (lambda api: api["paths"]["/api/v1/personas"].pop("get"), "GET /api/v1/personas is gone"),
        (lambda api: operation(api)["parameters"].clear(), "path persona_id is gone"),
        (lambda api: operation(api)["responses"].pop("404"), "status 404 is gone"),
        (lambda api: parameter(api, "q").update(required=True), "now needs query q"),
        (lambda api: schema(api, "Persona")["properties"].pop("name"), "reply 200.name is gone"),
        (lambda api: schema(api, "Persona")["required"].remove("name"), "has lost the promise of name"),
        (lambda api: schema(api, "Outcome")["enum"].remove("saved"), "has lost the value saved"),
        (lambda api: schema(api, "Prune").update(required=["why"]), "body now needs the field why"),
    ],
)
def test_the_comparison_notices_a_loss_in_the_openapi_document(damage, report):
    damaged = released("openapi")
    damage(damaged)
    found = losses(openapi.listing_of(released("openapi")), openapi.listing_of(damaged))
    assert report in "\n".join(found)
