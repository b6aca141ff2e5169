"""Reads a server's rules, what is in their way, what they have held, and each member's standing."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from django.conf import settings
from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from conditioning_admin.bot import refs, sql
from conditioning_admin.bot.models import BotUser, Persona, PersonalizationBlacklist, PersonaUserBlock, Server
from conditioning_admin.bot.refs import persona_refs, present_actors
from conditioning_admin.bot.rows import Actor, among, privacy_of, read_by_id, server_rows
from conditioning_admin.bot.search import text_matcher
from conditioning_admin.history.models import PastRow
from conditioning_admin.history.queries import gaps_between
from conditioning_admin.installation.secrets import key_mark
from conditioning_admin.installation.status import worker_is_running
from conditioning_admin.ledger.held_rows import reason_digest
from conditioning_admin.ledger.models import Change, HeldRow, Kind, SavedMove
from conditioning_admin.ledger.moves import OWN_BIN
from conditioning_admin.ledger.queries import reason_in
from conditioning_admin.permissions.models import ALL_SERVERS
from conditioning_admin.prompt.rows import Row
from conditioning_admin.rules.keywords import has_a_mistake
from conditioning_admin.rules.kinds import RuleAction, RuleKind, catch_digest
from conditioning_admin.rules.models import AlertedRow, Obstacle, Rule, RuleDigest, TrustedMember

_CAN_HOLD = """
    SELECT bool_and(has_table_privilege('conditioning_history', privilege))
           AND current_setting('transaction_read_only') = 'off'
    FROM unnest(ARRAY['INSERT', 'UPDATE', 'DELETE']) AS privilege
"""


class PersonaBlock(NamedTuple):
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


def rules_covering(server: Server) -> QuerySet[Rule]:
    """Its own, and those of the operator's that it has not opted out of. A private chat is no server."""
    if server.is_dm_channel:
        return rules_of(server)
    listed = Rule.objects.filter(server_disc_id__in=[server.server_disc_id, ALL_SERVERS])
    return listed.exclude(opt_outs__server_disc_id=server.server_disc_id).order_by("server_disc_id", "pk")


def in_force(now: datetime) -> Q:
    return Q(is_on=True) & (Q(until=None) | Q(until__gt=now))


def holds_newcomers(server: Server) -> bool:
    holding = rules_covering(server).filter(in_force(timezone.now()), action=RuleAction.HOLD, personas=[])
    return holding.filter(kind=RuleKind.NEWCOMER).exists()


def trusted_of(server: Server) -> QuerySet[TrustedMember]:
    return TrustedMember.objects.filter(server_disc_id=server.server_disc_id).order_by("pk")


def kept_out_of(server: Server) -> QuerySet[RuleDigest]:
    return RuleDigest.objects.filter(rule__in=rules_of(server).filter(kind=RuleKind.PRUNED))


def alerted_rows(server: Server) -> dict[int, list[Row]]:
    """By rule id, the latest rows that it has caught without holding them, if they are still there."""
    remembered = list(AlertedRow.objects.filter(rule__in=rules_covering(server)))
    rows = read_by_id(server_rows(server), {alerted.row_id for alerted in remembered})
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
    """The server's personas, and those with feedback here that is present, held, in a bin or in History."""
    wanted = set(actors)
    user_ids = [actor.user_id for actor in wanted if actor.user_id]
    with_rows = server_rows(server).filter(user_id__in=user_ids).values_list("user_id", flat=True).distinct()
    known = {Actor(user_id, None) for user_id in with_rows}
    known |= {Actor(None, persona.pk) for persona in persona_refs(server).values()}

    other_ids = [actor.user_id for actor in wanted - known if actor.user_id]
    others = refs.current_refs(BotUser, other_ids).values()
    held = HeldRow.objects.filter(server_disc_id=server.server_disc_id)
    saved = SavedMove.objects.filter(batch__change__server_disc_id=server.server_disc_id)
    past = PastRow.objects.filter(history__server_ref=refs.ref_of(server))
    for records in (held, saved, past):
        found = records.filter(actor_ref__in=others).values_list("actor_ref", flat=True).distinct()
        known.update(map(refs.actor_of, found))
    return wanted & known


