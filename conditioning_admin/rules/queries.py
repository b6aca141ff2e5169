"""A server's rules, and what stands against each of its members."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from django.conf import settings
from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import Count, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from conditioning_admin.bot import refs, sql
from conditioning_admin.bot.models import BotUser, Persona, PersonalizationBlacklist, PersonaUserBlock, Server
from conditioning_admin.bot.refs import persona_refs, present_actors
from conditioning_admin.bot.rows import Actor, chunks, privacy_of, read_rows, server_rows
from conditioning_admin.bot.search import text_matcher
from conditioning_admin.history.queries import gaps_between
from conditioning_admin.installation.secrets import key_mark
from conditioning_admin.installation.status import worker_is_running
from conditioning_admin.ledger.models import Change, HeldRow, Kind, SavedMove
from conditioning_admin.ledger.moves import OWN_BIN
from conditioning_admin.ledger.queries import Moves, reason_in
from conditioning_admin.ledger.side_tables import reason_digest
from conditioning_admin.prompt.rows import Row
from conditioning_admin.rules.keywords import has_a_mistake
from conditioning_admin.rules.kinds import RuleAction, RuleKind, catch_digest
from conditioning_admin.rules.models import AlertedRow, Obstacle, Rule, RuleDigest, TrustedMember


@dataclass(frozen=True)
class PersonaBlock:
    """A persona's own mute or block of a member, made in the bot."""

    persona_name: str
    is_mute: bool
    expires_at: datetime


@dataclass
class Standing:
    hold: Rule | None = None
    """Our rule that holds what they send, if it is on and has not ended."""
    is_trusted: bool = False
    is_banned: bool = False
    """They are on the bot's blacklist for this server."""
    blocks: list[PersonaBlock] = field(default_factory=list)


def rules_of(server: Server) -> QuerySet[Rule]:
    return Rule.objects.filter(server_disc_id=server.server_disc_id).order_by("pk")


def in_force(now: datetime) -> Q:
    return Q(is_on=True) & (Q(until=None) | Q(until__gt=now))


def trusted_of(server: Server) -> QuerySet[TrustedMember]:
    return TrustedMember.objects.filter(server_disc_id=server.server_disc_id).order_by("pk")


def alerted_rows(server: Server) -> dict[int, list[Row]]:
    """By rule id, the latest rows that it has caught without holding them, if they are still there."""
    remembered = list(AlertedRow.objects.filter(rule__in=rules_of(server)))
    rows: dict[int | None, Row] = {}
    for row_ids in chunks({alerted.row_id for alerted in remembered}):
        for stored in read_rows(server_rows(server).filter(pk__in=row_ids)):
            rows[stored.id] = stored

    by_rule = defaultdict(list)
    for alerted in remembered:
        row = rows.get(alerted.row_id)
        if row and catch_digest(row) == alerted.digest:
            by_rule[alerted.rule_id].append(row)
    return dict(by_rule)


def lineages_of(server: Server, rule: Rule, personas: Mapping[str, Persona]) -> dict[str, int]:
    """The lineage that each of the rule's personas reads, or read before it was deleted."""
    known = rule.lineages if rule.server_ref == refs.ref_of(server) else {}
    known = known | {ref: persona.persona_lineage_id for ref, persona in personas.items()}
    return {ref: known[ref] for ref in rule.personas if ref in known}


def limited_to(server: Server, rule: Rule, personas: Mapping[str, Persona]) -> list[str]:
    """The rule's personas. One that has been deleted gives way to any that read the same feedback."""
    lineages = lineages_of(server, rule, personas)
    found: set[str] = set()
    for ref in rule.personas:
        heirs = [other for other, heir in personas.items() if heir.persona_lineage_id == lineages.get(ref)]
        found.update([ref] if ref in personas or not heirs else heirs)
    return sorted(found)


