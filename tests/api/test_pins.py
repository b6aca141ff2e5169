from tests.api.calls import failure
from tests.support import bot


def test_a_pin_holds_under_a_flood_until_it_is_deleted(api, tomori, ada):
    path = f"personas/{tomori.pk}/groups/{bot.row(tomori, ada, 'keep').pk}/pin"
    assert api.call("PUT", path).json()["change_id"] is not None
    assert api.call("PUT", path).json() == {"pinned": True, "change_id": None}
    bot.rows(tomori, ada, map(str, range(12)))
    assert "keep" in bot.block(tomori)
    assert api.call("DELETE", path).json()["pinned"] is False
    assert "keep" not in bot.block(tomori)


def test_another_personas_group_is_not_found(api, tomori, aoi, ada):
    reply = api.call("PUT", f"personas/{tomori.pk}/groups/{bot.row(aoi, ada).pk}/pin")
    assert failure(reply) == (404, "unknown_group", "group_id")


def test_a_group_with_no_reason_cannot_be_pinned(api, tomori, ada):
    reply = api.call("PUT", f"personas/{tomori.pk}/groups/{bot.row(tomori, ada, '').pk}/pin")
    assert "has no reason" in reply.json()["error"]["message"]
