"""Finds the groups whose text, once folded, contains a search.

Neither engine can fold as `prompt.folding` does, and we create no function in the bot's database. But a
reason in unformatted ASCII is stored folded already, so LIKE answers for it. Of the other texts, a regular
expression (the sieve) picks out the few that could match, and only those are read and folded here.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from typing import Any

from django.db.models import BooleanField, Func, Q, Value

from conditioning_admin.bot.rows import KEY_COLUMNS, Rows, in_groups, with_reason_among
from conditioning_admin.prompt.folding import FORMATTING, fold, fold_for_search, lookalike_pairs, readings
from conditioning_admin.prompt.rows import GroupKey
from conditioning_admin.prompt.text import normalize

_LETTERS_IN_A_SIEVE = 8
_LETTERS_IN_A_FINE_SIEVE = 24
_NOT_PLAIN = "[^ -)+-^a-{}]"
# The rest of Unicode is ideographs, Hangul syllables, private or unassigned, and folding leaves it alone.
_FOLDABLE = (
    range(0x1, 0x3400),
    range(0xA000, 0xAC00),
    range(0xF900, 0x20000),
    range(0x2F800, 0x2FA20),
    range(0xE0000, 0xE1000),
)


class _IsNotPlainAscii(Func):
    """Whether a text has formatting, or anything but printable ASCII."""

    output_field = BooleanField()
    # The lengths settle it for most such texts, more cheaply than the pattern that finds control characters.
    template = (
        f"(octet_length(%(expressions)s) > length(%(expressions)s) OR %(expressions)s ~ '{_NOT_PLAIN}')"
    )

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        return self.as_sql(compiler, connection, template=f"(%(expressions)s GLOB '*{_NOT_PLAIN}*')")


class _IsNotAscii(_IsNotPlainAscii):
    template = "(octet_length(%(expressions)s) > length(%(expressions)s))"


class _IsLike(Func):
    output_field = BooleanField()
    template = "(%(expressions)s)"
    arg_joiner = " LIKE "


def matching_search(rows: Rows, search: str, *, wide: bool = True) -> Q:
    """A condition to filter `rows` by, which keeps every row of each group that matches.

    `rows` are one server's, of any lineages, and must hold whole groups. A `wide` search, which is the
    pages', ignores accents, sees through disguises and also looks in each row's food. This runs a query.
    """
    wanted = fold_for_search(search) if wide else fold(search)
    if not wanted:
        # Folding left nothing, which every text contains. Look for those very characters instead.
        return Q(reason_normalized__contains=normalize(search))
    sieve = _sieve(fold_for_search(search))
    has_it = text_matcher(search) if wide else lambda text: wanted in fold(text)
    doubtful = Q(_IsNotPlainAscii("reason_normalized")) & Q(reason_normalized__regex=sieve)
    if wide:
        doubtful |= Q(action_text__isnull=False) & Q(action_text__regex=sieve)

    missed_by_like = []
    mistaken_by_like = []
    found_by_food = set()
    for food, *columns in rows.filter(doubtful).values_list("action_text", *KEY_COLUMNS).distinct():
        key = GroupKey(*columns)
        reason = key.normalized
        if has_it(reason):
            if wanted not in reason:
                missed_by_like.append(reason)
            continue
        if wanted in reason:
            mistaken_by_like.append(reason)
        if wide and food and has_it(food):
            found_by_food.add(key)

    like = Q(reason_normalized__contains=wanted) & ~with_reason_among(mistaken_by_like)
    return like | with_reason_among(missed_by_like) | in_groups(found_by_food)


def might_contain(search: str) -> Q:
    """Rows that `text_matcher` may accept, found in one pass that is quick enough for the whole table."""
    wanted = fold_for_search(search)
    if not wanted:
        return Q(reason_normalized__contains=normalize(search))
    # In ASCII, only formatting can come between the letters. LIKE is far quicker than the sieve.
    letters = re.sub(r"[%_\\]", "_", wanted.replace(" ", "")[:_LETTERS_IN_A_FINE_SIEVE])
    has_them_in_order = _IsLike("reason_normalized", Value(f"%{'%'.join(letters)}%"))
    is_doubtful = Q(has_them_in_order) | Q(_IsNotAscii("reason_normalized"))
    sieve = _sieve(wanted, most_letters=_LETTERS_IN_A_FINE_SIEVE)
    in_food = Q(action_text__isnull=False, action_text__regex=sieve)
    return (is_doubtful & Q(reason_normalized__regex=sieve)) | in_food


def text_matcher(search: str) -> Callable[[str], bool]:
    """The pages' search, for texts that are not in the bot's table."""
    wanted = fold_for_search(search)
    if not wanted:
        return lambda text: search in text
    sieve = re.compile(_sieve(wanted))
    return lambda text: (
        bool(sieve.search(text)) and any(wanted in fold_for_search(one) for one in readings(text))
    )


def _sieve(wanted: str, most_letters: int = _LETTERS_IN_A_SIEVE) -> str:
    """A pattern that is found in every text whose folded form contains `wanted`, and in few others.

    It looks for the first letters in any of their spellings, with anything that folding drops between them.
    It also lets through a text with a character that could make up those letters in another way: one that
    folds to several (ß), or that joins the one before it (a voicing mark).
    """
    spellings = _spellings()
    between = {*spellings[""], *FORMATTING}
    letters = []
    for character in wanted.replace(" ", ""):
        if unicodedata.combining(character):
            # Folding can reorder marks, so none has a sure place.
            between.update(character, spellings.get(character, ""))
        else:
            letters.append(character)
    letters = letters[:most_letters]

    each_letter = [_any_character(letter + spellings.get(letter, "")) for letter in letters]
    pattern = f"{_any_character(between)}*".join(each_letter)
    if others := _other_ways_to_spell(letters):
        pattern += f"|{_any_character(others)}"
    return pattern


def _other_ways_to_spell(letters: list[str]) -> set[str]:
    """The characters that join another to make one of `letters`, or that fold to several including one."""
    spellings = _spellings()
    parts: set[str] = set()
    characters: set[str] = set()
    for letter in letters:
        base, *joined = list(unicodedata.normalize("NFD", letter))
        parts.update(base, joined)
        for part in joined:
            characters.update(part, spellings.get(part, ""))
    for folded, originals in spellings.items():
        if len(folded) > 1 and not parts.isdisjoint(unicodedata.normalize("NFD", folded)):
            characters.update(originals)
    return characters


@cache
def _spellings() -> dict[str, str]:
    """By what they fold to, the characters that folding or a reading changes. Dropped ones are under ""."""
    spellings: dict[str, str] = defaultdict(str)
    for character in map(chr, chain(*_FOLDABLE)):
        folded = fold_for_search(character)
        if folded != character:
            spellings[folded] += character
    plain_spellings = dict(spellings)
    for lookalike, letter in lookalike_pairs():
        # Also whatever a reading first turns into the look-alike.
        same = fold_for_search(lookalike)
        spellings[fold_for_search(letter)] += lookalike + plain_spellings.get(same, "")
    return dict(spellings)


def _any_character(characters: Iterable[str]) -> str:
    """A character class that both Python and PostgreSQL can read, with runs written as ranges."""
    codes = set(map(ord, characters))
    firsts = sorted(code for code in codes if code - 1 not in codes)
    lasts = sorted(code for code in codes if code + 1 not in codes)
    ranges = ""
    for first, last in zip(firsts, lasts, strict=True):
        ranges += _escaped(first) if first == last else f"{_escaped(first)}-{_escaped(last)}"
    return f"[{ranges}]"


def _escaped(code: int) -> str:
    """Escapes no more than it must, since SQLite hands the whole pattern to Python for every row."""
    character = chr(code)
    return rf"\u{code:04x}" if character.isascii() and not character.isalnum() else character
