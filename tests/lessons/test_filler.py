import re
import time
from pathlib import Path

import pytest

from conditioning_admin.lessons import filler
from conditioning_admin.lessons.filler import is_filler


@pytest.mark.parametrize(
    "reason",
    [
        "she looked like she needed it",
        "今日もえらい",
        "dễ thương quá",
        "de thuong qua",
        "因为你可爱",
        "因為你可愛",
        "te lo mereces",
        "você merece",
    ],
)
def test_a_reason_that_the_lists_cover_is_filler(reason):
    assert is_filler(reason)


@pytest.mark.parametrize(
    "reason",
    [
        "too long",
        "rude",
        "good joke",
        "good girl for waiting",
        "長文すぎ",
        "cooked dinner",
        "ながい",
        "hỗn",
        "太长了",
        "длинно",
    ],
)
def test_one_word_beyond_the_lists_makes_a_lesson(reason):
    assert not is_filler(reason)


@pytest.mark.parametrize(
    "reason",
    [
        "GOOOOD GIRLLL",
        "ｇｏｏｄ ｇｉｒｌ",
        "go\u200bod",
        "c u t i e",
        "patpatpat",
        "ｶﾜｲｲ",
        "かわいいいいーっ",
    ],
)
def test_spelling_does_not_hide_filler(reason):
    assert is_filler(reason)


@pytest.mark.parametrize(
    "decoration",
    [
        "",
        "🥺 10/10",
        "<a:pat:123> :pat: <@456>",
        "https://example.com/long.gif",
        "(づ｡◕‿‿◕｡)づ ʕ•ᴥ•ʔ",
        "*wraps you in a scarf*",
        "ahahah sjdkfhskdjf",
    ],
)
def test_decoration_is_filler_and_hides_no_lesson(decoration):
    assert is_filler(decoration)
    assert not is_filler(f"{decoration} ruuude")


@pytest.mark.parametrize(
    ("template", "act"),
    [("no {}", "hugs"), ("more {}", "uwu"), ("{}やめて", "ハグ"), ("别{}", "抱"), ("đừng {}", "ôm")],
)
def test_a_request_about_an_act_is_a_lesson(template, act):
    assert is_filler(act)
    assert is_filler(template.format(""))
    assert not is_filler(template.format(act))


def test_a_phrase_overrides_its_words():
    assert is_filler("hug, no reason")
    assert is_filler("nice")
    assert not is_filler("be nice")


def test_chinese_entries_do_not_apply_to_japanese():
    assert is_filler("早")
    assert not is_filler("早い")


@pytest.mark.parametrize("reason", ["good girl Tomori", "ともりちゃんかわいい", "takamatsu!!"])
def test_a_persona_may_be_addressed(reason):
    assert is_filler(reason, ["Tomori Takamatsu"])
    assert not is_filler(reason)


def test_a_name_does_not_swallow_a_common_lesson():
    assert not is_filler("rude", ["Rude Robot"])


@pytest.mark.parametrize("piece", ["a", "ha", "jk", "(", "*hugs ", "a ", "なで", "ー", "\u0301\u0323", "ωд"])
def test_no_text_takes_long(piece):
    is_filler("hi"), is_filler("かわいい")
    started = time.process_time()
    for length in (1990, 100_000):
        is_filler(piece * (length // len(piece)) + "q")
    assert time.process_time() - started < 0.5


@pytest.mark.parametrize("language", ["en", "ja", "vi", "zh", "es", "pt"])
def test_brackets_in_the_lists_pair_up_and_do_not_nest(language):
    text = (Path(filler.__file__).parent / "filler_words" / f"{language}.txt").read_text(encoding="utf-8")
    entries = re.sub(r"(?m)^#.*|\([^(),\n]*\)", "", text)
    assert not re.findall(r".*[()|].*", entries)