def known_here(server: Server, actors: Iterable[Actor]) -> set[Actor]:
    """Those who are the server's personas, or have feedback here that is present, held or saved for undo."""
    wanted = set(actors)
    user_ids = [actor.user_id for actor in wanted if actor.user_id]
    with_rows = server_rows(server).filter(user_id__in=user_ids).values_list("user_id", flat=True).distinct()
    known = {Actor(user_id, None) for user_id in with_rows}
    for persona in persona_refs(server).values():
        known.add(Actor(None, persona.pk))

    other_ids = [actor.user_id for actor in wanted - known if actor.user_id]
    others = refs.current_refs(BotUser, other_ids).values()
    held = HeldRow.objects.filter(server_disc_id=server.server_disc_id, actor_ref__in=others)
    saved = SavedMove.objects.filter(
        batch__change__server_disc_id=server.server_disc_id, actor_ref__in=others
    )
    for records in (held, saved):
        for actor_ref in records.values_list("actor_ref", flat=True).distinct():
            known.add(refs.actor_of(actor_ref))
    return wanted & known


def banned_among(server: Server, member_ids: Iterable[str | None]) -> set[str]:
    banned: set[str] = set()
    wanted = {member_id for member_id in member_ids if member_id}
    for chunk in chunks(wanted):
        listed = PersonalizationBlacklist.objects.filter(server_id=server.pk, user_disc_id__in=chunk)
        banned.update(listed.values_list("user_disc_id", flat=True))
    return banned


def is_banned(server: Server, member_id: str | None) -> bool:
    """Whether the bot refuses this member's commands on this server."""
    return member_id in privacy_of(server).blacklisted_ids


def standing_of(server: Server, actor: Actor) -> Standing:
    return standings(server, [actor])[actor]


def standings(server: Server, actors: Collection[Actor]) -> dict[Actor, Standing]:
    """Each actor's hold, trust, ban and blocks, in as few queries for a page of members as for one."""
    found = {actor: Standing() for actor in actors}
    now = timezone.now()

    holds = list(rules_of(server).filter(in_force(now), kind=RuleKind.MEMBER, action=RuleAction.HOLD))
    trusted = list(trusted_of(server).values_list("actor_ref", flat=True))
    held = [rule.actor_ref for rule in holds]
    present = present_actors(held + trusted)
    for rule in holds:
        actor = present.get(rule.actor_ref)
        if actor in found:
            found[actor].hold = rule
    for actor_ref in trusted:
        actor = present.get(actor_ref)
        if actor in found:
            found[actor].is_trusted = True

    user_ids = [actor.user_id for actor in actors if actor.user_id]
    by_member_id = {}
    for user in BotUser.objects.filter(pk__in=user_ids):
        by_member_id[user.user_disc_id] = found[Actor(user.pk, None)]
    for member_id in banned_among(server, by_member_id):
        by_member_id[member_id].is_banned = True
    blocks = PersonaUserBlock.objects.filter(
        server_id=server.pk, user_disc_id__in=by_member_id, expires_at__gt=sql.bot_now()
    ).order_by("persona_id")
    columns = ("user_disc_id", "persona__persona_nickname", "block_type", "expires_at")
    for member_id, persona_name, block_type, expires_at in blocks.values_list(*columns):
        block = PersonaBlock(persona_name, is_mute=block_type == "mute", expires_at=expires_at)
        by_member_id[member_id].blocks.append(block)
    return found


_CAN_HOLD = """
    SELECT bool_and(has_table_privilege('conditioning_history', privilege))
           AND current_setting('transaction_read_only') = 'off'
    FROM unnest(ARRAY['INSERT', 'UPDATE', 'DELETE']) AS privilege
"""


