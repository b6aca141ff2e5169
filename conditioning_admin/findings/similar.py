"""Reasons that say the same thing."""

import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import regex
from rapidfuzz import fuzz

from conditioning_admin.findings.hidden import without_invisible
from conditioning_admin.prompt.rows import Group

ALIKE = 85
"""RapidFuzz's score, out of 100, for two whole reasons."""
_TYPO = 75

_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*")
# A small edit to one of these changes the meaning: numbers, mentions and negations.
_DECISIVE = regex.compile(
    r"(?:(?<!\w)[+-])?\d+(?:[.,]\d+)*|\b(?:not?|never|cannot|não|nunca|pas|non|nicht|kein\w*"
    r"|(?:do|did|does|is|are|was|were|has|have|had|ca|wo|ai|could|would|should|must|need)nt"
    r"|не|안|못)\b|ない|なかった|ません|[不没沒않]"
)


class _Wording(NamedTuple):
    words: list[str]
    decisive: list[str]


def clusters(groups: Iterable[Group]) -> list[list[Group]]:
    """Each group joins the first earlier one that it resembles, so a chain of small edits cannot drift."""
    found: list[tuple[_Wording, list[Group]]] = []
    for group in groups:
        wording = _wording(group.first.reason)
        for head, members in found:
            if _are_alike(head, wording):
                members.append(group)
                break
        else:
            found.append((wording, [group]))
    return [members for _, members in found if len(members) > 1]


def are_one_cluster(groups: Iterable[Group]) -> bool:
    wordings = [_wording(group.first.reason) for group in groups]
    return any(all(_are_alike(head, other) for other in wordings) for head in wordings)


def _wording(reason: str) -> _Wording:
    text = unicodedata.normalize("NFKC", without_invisible(reason)).casefold()
    text = regex.sub("['’]", "", text)
    return _Wording(_WORD.findall(text) or text.split(), _DECISIVE.findall(text))


def _are_alike(one: _Wording, other: _Wording) -> bool:
    if one.decisive != other.decisive:
        return False
    if "".join(one.words) == "".join(other.words):
        return True
    if fuzz.ratio(" ".join(one.words), " ".join(other.words)) < ALIKE:
        return False
    shorter, longer = sorted((_own_words(one, other), _own_words(other, one)), key=len)
    # "helpful" and "unhelpful" score as high as a typo does.
    has_prefix = longer.endswith(shorter) and len(longer) > len(shorter) + 1
    return not shorter or (fuzz.ratio(shorter, longer) >= _TYPO and not has_prefix)


def _own_words(wording: _Wording, other: _Wording) -> str:
    return " ".join(word for word in wording.words if word not in other.words)
