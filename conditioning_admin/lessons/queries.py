"""Reads a lineage's lessons, with what the server's managers have said about them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import filterfalse, islice

from django.conf import settings
from django.core.cache import cache
from django.db.models import Count

from conditioning_admin.bot import refs, sql
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import Lineage, prompt_personas
from conditioning_admin.bot.rows import NEWEST_FIRST, Rows, read_bare_rows
from conditioning_admin.installation.secrets import digest, reason_digester
from conditioning_admin.ledger import pin_list
from conditioning_admin.ledger.models import Kind, SavedMove
from conditioning_admin.ledger.moves import Move
from conditioning_admin.ledger.queries import read, search, still_open
from conditioning_admin.lessons.choice import Community, Lesson, Reading, Verdict, choose, lessons_in
from conditioning_admin.lessons.filler import is_filler
from conditioning_admin.lessons.models import Wording
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.folding import comparable
from conditioning_admin.prompt.pinning import CHOSEN_FROM
from conditioning_admin.prompt.rows import Group, Row, group_rows
from conditioning_admin.prompt.slots import of_kind
from conditioning_admin.rules.kinds import RuleAction, RuleKind
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.newcomers import newcomers_behind
from conditioning_admin.rules.queries import lineages_of, rules_covering
from conditioning_admin.rules.suspicious import tricks_of

NEWEST_READ = 1000
"""Of a section with more rows than this, the rest are read only if many have their reason."""
OLDER_REASONS = 20
_REASONS_COUNTED = 500
_COUNTED_FOR = timedelta(days=180)
_REUSE_SECONDS = 60


@lru_cache(maxsize=20_000)
def _as_written(reason: str, names: tuple[str, ...]) -> tuple[str, bool]:
    """Most of the time of a choice would otherwise go on reading the same reasons again."""
    return comparable(reason), is_filler(reason, names)


class Wordings:
    """Tells which lesson a reason belongs to on one server, and whether it is filler."""

    def __init__(self, server: Server) -> None:
        self.names = tuple(persona.name for persona in prompt_personas(server))
        self.digest = reason_digester(server.server_disc_id)
        self.stored = {
            one.digest: one for one in Wording.objects.filter(server_disc_id=server.server_disc_id)
        }
        self._server_disc_id = server.server_disc_id
        self._reworded: dict[tuple[int, str], dict[str, str]] = defaultdict(dict)

    def follow_rewording(self, move: Move, at: datetime) -> None:
        """Those who go on giving the old wording to that section support the new."""
        old = move.source_row
        before, after = self.of(old.reason), self.of(move.row.reason)
        if self.is_filler(old.reason) or tricks_of(old.reason, None) or (before.split_at or at) > at:
            return
        names = self._reworded[old.lineage, old.kind]
        names |= {name: after.lesson for name, now in names.items() if now == before.lesson}
        names |= {before.lesson: after.lesson, after.lesson: after.lesson}

    def of(self, reason: str) -> Wording:
        """An unsaved one, if no manager has said anything about it."""
        own = self.digest(comparable(reason))
        return self.stored.get(own) or Wording(server_disc_id=self._server_disc_id, digest=own, lesson=own)

    def group_digest(self, group: Group) -> str:
        return self.digest(f"{group.first.action} {group.first.normalized}")

    def is_filler(self, reason: str) -> bool:
        return self._marked(reason)[1]

    def read(self, group: Group) -> Reading:
        stored, counts_as_filler, own = self._marked(group.first.reason)
        is_picked = stored is not None and stored.picked_group == self.group_digest(group)
        name = stored.lesson if stored else own
        return Reading(
            self._reworded[group.first.lineage, group.first.kind].get(name, name), counts_as_filler, is_picked
        )

    def _marked(self, reason: str) -> tuple[Wording | None, bool, str]:
        """What is stored of it, whether it is filler, and its digest."""
        plain, is_listed = _as_written(reason, self.names)
        own = self.digest(plain)
        stored = self.stored.get(own)
        return stored, is_listed if stored is None or stored.is_filler is None else stored.is_filler, own

    def lesson_count(self, groups: Iterable[Group]) -> int:
        """How many of these lines teach something."""
        rows = [group.first for group in groups]
        return sum(not (self.is_filler(row.reason) or tricks_of(row.reason, row.food)) for row in rows)


def wordings_with_rewordings(server: Server) -> Wordings:
    """They are read from the ledger, so an undo, an erasure or their expiry ends them."""
    wordings = Wordings(server)
    moves = search(server).filter(batch__change__kind=Kind.REWORD, old_key__isnull=False, times__gt=0)
    one_of_each = dict(still_open(moves).values_list("batch__change__created_at", "pk"))
    times = {pk: at for at, pk in one_of_each.items()}
    for saved in read(SavedMove.objects.filter(pk__in=times).order_by("pk")):
        wordings.follow_rewording(saved.move, times[saved.id])
    return wordings


class Limits:
    """What a server's rules ask of each lineage. `unsaved` counts as on, and replaces its saved self."""

    def __init__(self, server: Server, unsaved: Rule | None = None) -> None:
        rules = rules_covering(server).filter(is_on=True, kind__in=[RuleKind.BEST, RuleKind.SLOT_LIMIT])
        found = [*rules.exclude(pk=unsaved.pk or 0), unsaved] if unsaved else list(rules)
        self.best: dict[int, Rule] = {}
        self.slot_limits: dict[int, int] = {}
        if not any(rule.chooses for rule in found):
            return
        personas = refs.persona_refs(server)
        read = {
            persona.persona_lineage_id for persona in personas.values() if persona.persona_lineage_id >= 0
        }
        # So that the strictest slot limit stays, and a rule for some personas wins over one for all.
        for rule in sorted(found, key=lambda one: (one.chooses and bool(one.personas), -(one.limit or 0))):
            covered = read & set(lineages_of(server, rule, personas).values()) if rule.personas else read
            if rule.chooses:
                self.best |= dict.fromkeys(covered, rule)
            elif rule.action == RuleAction.HOLD:
                self.slot_limits |= dict.fromkeys(covered, rule.limit or 0)

    def verdicts(
        self, lineage: int, lessons: Sequence[Lesson], groups: Sequence[Group]
    ) -> dict[Lesson, Verdict]:
        """`groups` are in the bot's order."""
        verdicts: dict[Lesson, Verdict] = {}
        slots = settings.RULES.slots
        for kind in KINDS if lineage in self.best else ():
            section = [lesson for lesson in lessons if lesson.kind == kind]
            limit = min(self.best[lineage].limit or 0, slots)
            verdicts |= choose(
                section, limit, of_kind(groups, kind)[:slots], self.slot_limits.get(lineage, slots)
            )
        return verdicts