def banned_among(server: Server, member_ids: Iterable[str | None]) -> set[str]:
    listed = PersonalizationBlacklist.objects.filter(server_id=server.pk)
    return {ban.user_disc_id for ban in among(listed, set(member_ids) - {None}, "user_disc_id")}


def is_banned(server: Server, member_id: str | None) -> bool:
    """Whether the bot refuses this member's commands on this server."""
    return member_id in privacy_of(server).blacklisted_ids


def standings(server: Server, actors: Collection[Actor]) -> dict[Actor, Standing]:
    """Each actor's hold, trust, ban and blocks, in as few queries for a page of members as for one."""
    holds = rules_of(server).filter(in_force(timezone.now()), kind=RuleKind.MEMBER, action=RuleAction.HOLD)
    hold_by_ref = {rule.actor_ref: rule for rule in holds}
    trusted = set(trusted_of(server).values_list("actor_ref", flat=True))
    found = {actor: Standing() for actor in actors}
    for actor_ref, actor in present_actors([*hold_by_ref, *trusted]).items():
        if actor in found:
            found[actor] = Standing(hold_by_ref.get(actor_ref), is_trusted=actor_ref in trusted)

    users = BotUser.objects.filter(pk__in=[actor.user_id for actor in actors if actor.user_id])
    by_member_id = {user.user_disc_id: found[Actor(user.pk, None)] for user in users}
    for member_id in banned_among(server, by_member_id):
        by_member_id[member_id].is_banned = True
    blocks = PersonaUserBlock.objects.filter(
        server_id=server.pk, user_disc_id__in=by_member_id, expires_at__gt=sql.bot_now()
    ).order_by("persona_id")
    columns = ("user_disc_id", "persona__persona_nickname", "block_type", "expires_at")
    for member_id, persona_name, block_type, expires_at in blocks.values_list(*columns):
        by_member_id[member_id].blocks.append(PersonaBlock(persona_name, block_type == "mute", expires_at))
    return found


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
    if settings.ATTACHED and not sql.execute(_CAN_HOLD)[0][0]:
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
    is_decided: bool | None = None
    without: tuple[Actor, ...] = ()


