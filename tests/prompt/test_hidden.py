import pytest
from hypothesis import given
from hypothesis import strategies as st

from conditioning_admin.prompt.hidden import has_hidden, split_hidden
from tests.support.examples import examples


def tags(text):
    return "".join(chr(0xE0000 + ord(letter)) for letter in text)


@pytest.mark.parametrize(
    "text",
    [
        "plain words",
        "two\nlines",
        "👨\u200d👩\u200d👧\u200d👦",
        "👩🏽\u200d💻 ❤\ufe0f\u200d🔥 🏳\ufe0f\u200d🌈 1\ufe0f\u20e3",
        f"🏴{tags('gbsct')}\U000e007f",
        "می\u200cخواهم کتاب\u200cها",
        "क्\u200dष র\u200d্যাব ශ්\u200dරී അവന്\u200d",
        "ขอบคุณ\u200bมาก",
        "葛\U000e0100城",
    ],
)
def test_ordinary_writing_hides_nothing(text):
    assert split_hidden(text) == [(text, False)]


@pytest.mark.parametrize(
    "character", "\u200b\u200c\u200d\u202e\u2066\u200f\ufeff\xad\u3164\u2800\x1b\x85\ufe0f"
)
def test_an_invisible_character_between_latin_letters_is_its_own_piece(character):
    assert split_hidden(f"go{character}od") == [("go", False), (character, True), ("od", False)]


@pytest.mark.parametrize(
    "text",
    [
        f"🏴{tags('obey')}\U000e007f",
        "😀\ufe0f\ufe01\ufe02",
        "می\u200c\u200d\u200cخواهم",
        "👨\u200d",
        "😀\U000e0101",
    ],
)
def test_a_message_cannot_ride_on_an_emoji_or_a_joiner(text):
    assert has_hidden(text)


@examples(200)
@given(st.text(st.sampled_from("a م👨\u200d\u200c\u202e\ufe0f") | st.characters()))
def test_the_pieces_spell_the_text_and_hidden_ones_are_single(text):
    pieces = split_hidden(text)
    assert "".join(piece for piece, _ in pieces) == text
    assert all(len(piece) == 1 for piece, hidden in pieces if hidden)
