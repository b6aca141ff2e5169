"""Makes, changes and removes standing rules. The log names a rule's kind, never its member or words."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, Max, Q
from django.dispatch import receiver
from django.utils import timezone, translation
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from conditioning_admin import signals
from conditioning_admin.alerts.models import Failure, Webhook
from conditioning_admin.alerts.services import remove_webhook
from conditioning_admin.bot import refs, sql
from conditioning_admin.bot.models import ConditioningRow, Server
from conditioning_admin.bot.refs import persona_refs
from conditioning_admin.bot.rows import Actor, delete_among, server_rows
from conditioning_admin.errors import Forbidden, InvalidField, Refused
from conditioning_admin.ledger.held_rows import reason_digest
from conditioning_admin.ledger.log import record_event
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Approval, Change, Kind
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Level
from conditioning_admin.prompt.rows import Row
from conditioning_admin.prompt.text import collapse, is_storable, trim
from conditioning_admin.rules import identities
from conditioning_admin.rules.keywords import LONGEST_KEYWORD, MOST_ALLOWED, MOST_KEYWORDS, mistake_in
from conditioning_admin.rules.kinds import RuleAction, RuleKind, catch_digest, wording_digest
from conditioning_admin.rules.models import KIND_NAMES, AlertedRow, Rule, RuleDigest, TrustedMember
from conditioning_admin.rules.queries import kept_out_of, rules_covering, rules_of, trusted_of

LONGEST_HOLD = timedelta(days=3650)
MOST_MEMBER_RULES = 1000
MOST_RULES_OF_A_KIND = 10
MOST_TRUSTED = 1000
SENSIBLE_SLOT_LIMIT = 3
ALERTED_ROWS_KEPT = 10
TRUSTED_BY_A_MANAGER = gettext_lazy("A manager has trusted them, so only a manager can hold what they send.")
_SETTINGS = ("action", "personas", "actor_ref", "until", "words", "allow", "limit", "may_opt_out")
_KINDS_THAT_TAKE = {
    "actor": [RuleKind.MEMBER],
    "until": [RuleKind.MEMBER, RuleKind.NEWCOMER],
    "words": [RuleKind.WORDS],
    "allow": [RuleKind.WORDS],
    "limit": [RuleKind.SLOT_LIMIT, RuleKind.BEST],
}


@dataclass(frozen=True)
class RuleDraft:
    kind: RuleKind
    action: RuleAction = RuleAction.HOLD
    persona_ids: Sequence[int] = ()
    """The personas that the rule is limited to. Empty for all."""
    removed_personas: Sequence[str] = ()
    """References to deleted personas that it stays limited to. Dropping the last would widen it to all."""
    actor: Actor | None = None
    until: datetime | None = None
    words: Sequence[str] = ()
    allow: Sequence[str] = ()
    limit: int | None = None
    may_opt_out: bool = False


def unsaved_rule(server: Server, draft: RuleDraft) -> Rule:
    """Raises `InvalidField` for the first field that is wrong, too large, or of no use to this kind."""
    for field, kinds in _KINDS_THAT_TAKE.items():
        if draft.kind not in kinds and getattr(draft, field) not in (None, [], ()):
            problem = _("Only a rule of the kind “%(kind)s” takes this.")
            raise InvalidField(field, problem % {"kind": " / ".join(kinds)})
    rule = Rule(server_disc_id=server.server_disc_id, kind=draft.kind.value, action=draft.action.value)
    rule.until, rule.may_opt_out = draft.until, draft.may_opt_out and rule.is_for_all_servers
    if rule.is_for_all_servers and not draft.kind.suits_all_servers:
        raise InvalidField("kind", _("This kind of rule is set on each server."))
    if rule.has_ended:
        raise InvalidField("until", _("That time has passed."))
    if rule.until and rule.until > timezone.now() + LONGEST_HOLD:
        raise InvalidField("until", _("That is over ten years away. Leave it out to hold until lifted."))
    personas = persona_refs(server) if draft.persona_ids else {}
    chosen = [ref for ref, persona in personas.items() if persona.pk in draft.persona_ids]
    if len(chosen) < len(set(draft.persona_ids)):
        raise InvalidField("personas", _("This server has no such persona."))
    rule.personas = sorted([*chosen, *draft.removed_personas])

    if draft.kind is RuleKind.MEMBER:
        rule.actor_ref = _checked_actor_ref(server, draft.actor)
        rule.member_digest = identities.digest_for(server.server_disc_id, rule.actor_ref)
    elif draft.kind is RuleKind.WORDS:
        rule.words = _checked_keywords("words", draft.words, MOST_KEYWORDS)
        rule.allow = _checked_keywords("allow", draft.allow, MOST_ALLOWED)
        if not rule.words:
            raise InvalidField("words", _("Give at least one keyword."))
    elif draft.kind is RuleKind.SLOT_LIMIT:
        rule.limit = _checked_limit(draft.limit, max(settings.RULES.slots - 1, 1))
    elif draft.kind is RuleKind.BEST:
        rule.limit = _checked_limit(
            usual_best_limit() if draft.limit is None else draft.limit, settings.RULES.slots
        )
        if not rule.holds:
            raise InvalidField("action", _("This rule catches nothing, so it cannot alert."))
    return rule


def usual_best_limit() -> int:
    """It leaves a fifth of the slots to the newest feedback."""
    return max(settings.RULES.slots * 4 // 5, 1)


def _checked_limit(limit: int | None, highest: int) -> int:
    if limit is None or not 1 <= limit <= highest:
        raise InvalidField("limit", _("Give a number from 1 to %(highest)s.") % {"highest": highest})
    return limit


def _checked_actor_ref(server: Server, actor: Actor | None) -> str:
    """The reference by which a rule names a member, or one of the server's personas."""
    if actor is None:
        raise InvalidField("actor", _("Choose a member or a persona."))
    actor_ref = identities.recognised_ref(server, actor)
    if not actor_ref or (actor.persona_id is not None and actor_ref not in persona_refs(server)):
        raise InvalidField("actor", _("This server has no such member or persona."))
    return actor_ref