class HeldFeedback:
    """One server's held rows, without those of any actor whom the bot has deleted."""

    def __init__(self, server: Server) -> None:
        self._server_ref = refs.ref_of(server)
        own_rows = HeldRow.objects.filter(server_ref=self._server_ref)
        counts = dict(own_rows.values_list("actor_ref").annotate(rows=Count("pk")).order_by())
        present = refs.present(counts)
        self._actor_refs = {refs.actor_of(actor_ref): actor_ref for actor_ref in present}
        # The Discord id leads the index that is in the list's order.
        indexed = own_rows.filter(server_disc_id=server.server_disc_id)
        self._rows = indexed.exclude(actor_ref__in=counts.keys() - present)
        self.by_actor = Counter({actor: counts[actor_ref] for actor, actor_ref in self._actor_refs.items()})
        """How many rows each actor has."""

    def matching_ids(self, held_filter: HeldFilter) -> list[int] | QuerySet[HeldRow, int]:
        """The matching rows' ids, the most recently held first. A paginator can take either type."""
        rows = self._narrowed(held_filter).order_by("-held_at", "-pk")
        if not held_filter.search:
            return rows.values_list("pk", flat=True)
        # Neither engine can fold text as the search does, so it is compared here.
        matches = text_matcher(held_filter.search)
        texts = rows.values_list("pk", "reason", "food")
        return [pk for pk, reason, food in texts if matches(reason) or (food and matches(food))]

    def matching(self, held_filter: HeldFilter) -> list[HeldRow]:
        """Every row that matches, in no order."""
        if held_filter.search:
            return self.load(list(self.matching_ids(held_filter)))
        return list(self._narrowed(held_filter))

    def undecided(self) -> dict[str, Counter[Actor]]:
        """How much awaits a decision, by the kind of rule that held it and by who gave it."""
        counts: dict[str, Counter[Actor]] = defaultdict(Counter)
        if self.by_actor:
            rows = self._rows.exclude(_is_decided()).values_list("rule_kind", "actor_ref")
            for kind, actor_ref, count in rows.annotate(rows=Count("pk")).order_by("rule_kind", "actor_ref"):
                counts[kind][refs.actor_of(actor_ref)] = count
        return dict(counts)

    def counts_by_rule(self) -> dict[int | None, int]:
        return dict(self._rows.values_list("rule_id").annotate(rows=Count("pk")).order_by())

    def load(self, ids: Collection[int]) -> list[HeldRow]:
        """The rows, in the order of `ids`. An id that is not one of this server's rows is left out."""
        present = set(self._actor_refs.values())
        found = {}
        # The server is checked here, or SQLite would scan its rows rather than look the ids up.
        for held in among(HeldRow.objects.all(), ids):
            if held.server_ref == self._server_ref and held.actor_ref in present:
                found[held.pk] = held
        return [found[pk] for pk in dict.fromkeys(ids) if pk in found]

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
        if held_filter.without:
            rows = rows.exclude(actor_ref__in=[self._actor_refs.get(one, "") for one in held_filter.without])
        if held_filter.is_decided is not None:
            rows = rows.filter(_is_decided() if held_filter.is_decided else ~_is_decided())
        return rows


def _is_decided() -> Q:
    """Held feedback whose member or reason a manager has ruled on, before it came or since."""
    holds = Rule.objects.filter(
        Q(until=None) | Q(until__gt=OuterRef("held_at")),
        server_disc_id=OuterRef("server_disc_id"),
        actor_ref=OuterRef("actor_ref"),
        action=RuleAction.HOLD,
        is_on=True,
        personas=[],
    )
    return Q(Exists(holds)) | Q(rule_kind__in=[RuleKind.MEMBER, RuleKind.BANNED, RuleKind.PRUNED])


def still_kept_out(change: Change) -> set[str]:
    """The digests of those reasons that the change pruned and a rule keeps out."""
    digests = RuleDigest.objects.filter(rule__in=_holding_rules(change, RuleKind.PRUNED))
    if change.kind != Kind.PRUNE or not (kept_out := set(digests.values_list("digest", flat=True))):
        return set()
    removals = SavedMove.objects.filter(batch__change=change, target=OWN_BIN)
    return kept_out & {reason_digest(reason_in(rows)) for rows in removals.values_list("rows", flat=True)}


def lasting_rules(change: Change) -> list[str]:
    """Sentences to follow an undo. It reads only our own database, since the bot's may have failed since."""
    actor_refs = SavedMove.objects.filter(batch__change=change).values("actor_ref")
    holds = _holding_rules(change, RuleKind.MEMBER).filter(actor_ref__in=actor_refs)
    if change.kind == Kind.REMOVE_ACTOR and holds.exists():
        return [_("What they send is still held. You can lift that on the Rules page.")]
    count = len(still_kept_out(change))
    sentence = ngettext(
        "%(count)s of those reasons is still kept out, so it is held if it is given again.",
        "%(count)s of those reasons are still kept out, so they are held if they are given again.",
        count,
    )
    return [sentence % {"count": intcomma(count)}] if count else []


def _holding_rules(change: Change, kind: RuleKind) -> QuerySet[Rule]:
    own = Rule.objects.filter(server_disc_id=change.server_disc_id)
    return own.filter(in_force(timezone.now()), kind=kind, action=RuleAction.HOLD)
