import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from conditioning_admin.guard.keywords import Keywords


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
    ],
)
def test_keywords_match_as_in_automod(keyword, text, found):
    assert Keywords([keyword]).found_in(text) is found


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
    assert Keywords(["*scam*"], [allowed]).found_in(text) is found


@given(st.lists(st.from_regex(r"\*?[ab]{1,5}\*?", fullmatch=True), max_size=8), st.text("ab ", max_size=14))
def test_the_index_finds_what_trying_each_keyword_would(keywords, text):
    patterns = [rf"\b{keyword.replace('*', '[ab]*')}\b" for keyword in keywords]
    assert Keywords(keywords).found_in(text) == any(re.search(pattern, text) for pattern in patterns)