def read_lessons(lineage: Lineage) -> tuple[list[Lesson], list[Group]]:
    wordings = wordings_with_rewordings(lineage.server)
    return lessons_of(lineage.server, rows_read(lineage, wordings), wordings)


def lessons_of(server: Server, rows: Collection[Row], wordings: Wordings) -> tuple[list[Lesson], list[Group]]:
    """Also gives their groups, in the bot's order."""
    groups = [group for group in group_rows(rows) if group.has_reason]
    return lessons_in(groups, wordings.read, _community(server, rows)), groups


def rows_read(lineage: Lineage, wordings: Wordings) -> list[Row]:
    """The reason of a pinned or chosen group is read whole, so that no flood takes its support away."""
    rows: dict[int | None, Row] = {}
    for kind in KINDS:
        section = lineage.rows.filter(conditioning_type=kind).exclude(reason_text="")
        newest = read_bare_rows(section.order_by(*NEWEST_FIRST)[:NEWEST_READ])
        rows |= {row.id: row for row in newest}
        if len(newest) == NEWEST_READ:
            reasons = {row.normalized for row in newest if row.updated_at and row.updated_at >= CHOSEN_FROM}
            reasons |= _much_given(lineage, kind, section, wordings)
            # Every gesture is named so that the bot's unique index can be used.
            actions = {*settings.RULES.actions, *(row.action for row in newest)}
            older = section.filter(action_key__in=actions, reason_normalized__in=reasons)
            rows |= {row.id: row for row in read_bare_rows(older)}
    return pin_list.with_pins(lineage.server, rows.values())


def _much_given(lineage: Lineage, kind: str, section: Rows, wordings: Wordings) -> set[str]:
    key = f"reasons/{digest(refs.ref_of(lineage.server), lineage.number, kind)}"
    reasons: list[str] | None = cache.get(key)
    if reasons is None:
        counts = section.filter(updated_at__gt=sql.bot_now() - _COUNTED_FOR).values("reason_normalized")
        most = counts.alias(rows=Count("*")).filter(rows__gt=1).order_by("-rows", "reason_normalized")
        reasons = list(most.values_list("reason_normalized", flat=True)[:_REASONS_COUNTED])
        cache.set(key, reasons, _REUSE_SECONDS)
    return set(islice(filterfalse(wordings.is_filler, reasons), OLDER_REASONS))


def _community(server: Server, rows: Collection[Row]) -> Community:
    newcomers = newcomers_behind(server, rows)
    is_all_new = all(row.user_id is None or row.user_id in newcomers for row in rows)
    return Community(sql.bot_now(), newcomers, is_all_new)
