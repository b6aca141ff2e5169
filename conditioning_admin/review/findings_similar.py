"""Reasons that say the same thing.

In some language, any added word or changed character reverses a meaning: 太长 and 太短, `C++` and `C#`,
"no, more jokes" and "no more jokes". So only differences that cannot do that are overlooked.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from conditioning_admin.prompt.hidden import without_invisible
from conditioning_admin.prompt.rows import Group

_OPENING_MARKS = "¡¿ "
_CLOSING_MARKS = ".!?,~。、〜।؟ "
_CONTRACTED_NOT = re.compile(r"(?<=[a-z])n't\b")


def comparable(reason: str) -> str:
    """The reason without its letter case, width, invisible characters and closing punctuation."""
    text = unicodedata.normalize("NFKC", without_invisible(reason)).casefold()
    text = " ".join(text.replace("’", "'").split())
    text = _CONTRACTED_NOT.sub("nt", text)
    # A reason such as "?" is all punctuation, and is not the same as "!".
    return text.lstrip(_OPENING_MARKS).rstrip(_CLOSING_MARKS) or text


def clusters(groups: Iterable[Group]) -> list[list[Group]]:
    """Each set of two or more groups that have the same reason, in the order given."""
    by_reason: dict[str, list[Group]] = defaultdict(list)
    for group in groups:
        by_reason[comparable(group.first.reason)].append(group)
    return [alike for alike in by_reason.values() if len(alike) > 1]


def are_one_cluster(groups: Iterable[Group]) -> bool:
    reasons = {comparable(group.first.reason) for group in groups}
    return len(reasons) == 1