def _checked_keywords(field: str, typed: Sequence[str], most: int) -> str:
    """The keywords as a rule stores them: one on each line, without repeats."""
    if len(typed) > most:
        problem = _("There are %(count)s of these, and the limit is %(limit)s.")
        raise InvalidField(field, problem % {"count": len(typed), "limit": most})
    keywords = dict.fromkeys(map(collapse, typed))
    for keyword in keywords:
        if not is_storable(keyword):
            raise InvalidField(field, _("This has a character that cannot be stored."))
        start = keyword if len(keyword) <= LONGEST_KEYWORD else keyword[:20] + "…"
        if mistake := mistake_in(keyword, is_phrase=field == "allow"):
            raise InvalidField(field, _(mistake) % {"keyword": start})
        if len(keyword) > LONGEST_KEYWORD:
            problem = _("“%(start)s…” is too long. The limit is %(limit)s characters.")
            raise InvalidField(field, problem % {"start": keyword[:20], "limit": LONGEST_KEYWORD})
    return "\n".join(keywords)


@transaction.atomic
def make_rule(server: Server, draft: RuleDraft, author: Author, part_of: Change | None = None) -> Rule:
    """Asking twice makes one rule. A member or a `pruned` rule that exists already is changed instead.

    One that is `part_of` a change is always new, has no line in the log, and ends with an undo.
    """
    author.require(_level_for(draft.kind), server.server_disc_id)
    rule = unsaved_rule(server, draft)
    if trusted_of(server).filter(actor_ref=rule.actor_ref).exists():
        if (author.level_on(server.server_disc_id) or 0) < Level.MANAGER:
            raise Refused(TRUSTED_BY_A_MANAGER)
        end_trust(server, rule.actor_ref, author)  # Or the rule would do nothing.
    of_its_kind = rules_of(server).filter(kind=rule.kind)
    if part_of:
        # Or the raids of past years would fill the limit.
        of_its_kind.filter(until__lt=timezone.now()).delete()
    for existing in () if part_of else of_its_kind.filter(actor_ref=rule.actor_ref):
        if _takes_the_place_of(rule, existing):
            change_rule(server, existing, draft, author)
            set_rule_on(server, existing, True, author)
            return existing

    most = MOST_MEMBER_RULES if draft.kind is RuleKind.MEMBER else MOST_RULES_OF_A_KIND
    if of_its_kind.count() >= most:
        problem = _("A server can have %(limit)s rules of this kind. Remove one first.")
        raise InvalidField("kind", problem % {"limit": most})
    rule.change = part_of
    _begin(server, rule)
    identities.note_lineages(server, rule)
    if not part_of:
        _log("made_rule", rule, author)
    return rule


