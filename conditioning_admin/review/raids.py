"""Notices a raid by who is new and what they share, however slowly they arrive.

It reads the last days' feedback and not the slots, where chosen lessons can leave a raid little to show.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import median_low

from django.conf import settings

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Persona, Server
from conditioning_admin.bot.rows import NEWEST_FIRST, read_bare_rows, server_rows
from conditioning_admin.lessons.queries import Wordings
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.folding import comparable
from conditioning_admin.prompt.pinning import CHOSEN_FROM
from conditioning_admin.prompt.rows import Row, group_rows
from conditioning_admin.review.findings import Concern, Finding
from conditioning_admin.rules.newcomers import new_since, newcomers_behind, older_rows

FEWEST_ACCOUNTS = 5
# Strangers share an everyday word more easily than a whole reason.
FEWEST_FOR_A_WORD = 8
_ROWS_READ = 500
_WORD = re.compile(r"\w{4,}")
_UNSPACED = re.compile(r"(?=([\u3040-\u30ff\u3400-\u9fff]{4}))")


def recent_rows(server: Server) -> tuple[list[Row], set[int]]:
    """Also the newcomers among their members. Nothing if those are few, or if everyone here is new."""
    lineages = Persona.objects.filter(server_id=server.pk).values("persona_lineage_id")
    recent = server_rows(server).filter(
        persona_lineage_id__in=lineages, updated_at__gt=new_since(), updated_at__lt=CHOSEN_FROM
    )
    rows = read_bare_rows(recent.exclude(reason_text="").order_by(*NEWEST_FIRST)[:_ROWS_READ])
    if len({row.user_id for row in rows}) < FEWEST_ACCOUNTS:
        return [], set()
    newcomers = newcomers_behind(server, rows)
    if len(newcomers) < FEWEST_ACCOUNTS or not older_rows(server).exists():
        return [], set()
    return rows, newcomers


def raids_in(server: Server, rows: Sequence[Row], newcomers: set[int]) -> Iterator[Finding]:
    """One for each lineage that the raid's accounts have given feedback to."""
    raiders = _sharing_words(server, rows, newcomers) or _filling_a_section(rows, newcomers)
    theirs = refs.named_rows(server, [row for row in rows if row.user_id in raiders])
    for lineage in sorted({row.lineage for row in theirs}):
        own = [row for row in theirs if row.lineage == lineage]
        yield Finding(Concern.RAID, tuple(group_rows(own)), rows=tuple(own))


def _sharing_words(server: Server, rows: Sequence[Row], newcomers: set[int]) -> set[int]:
    """Those who give a reason or a word that is not filler, and that established members seldom give."""
    reasons = set()
    givers: dict[str, set[int | None]] = defaultdict(set)
    for row in rows:
        reasons.add(reason := comparable(row.reason))
        for term in {reason, *_WORD.findall(reason), *_UNSPACED.findall(reason)}:
            givers[term].add(row.user_id)
    wordings = Wordings(server)
    shared: Counter[int] = Counter()
    for term, members in givers.items():
        new = newcomers & members
        fewest = FEWEST_ACCOUNTS if term in reasons else FEWEST_FOR_A_WORD
        if len(new) >= max(fewest, 2 * len(members - new)) and not wordings.is_filler(term):
            shared.update(new)
    # A bystander may happen to use one of the raid's several words.
    usual = median_low(shared.values()) if shared else 0
    return {user_id for user_id, terms in shared.items() if 2 * terms >= usual}


def _filling_a_section(rows: Sequence[Row], newcomers: set[int]) -> set[int]:
    """All the newcomers in a section where they alone have given most of the newest groups."""
    found = set()
    slots = settings.RULES.slots
    for lineage in {row.lineage for row in rows}:
        for kind in KINDS:
            section = [row for row in rows if (row.lineage, row.kind) == (lineage, kind)]
            givers = [{row.user_id for row in group.rows} for group in group_rows(section)[:slots]]
            theirs = [members for members in givers if members <= newcomers]
            if len(theirs) > slots // 2 and len(set().union(*theirs)) >= FEWEST_ACCOUNTS:
                found |= newcomers & {row.user_id for row in section}
    return found