def obstacles(server: Server, rules: Sequence[Rule]) -> dict[int, Obstacle]:
    """By the rule's id. One that a manager has turned off, or that has ended, has none."""
    found = {rule.pk: Obstacle.SUSPENDED for rule in rules if rule.is_suspended}
    standing = [rule for rule in rules if rule.is_on and not rule.has_ended]
    if not standing:
        return found
    to_holding, to_judging = obstacle_to_holding(), obstacle_to_judging()
    actors = present_actors(rule.actor_ref for rule in standing)
    personas = persona_refs(server) if any(rule.personas for rule in standing) else {}
    for rule in standing:
        if rule.actor_ref and rule.actor_ref not in actors and not rule.member_digest.startswith(key_mark()):
            found[rule.pk] = Obstacle.MEMBER_GONE
        elif rule.personas and personas.keys().isdisjoint(limited_to(server, rule, personas)):
            found[rule.pk] = Obstacle.PERSONA_GONE
        elif obstacle := (to_holding if rule.holds else None) or to_judging:
            found[rule.pk] = obstacle
        elif rule.is_failing:
            found[rule.pk] = Obstacle.FAILING
        elif rule.words and has_a_mistake(rule.words):
            found[rule.pk] = Obstacle.BAD_KEYWORD
    return found


def obstacle_to_holding() -> Obstacle | None:
    if settings.READ_ONLY:
        return Obstacle.READ_ONLY
    if settings.ATTACHED and not sql.fetch(_CAN_HOLD, [])[0][0]:
        return Obstacle.CANNOT_WRITE
    return None


def obstacle_to_judging() -> Obstacle | None:
    """Standalone, a gesture is judged as it is recorded."""
    now = timezone.now()
    if settings.ATTACHED and (not worker_is_running() or gaps_between(now, now)):
        return Obstacle.NOT_WATCHING
    return None


@dataclass(frozen=True)
class HeldFilter:
    search: str = ""
    kind: str = ""
    actor: Actor | None = None
    lineage: int | None = None
    rule_id: int | None = None
    rule_kind: str = ""

    @property
    def narrows(self) -> bool:
        return self != HeldFilter()


def held_count(server_disc_id: str) -> int:
    """As many rows as the Held page lists. With none held, it needs only our own database."""
    rows = HeldRow.objects.filter(server_disc_id=server_disc_id)
    counts = list(rows.values_list("server_ref", "actor_ref").annotate(rows=Count("pk")).order_by())
    referred_to = set()
    for server_ref, actor_ref, _count in counts:
        referred_to.update([server_ref, actor_ref])
    present = refs.present(referred_to)
    total = 0
    for server_ref, actor_ref, count in counts:
        if server_ref in present and actor_ref in present:
            total += count
    return total