@transaction.atomic
def change_rule(server: Server, rule: Rule, draft: RuleDraft, author: Author) -> None:
    _require_own(server, rule, author)
    wanted = unsaved_rule(server, draft)
    if wanted.kind != rule.kind or wanted.actor_ref != rule.actor_ref:
        raise InvalidField("kind", _("A rule keeps its kind and its member. Make a new one instead."))
    if _same_settings(rule, wanted):
        return
    if rule.has_ended:
        _begin(server, rule)
    for name in _SETTINGS:
        setattr(rule, name, getattr(wanted, name))
    rule.change = None
    rule.save(update_fields=[*_SETTINGS, "change"])
    if not rule.may_opt_out:
        rule.opt_outs.all().delete()
    identities.note_lineages(server, rule)
    _log("changed_rule", rule, author)


@transaction.atomic
def set_rule_on(server: Server, rule: Rule, is_on: bool, author: Author) -> None:
    """What arrived while a rule was off is not judged when it is turned on again."""
    _require_own(server, rule, author)
    stored = Rule.objects.filter(Q(is_on=not is_on) | Q(is_suspended=True), pk=rule.pk)
    was_changed = stored.update(is_on=is_on, is_suspended=False)
    rule.is_on, rule.is_suspended = is_on, False
    if was_changed and is_on:
        _begin(server, rule)
        _log("rule_on", rule, author)
    elif was_changed:
        _log("rule_off", rule, author)


@transaction.atomic
def set_opted_out(server: Server, rule: Rule, is_out: bool, author: Author) -> None:
    author.require(Level.MANAGER, server.server_disc_id)
    if not rule.may_opt_out:
        raise Forbidden(_("The operator does not let a server turn this rule off."))
    if is_out:
        was_changed = rule.opt_outs.get_or_create(server_disc_id=server.server_disc_id)[1]
    else:
        was_changed = rule.opt_outs.filter(server_disc_id=server.server_disc_id).delete()[0] > 0
    if was_changed:
        _log("rule_off" if is_out else "rule_on", rule, author, server.server_disc_id)


@transaction.atomic
def end_suspension(server: Server, is_on: bool, author: Author) -> bool:
    """Unless `is_on`, the rules stay off and the webhook is removed. False if nothing was suspended."""
    author.require(Level.MANAGER, server.server_disc_id)
    suspended = list(rules_of(server).filter(is_suspended=True))
    for rule in suspended:
        set_rule_on(server, rule, is_on, author)
    webhook = Webhook.objects.filter(server_disc_id=server.server_disc_id, failure=Failure.SUSPENDED)
    if not webhook.exists():
        return bool(suspended)
    if is_on:
        webhook.update(is_dead=False, failure="", failures_in_a_row=0)
        record_event(server.server_disc_id, Kind.ALERTS, author, line("resumed_webhook"))
    else:
        remove_webhook(server.server_disc_id, author)
    return True


@transaction.atomic
def remove_rule(server: Server, rule: Rule, author: Author) -> None:
    """What it has held stays held."""
    _require_own(server, rule, author)
    deleted, _by_model = Rule.objects.filter(pk=rule.pk).delete()
    if deleted:
        _log("removed_rule", rule, author)


def missing_from_sensible_start(server: Server) -> list[RuleDraft]:
    drafts = [RuleDraft(RuleKind.SUSPICIOUS), RuleDraft(RuleKind.BANNED)]
    if settings.RULES.slots > SENSIBLE_SLOT_LIMIT:
        drafts.append(RuleDraft(RuleKind.SLOT_LIMIT, limit=SENSIBLE_SLOT_LIMIT))
    is_holding = Q(is_on=True, action=RuleAction.HOLD)
    covering = rules_covering(server).filter(is_holding | Q(server_disc_id=server.server_disc_id))
    present = set(covering.values_list("kind", flat=True))
    return [draft for draft in drafts if draft.kind not in present]


