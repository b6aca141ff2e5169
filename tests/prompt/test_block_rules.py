import pytest

from conditioning_admin.prompt.block import Block, Line
from conditioning_admin.prompt.mentions import Names
from conditioning_admin.prompt.rows import actor_label
from conditioning_admin.prompt.text import collapse, normalize

ID = "123456789012345678"
NAMES = Names({ID: "Ada"}, {ID: "general"})


def converted(text, name="Tomori"):
    return Block(name, (Line(text),)).converted(NAMES).text


@pytest.mark.parametrize(
    ("typed", "stored"),
    [(" a \t\n b ", "a b"), ("\ufeffa\u3000b", "a b"), ("a\x85b", "a\x85b"), ("\x1ca\x1f", "\x1ca\x1f")],
)
def test_whitespace_is_javascripts(typed, stored):
    assert collapse(typed) == stored


def test_the_key_is_lowered_but_not_folded():
    assert normalize("Straße Ｇood") == "straße ｇood"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"<@{ID}> <@!{ID}> <@&{ID}>", f"Ada Ada <@&{ID}>"),
        (f"https://discordapp.com/channels/{ID}/{ID}/{ID}", "the channel named `general`"),
        (
            "<@１２３４５６７８９０１２３４５６７８> { bot }",
            "<@１２３４５６７８９０１２３４５６７８> { bot }",
        ),
        ("{uſer} { bot }", "{uſer} { bot }"),
        ("{bot} {\ufeffuser} {\x85char}", "Tomori User {\x85char}"),
        ("{{bot}} {{{bot}}} {{bot}", "Tomori {Tomori} {Tomori"),
        ("{user} {random:a,b} {user_term}", "User {random:a,b} {user_term}"),
    ],
)
def test_mention_conversion(text, expected):
    assert converted(text) == expected


@pytest.mark.parametrize(("name", "expected"), [("$& \\g<0>", "$& \\g<0>"), ("{user}", "User")])
def test_a_personas_name_is_text_but_later_passes_still_see_it(name, expected):
    assert converted("{bot}", name) == expected


@pytest.mark.parametrize(
    ("member_id", "label"),
    [(ID, f"<@{ID}>"), ("@mia:example.org", "@mia:example.org"), ("pk:1", "pk:1"), ("ext:7", "Stored")],
)
def test_how_a_member_is_written(member_id, label):
    assert actor_label(member_id, "Stored") == label
