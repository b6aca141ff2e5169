"""Finds the groups whose text, once folded, contains a search.

Neither engine can fold as `guard.folding` does, and we create no function in the bot's database. But a reason
in plain ASCII is stored folded already, so LIKE answers for it. Of the other texts, a regular expression (the
sieve) picks out the few that could match, and only those are read and folded here.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain

from django.db.models import Q

from conditioning_admin.guard.folding import fold, fold_for_search
from conditioning_admin.prompt.rows import GroupKey
from conditioning_admin.prompt.text import normalize
from conditioning_admin.queries.ranking import Rows
from conditioning_admin.queries.rows import KEY_COLUMNS, in_groups, with_reason_among

Folding = Callable[[str], str]

_NOT_PLAIN_ASCII = "[^ -~]"
_LETTERS_IN_A_SIEVE = 12
# The rest of Unicode is ideographs, Hangul syllables, private or unassigned, and folding leaves it alone.
_FOLDABLE = (
    range(0x1, 0x3400),
    range(0xA000, 0xAC00),
    range(0xF900, 0x20000),
    range(0x2F800, 0x2FA20),
    range(0xE0000, 0xE1000),
)


def matching_search(rows: Rows, search: str, *, wide: bool = True) -> Q:
    """A condition to filter `rows` by, which keeps every row of each group that matches.

    `rows` are one server's, of any lineages, and must hold whole groups. A `wide` search, which is the
    pages', ignores accents and also looks in each row's food. This runs a query or two of its own.
    """
    folding = fold_for_search if wide else fold
    wanted = folding(search)
    if not wanted:
        # Folding left nothing, which every text contains. Look for those very characters instead.
        return Q(reason_normalized__contains=normalize(search))
    sieve = _sieve(fold_for_search(search))
    condition = _reason_contains(rows, wanted, folding, sieve)
    if wide:
        condition |= in_groups(_with_matching_food(rows, wanted, sieve))
    return condition


def _reason_contains(rows: Rows, wanted: str, folding: Folding, sieve: str) -> Q:
    """LIKE, corrected by the reasons for which it gives the wrong answer."""
    doubtful = rows.filter(reason_normalized__regex=_NOT_PLAIN_ASCII).filter(reason_normalized__regex=sieve)
    missed, mistaken = [], []
    for reason in set(doubtful.values_list("reason_normalized", flat=True)):
        matches = wanted in folding(reason)
        if matches and wanted not in reason:
            missed.append(reason)
        elif not matches and wanted in reason:
            mistaken.append(reason)
    return (Q(reason_normalized__contains=wanted) & ~with_reason_among(mistaken)) | with_reason_among(missed)


def _with_matching_food(rows: Rows, wanted: str, sieve: str) -> set[GroupKey]:
    possible = rows.filter(action_text__isnull=False, action_text__regex=sieve)
    keys = set()
    for food, *key in possible.values_list("action_text", *KEY_COLUMNS):
        if wanted in fold_for_search(food):
            keys.add(GroupKey(*key))
    return keys


def _sieve(wanted: str) -> str:
    """A pattern that is found in every text whose folded form contains `wanted`, and in few others.

    It looks for the first letters in any of their spellings, with anything that folding drops between them.
    It also lets through a text with a character that could make up those letters in another way: one that
    folds to several (ß), or that joins the one before it (a voicing mark).
    """
    spellings = _spellings()
    between = set(spellings[""])
    letters = []
    for character in wanted.replace(" ", ""):
        if unicodedata.combining(character):
            # Folding can reorder marks, so none has a sure place.
            between.update(character, spellings.get(character, ""))
        else:
            letters.append(character)
    letters = letters[:_LETTERS_IN_A_SIEVE]

    each_letter = [_any_character(letter + spellings.get(letter, "")) for letter in letters]
    pattern = f"{_any_character(between)}*".join(each_letter)
    if others := _other_ways_to_spell(letters):
        pattern += f"|{_any_character(others)}"
    return pattern


def _other_ways_to_spell(letters: list[str]) -> set[str]:
    spellings = _spellings()
    parts: set[str] = set()
    characters: set[str] = set()
    for letter in letters:
        base, *joined = unicodedata.normalize("NFD", letter)
        parts.update(base, joined)
        for part in joined:
            characters.update(part, spellings.get(part, ""))
    for folded, originals in spellings.items():
        if len(folded) > 1 and not parts.isdisjoint(unicodedata.normalize("NFD", folded)):
            characters.update(originals)
    return characters


@cache
def _spellings() -> dict[str, str]:
    """By what they fold to, the characters that folding changes. Those that it drops are under ""."""
    spellings: dict[str, str] = defaultdict(str)
    for character in map(chr, chain(*_FOLDABLE)):
        folded = fold_for_search(character)
        if folded != character:
            spellings[folded] += character
    return dict(spellings)


def _any_character(characters: Iterable[str]) -> str:
    """A character class that both Python and PostgreSQL can read, with runs written as ranges."""
    codes = set(map(ord, characters))
    firsts = sorted(code for code in codes if code - 1 not in codes)
    lasts = sorted(code for code in codes if code + 1 not in codes)
    ranges = [rf"\U{first:08x}-\U{last:08x}" for first, last in zip(firsts, lasts, strict=True)]
    return f"[{''.join(ranges)}]"