class HeldFeedback:
    """One server's held rows, without those of any actor whom the bot has deleted."""

    def __init__(self, server: Server) -> None:
        self._server_ref = refs.ref_of(server)
        own_rows = HeldRow.objects.filter(server_ref=self._server_ref)
        counts = dict(own_rows.values_list("actor_ref").annotate(rows=Count("pk")).order_by())
        present = refs.present(counts)
        self._actor_refs = {refs.actor_of(actor_ref): actor_ref for actor_ref in present}
        # The Discord id leads the index that is in the list's order.
        self._rows = own_rows.filter(server_disc_id=server.server_disc_id)
        deleted = counts.keys() - present
        self._rows = self._rows.exclude(actor_ref__in=deleted)
        self.by_actor: Counter[Actor] = Counter()
        """How many rows each actor has."""
        for actor, actor_ref in self._actor_refs.items():
            self.by_actor[actor] = counts[actor_ref]

    def matching_ids(self, held_filter: HeldFilter) -> list[int] | QuerySet[HeldRow, int]:
        """The matching rows' ids, the most recently held first. A paginator can take either type."""
        rows = self._narrowed(held_filter).order_by("-held_at", "-pk")
        if not held_filter.search:
            return rows.values_list("pk", flat=True)
        # Neither engine can fold text as the search does, so it is compared here.
        matches = text_matcher(held_filter.search)
        ids = []
        for pk, reason, food in rows.values_list("pk", "reason", "food"):
            if matches(reason) or (food and matches(food)):
                ids.append(pk)
        return ids

    def matching(self, held_filter: HeldFilter) -> list[HeldRow]:
        """Every row that matches, in no order."""
        if held_filter.search:
            return self.load(list(self.matching_ids(held_filter)))
        return list(self._narrowed(held_filter))

    def counts_by_rule(self) -> dict[int | None, int]:
        return dict(self._rows.values_list("rule_id").annotate(rows=Count("pk")).order_by())

    def load(self, ids: Collection[int]) -> list[HeldRow]:
        """The rows, in the order of `ids`. An id that is not one of this server's rows is left out."""
        present = set(self._actor_refs.values())
        found = {}
        for some_ids in chunks(ids):
            # The server is checked here, or SQLite would scan its rows rather than look the ids up.
            for held in HeldRow.objects.filter(pk__in=some_ids):
                if held.server_ref == self._server_ref and held.actor_ref in present:
                    found[held.pk] = held
        return _in_order(found, ids)

    def _narrowed(self, held_filter: HeldFilter) -> QuerySet[HeldRow]:
        rows = self._rows
        if held_filter.kind:
            rows = rows.filter(kind=held_filter.kind)
        if held_filter.actor:
            rows = rows.filter(actor_ref=self._actor_refs.get(held_filter.actor, ""))
        if held_filter.lineage is not None:
            rows = rows.filter(lineage=held_filter.lineage)
        if held_filter.rule_id is not None:
            rows = rows.filter(rule_id=held_filter.rule_id)
        if held_filter.rule_kind:
            rows = rows.filter(rule_kind=held_filter.rule_kind)
        return rows


def _in_order(rows: dict[int, HeldRow], ids: Iterable[int]) -> list[HeldRow]:
    unique_ids = dict.fromkeys(ids)
    return [rows[pk] for pk in unique_ids if pk in rows]


@dataclass(frozen=True)
class LastingRules:
    held_actor: Actor | None = None
    """Whose feedback the change removed, if a rule holds what they send."""
    kept_out: set[str] = field(default_factory=set)
    """The digests of the pruned reasons that a rule keeps out."""

    @property
    def sentences(self) -> list[str]:
        if self.held_actor:
            return [_("What they send is still held. You can lift that on the Rules page.")]
        if not self.kept_out:
            return []
        sentence = ngettext(
            "%(count)s of those reasons is still kept out, so it is held if it is given again.",
            "%(count)s of those reasons are still kept out, so they are held if they are given again.",
            len(self.kept_out),
        )
        return [sentence % {"count": intcomma(len(self.kept_out))}]


def lasting_rules(change: Change) -> LastingRules:
    """Reads only our own database, so it can follow an undo even if the bot's has failed since."""
    rules = Rule.objects.filter(
        in_force(timezone.now()), server_disc_id=change.server_disc_id, action=RuleAction.HOLD
    )
    removals = SavedMove.objects.filter(batch__change=change, target=OWN_BIN)
    if change.kind == Kind.REMOVE_ACTOR:
        return LastingRules(held_actor=_held_actor(rules, removals))
    if change.kind == Kind.PRUNE:
        return LastingRules(kept_out=_kept_out(rules, removals))
    return LastingRules()


def _held_actor(rules: QuerySet[Rule], removals: Moves) -> Actor | None:
    hold = rules.filter(kind=RuleKind.MEMBER, actor_ref__in=removals.values("actor_ref")).first()
    if hold is None:
        return None
    return refs.actor_of(hold.actor_ref)


def _kept_out(rules: QuerySet[Rule], removals: Moves) -> set[str]:
    digests = RuleDigest.objects.filter(rule__in=rules.filter(kind=RuleKind.PRUNED))
    kept_out = set(digests.values_list("digest", flat=True))
    if not kept_out:
        return set()
    return kept_out & {reason_digest(reason_in(rows)) for rows in removals.values_list("rows", flat=True)}
