import random

import pytest

from conditioning_admin.prompt.embed import build_embed, plan_posting
from conditioning_admin.prompt.gestures import Outcome, Party
from tests.prompt.parties import AOI, MIO, gesture


def embed(outcome=Outcome.SAVED, **typed):
    return build_embed(gesture(**typed), outcome)


@pytest.mark.parametrize(("action", "colour"), [("hug", 0xFF10CB), ("bonk", 0xE74C3C)])
def test_the_colour_tells_the_kind_and_is_darker_when_ignored(action, colour):
    assert embed(action=action).payload["color"] == colour
    darker = embed(Outcome.IGNORED, action=action).colour.to_bytes(3)
    assert all(dark < bright for dark, bright in zip(darker, colour.to_bytes(3), strict=True))


def test_the_title_is_one_of_several():
    choose = random.Random(1).choice
    assert len({build_embed(gesture(), Outcome.SAVED, choose=choose).title for _ in range(30)}) == 4


def test_a_description_ends_in_the_italic_reason_or_a_full_stop():
    assert embed(actor=AOI).description == "Aoi just hugged Tomori."
    fed = embed(action="feed", food="hot\n pie", reason="kind")
    assert fed.description == f"<@{MIO.member_id}> just fed Tomori with hot pie: *kind*"


@pytest.mark.parametrize(
    ("reason", "shown"),
    [
        ("**a** _b_ ~~c~~ `d` ||e|| \\", r"\*\*a\*\* \_b\_ \~\~c\~\~ \`d\` \|\|e\|\| \\"),
        ("[a](https://example.org/a_b)", r"\[a\](https://example.org/a_b)"),
        ("<:big_grin:123> <@456>", "<:big_grin:123> <@456>"),
    ],
)
def test_markdown_in_a_reason_is_escaped_without_breaking_links_and_emoji(reason, shown):
    assert embed(reason=reason).description.endswith(f": *{shown}*")


def test_names_and_food_are_text_too():
    found = embed(actor=Party("# *Star* {x}", persona_id=5), action="feed", food="_pie_")
    assert found.description == r"\# \*Star\* {x} just fed Tomori with \_pie\_."


@pytest.mark.parametrize("outcome", [Outcome.SAVED, Outcome.EMBED_ONLY, Outcome.IGNORED])
def test_there_is_a_footer_only_with_a_reason(outcome):
    assert embed(outcome, reason="kind").payload["footer"]["text"]
    assert "footer" not in embed(outcome).payload


@pytest.mark.parametrize(
    ("actor", "allowed", "via", "fallback"),
    [
        (MIO, True, "webhook", "reply"),
        (MIO, False, "reply", None),
        (AOI, True, "persona", None),
        (AOI, False, "persona", None),
    ],
)
def test_a_member_posts_by_webhook_or_reply_and_a_persona_as_itself(actor, allowed, via, fallback):
    posting = plan_posting(gesture(actor), webhooks_allowed=allowed)
    assert posting.via == via
    assert posting.fallback == fallback
