import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conditioning_admin.prompt.text import collapse
from conditioning_admin.rules.keywords import Keywords, as_typed, mistake_in, split_list


@pytest.mark.parametrize(
    ("keyword", "text", "found"),
    [
        ("cat", "my Cat!", True),
        ("cat", "catch", False),
        ("cat", "_cat_", True),
        ("cat*", "catch", True),
        ("cat*", "bobcat", False),
        ("*cat", "bobcat", True),
        ("*cat", "catch", False),
        ("*cat*", "education", True),
        ("free nitro", "get FREE   nitro here", True),
        ("c++", "likes c++17", True),
        ("a.c", "abc", False),
        ("scam", "s\u200bcam", True),
        ("scam", "ｓｃａｍ", True),
        ("don't", "don’t", True),
        ("ΚΟΣ*", "κοσμος", True),
        ("strasse", "Straße", True),
        ("ユーザー", "このﾕｰｻﾞｰは", True),
        ("骗子", "他是骗子吗", True),
        ("scam", "これはscamです", True),
        ("ma", "má", False),
        ("f***", "fine fellow", False),
        ("f***", "oh f***!", True),
        ("hòa", "hoà bình", True),
        ("thuý", "chị Thúy", True),
        ("hòa", "hóa", False),
        ("hòa", "hoa", False),
        ("バカ", "ばかだな", True),
        ("ばか", "ﾊﾞｶ", True),
        ("バカ", "はか", False),
        ("كلب", "يا كـــلب", True),
        ("كلب", "كَلْب", True),
        ("spam", "spam을 보냈다", True),
        ("바보", "이 바보야", True),
        ("사", "사과", False),
        ("새끼", "새끼손가락", False),
        ("spam", "sp**a**m", True),
        ("spam", "s||pa||m and ~~sp~~am", True),
        ("spam", "my_spam_list", True),
        ("spam", "sp\u0430m", True),
        ("spam", "S\u0420\u0391\u041c", True),
        ("spam", "s\u200b\u0440\u200b**\u0430**\u043c", True),
        ("idiot", "\u0406DIOT", True),
        ("дурак", "дyp\u0430к", True),
        ("cop", "\u0441\u043e\u0440", False),
        ("\u0441\u043e\u0440", "cop", False),
        ("мой", "мои", False),
        ("spam", "s\u0336p\u0336a\u0336m\u0336", True),
        ("spam", "s\u0332p\u0332a\u0332m\u0332", True),
        ("spam", "s\u0301\u0316\u0353p\u0300\u031f\u0349am", True),
    ],
)
def test_keywords_match_as_in_automod(keyword, text, found):
    assert Keywords([keyword]).found_in(text) == (keyword if found else "")


@pytest.mark.parametrize(
    ("allowed", "text", "found"),
    [
        ("scampi", "cooked scampi", False),
        ("scampi", "scampi is a scam", True),
        ("scampi", "scampiness", True),
        ("not a scam", "NOT a scam", False),
        ("anti*", "antiscam tips", False),
        ("anti*", "anti scam", True),
    ],
)
def test_an_allowed_phrase_excuses_only_the_match_inside_it(allowed, text, found):
    assert bool(Keywords(["*scam*"], [allowed]).found_in(text)) is found


@given(st.lists(st.from_regex(r"\*?[ab]{1,5}\*?", fullmatch=True), max_size=8), st.text("ab ", max_size=14))
def test_the_index_finds_what_trying_each_keyword_would(keywords, text):
    patterns = [rf"\b{keyword.replace('*', '[ab]*')}\b" for keyword in keywords]
    assert bool(Keywords(keywords).found_in(text)) == any(re.search(pattern, text) for pattern in patterns)


@pytest.mark.parametrize(
    "pasted",
    [
        "cat; big dog;*bird*",
        "cat\tbig dog\t*bird*",
        "cat，big dog、*bird*",
        "cat، big dog؛ *bird*",
        '"cat", "big dog", "*bird*",',
        "“cat” “big dog” “*bird*”",
        "'cat','big dog','*bird*'",
        "`cat`, `big dog`, `*bird*`",
        '["c\\u0061t", "big dog", "*bird*"]',
        "[\n  'cat',\n  'big dog',\n  '*bird*',\n]",
        "[cat, big dog, *bird*]",
        '```json\n["cat", "big dog", "*bird*"]\n```',
        'words = ["cat", "big dog", "*bird*"]',
        "('cat', 'big dog', '*bird*')",
        "{cat, big dog, *bird*}",
        "-cat\n-big dog\n-*bird*",
        "1、cat\n2、big dog\n3、*bird*",
        "①cat\n- [ ] big dog\n*bird*",
        "||cat|| / big dog\u3000*bird*",
        "Banned words: cat, big dog. \n*bird*",
        "- cat\r\n- big dog\r\n- *bird*",
        "* cat\n* big dog\n* *bird*",
        "•cat\n• big dog • *bird*",
        "1. cat\n2) big dog\n\n3. *bird*",
        '\ufeff"cat\nbig\u00a0dog\n*bird*"',
    ],
)
def test_a_pasted_list_reads_like_a_clean_one(pasted):
    assert split_list(pasted) == ["cat", "big dog", "*bird*"]


@pytest.mark.parametrize("pasted", ["no, thanks\nwell; fine", '"no, thanks", "well; fine"'])
def test_an_allowed_phrase_keeps_its_comma(pasted):
    assert split_list(pasted, phrases=True) == ["no, thanks", "well; fine"]


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        *[(one, "masked") for one in ("f***", "f**k", "sh*t", "**bold**", "ｆ＊＊＊")],
        *[
            (one, "regular")
            for one in (r"\bcat\b", "b[a4]d", "cat|dog", "spam.*", "^cat", "/cat/i", "o{2,9}")
        ],
        ("colou?r", "regular"),
        ('{"keyword_filter": ["cat", "dog"]}', "part of a list"),
        ("*", "nothing"),
    ],
)
def test_what_would_never_match_is_refused_with_the_cause(pasted, cause):
    assert cause in mistake_in(split_list(pasted)[0])


@pytest.mark.parametrize(
    "keyword", ["c++", "a$$", "*discord.gg/*", "youtu.be/watch?v=*", "[system]", "don't", "1+1", "a*", ":)"]
)
def test_a_keyword_with_punctuation_is_no_mistake(keyword):
    assert (split_list(keyword), mistake_in(keyword)) == ([keyword], None)


@given(st.lists(st.text("ab,;\"'[]-•1. ", min_size=1, max_size=6).map(collapse).filter(bool)), st.booleans())
def test_a_saved_list_reads_back_as_it_is(items, phrases):
    assert split_list(as_typed(items, phrases=phrases), phrases=phrases) == items


@pytest.mark.parametrize("stored", ['"spam"', "- spam", "• spam", "spam，scam", "spam،scam", "spam; scam"])
def test_a_list_that_was_given_as_one_keyword_is_a_mistake(stored):
    assert "part of a list" in mistake_in(stored)