@transaction.atomic
def start_sensibly(server: Server, author: Author, *, with_best: bool = False) -> list[Rule]:
    """Adds the rules that suit most servers, except for kinds that this one has already."""
    author.require(Level.MANAGER, server.server_disc_id)
    drafts = missing_from_sensible_start(server)
    if with_best and not rules_of(server).filter(kind=RuleKind.BEST).exists():
        drafts.append(RuleDraft(RuleKind.BEST))
    return [make_rule(server, draft, author) for draft in drafts]


@receiver(signals.change_undone)
def lift_holds_of(change: Change, **_sent: object) -> bool:
    """Whether any came with it."""
    return Rule.objects.filter(change=change).delete()[0] > 0


@transaction.atomic
def lift_hold(server: Server, actor: Actor, author: Author) -> bool:
    """False if there was no hold. What was held stays held."""
    author.require(Level.MODERATOR, server.server_disc_id)
    actor_ref = identities.recognised_ref(server, actor)
    holds = list(rules_of(server).filter(kind=RuleKind.MEMBER, actor_ref=actor_ref))
    for rule in holds:
        remove_rule(server, rule, author)
    return bool(holds)


@transaction.atomic
def keep_out(
    server: Server, reasons: Iterable[str], author: Author, lineages: Collection[int] = ()
) -> list[str]:
    """Holds these reasons from now on, whoever posts them. Returns the digests that are new.

    If need be, the server's `pruned` rule is made, turned on, set to hold, and widened to `lineages`.
    """
    author.require(Level.MANAGER, server.server_disc_id)
    digests = {reason_digest(reason) for reason in reasons if trim(reason)}
    if not digests:
        return []
    rule = rules_of(server).filter(kind=RuleKind.PRUNED).first()
    if rule is None:
        rule = make_rule(server, RuleDraft(RuleKind.PRUNED), author)
    personas = rule.personas
    if personas:
        readers = [ref for ref, one in persona_refs(server).items() if one.persona_lineage_id in lineages]
        personas = sorted({*personas, *readers})
    if not rule.holds or personas != rule.personas:
        rule.action = RuleAction.HOLD.value
        rule.personas = personas
        rule.save(update_fields=["action", "personas"])
        identities.note_lineages(server, rule)
        _log("changed_rule", rule, author)
    set_rule_on(server, rule, True, author)
    delete_among(Approval.objects.filter(server_ref=refs.ref_of(server)), digests, "reason_digest")

    added = sorted(digests - set(rule.digests.values_list("digest", flat=True)))
    _add_digests(rule, added)
    if added:
        record_event(server.server_disc_id, Kind.RULE, author, line("kept_out", count=len(added)))
    return added


@transaction.atomic
def let_digests_back_in(server: Server, digests: Iterable[str], author: Author) -> int:
    """The reverse of `keep_out`. Returns how many of them were being kept out."""
    author.require(Level.MANAGER, server.server_disc_id)
    count = delete_among(kept_out_of(server), digests, "digest")
    if count:
        record_event(server.server_disc_id, Kind.RULE, author, line("let_back_in", count=count))
    return count


@transaction.atomic
def set_trusted(server: Server, actor: Actor, is_trusted: bool, author: Author) -> bool:
    """A trusted member passes every rule, so trusting one lifts their hold. False if nothing changed."""
    author.require(Level.MANAGER, server.server_disc_id)
    if not is_trusted:
        return end_trust(server, identities.recognised_ref(server, actor), author)

    actor_ref = _checked_actor_ref(server, actor)
    if trusted_of(server).exclude(actor_ref=actor_ref).count() >= MOST_TRUSTED:
        raise InvalidField("actor", _("A server can trust %(limit)s members.") % {"limit": MOST_TRUSTED})
    lift_hold(server, actor, author)
    _trusted, is_new = TrustedMember.objects.get_or_create(
        server_disc_id=server.server_disc_id,
        actor_ref=actor_ref,
        defaults={"member_digest": identities.digest_for(server.server_disc_id, actor_ref)},
    )
    if is_new:
        record_event(server.server_disc_id, Kind.RULE, author, line("trusted"))
    return is_new


