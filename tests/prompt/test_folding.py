import pytest
from hypothesis import given
from hypothesis import strategies as st

from conditioning_admin.prompt.folding import fold, fold_for_search


@pytest.mark.parametrize("folding", [fold, fold_for_search])
@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("ﾕｰｻﾞｰ", "ユーザー"),
        ("scam", "ＳＣＡＭ"),
        ("scam", "𝐒𝐜𝐚𝐦"),
        ("ΚΟΣ", "ΚΟΣΜΟΣ"),
        ("istanbul", "İSTANBUL"),
        ("ISIK", "ısık"),
        ("strasse", "Straße"),
        ("don't", "don’t"),
        ("don't", "don´t"),
        ("scam", "sc\u200bam"),
        ("scam", "s\u00adc\x01a\U000e0041m"),
        ("free nitro", "free \u200b nitro"),
        ("café", "cafe\u200b\u0301"),
    ],
)
def test_texts_that_read_the_same_are_found(folding, typed, text):
    assert folding(typed) in folding(text)


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("giai thich", "giải thích"),
        ("duoc", "ĐƯỢC"),
        ("lodz", "Łódź"),
        ("κοσμος", "κόσμος"),
    ],
)
def test_only_the_search_drops_accents(typed, text):
    assert fold_for_search(typed) == fold_for_search(text)
    assert fold(typed) not in fold(text)


@pytest.mark.parametrize(
    ("typed", "text"), [("ハカ", "バカ"), ("ハ", "ﾊﾟ"), ("하", "한"), ("कम", "काम"), ("กน", "กิน")]
)
def test_marks_that_make_another_letter_stay(typed, text):
    assert fold_for_search(typed) not in fold_for_search(text)


@pytest.mark.parametrize("folding", [fold, fold_for_search])
@given(text=st.text())
def test_folding_twice_changes_nothing_more(folding, text):
    assert folding(folding(text)) == folding(text)