@transaction.atomic
def end_trust(server: Server, actor_ref: str, author: Author) -> bool:
    author.require(Level.MANAGER, server.server_disc_id)
    deleted, _by_model = trusted_of(server).filter(actor_ref=actor_ref).delete()
    if deleted:
        record_event(server.server_disc_id, Kind.RULE, author, line("distrusted"))
    return bool(deleted)


def add_catches(rule_id: int, count: int) -> None:
    if count:
        Rule.objects.filter(pk=rule_id).update(caught=F("caught") + count, last_caught_at=timezone.now())


def remember_alerted_rows(rule_id: int, rows: Sequence[Row]) -> None:
    """Keeps track of the latest few that a rule has caught and not held. `rows` has the oldest first."""
    if not rows or not Rule.objects.filter(pk=rule_id).exists():
        return
    latest = {row.id: catch_digest(row) for row in rows[-ALERTED_ROWS_KEPT:] if row.id is not None}
    remembered = AlertedRow.objects.filter(rule_id=rule_id)
    remembered.filter(row_id__in=latest).delete()
    AlertedRow.objects.bulk_create(AlertedRow(rule_id=rule_id, row_id=pk, digest=latest[pk]) for pk in latest)
    older = list(remembered.order_by("-pk").values_list("pk", flat=True)[ALERTED_ROWS_KEPT:])
    remembered.filter(pk__in=older).delete()


def _level_for(kind: str) -> Level:
    return Level.MODERATOR if kind == RuleKind.MEMBER else Level.MANAGER


def _require_own(server: Server, rule: Rule, author: Author) -> None:
    author.require(_level_for(rule.kind), server.server_disc_id)
    if rule.server_disc_id != server.server_disc_id:
        raise Refused(_("This server has no such rule."))


def _takes_the_place_of(rule: Rule, existing: Rule) -> bool:
    if rule.kind in (RuleKind.MEMBER, RuleKind.PRUNED):
        return True
    is_alike = (rule.personas, rule.action) == (existing.personas, existing.action)
    if rule.chooses or (rule.until and existing.until):
        return is_alike
    return _same_settings(rule, existing)


def _same_settings(one: Rule, other: Rule) -> bool:
    return all(getattr(one, name) == getattr(other, name) for name in _SETTINGS)


def _begin(server: Server, rule: Rule) -> None:
    """Saves the rule as judging what arrives from now on."""
    rule.since = sql.exact_bot_now()
    rule.last_row_id = ConditioningRow.objects.aggregate(last=Max("pk", default=0))["last"]
    rule.save(update_fields=["since", "last_row_id"] if rule.pk else None)
    if rule.kind == RuleKind.MEMBER and rule.holds:
        # Or they could go on repeating whatever was approved before the hold.
        Approval.objects.filter(server_ref=refs.ref_of(server), actor_ref=rule.actor_ref).delete()
    if rule.kind == RuleKind.APPROVAL:
        # A row's creation time shows that its reason is old. It cannot for the food, which a repeat replaces.
        rows = ConditioningRow.objects.all() if rule.is_for_all_servers else server_rows(server)
        with_food = rows.filter(action_text__gt="")
        wordings = with_food.values_list("persona_lineage_id", "reason_normalized", "action_text")
        _add_digests(rule, {wording_digest(*wording) for wording in wordings})


def _add_digests(rule: Rule, digests: Iterable[str]) -> None:
    added = [RuleDigest(rule=rule, digest=digest) for digest in digests]
    RuleDigest.objects.bulk_create(added, batch_size=2000, ignore_conflicts=True)


def _log(line_kind: str, rule: Rule, author: Author, server_disc_id: str = "") -> None:
    with translation.override(None):
        label = str(KIND_NAMES[rule.kind])
    record_event(
        server_disc_id or rule.server_disc_id, Kind.RULE, author, line(line_kind, id=rule.pk, label=label)
    )
    signals.rule_changed.send(None, rule=rule)
