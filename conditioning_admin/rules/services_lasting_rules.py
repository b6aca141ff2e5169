"""An undo puts rows back and changes no rule. This finds the rules that still stand against those rows."""

from dataclasses import dataclass, field

from django.contrib.humanize.templatetags.humanize import intcomma
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from conditioning_admin.bot import refs
from conditioning_admin.bot.filters import Actor
from conditioning_admin.ledger.models import Change, Kind, SavedMove
from conditioning_admin.ledger.moves import OWN_BIN
from conditioning_admin.ledger.queries import Moves, reason_in
from conditioning_admin.rules.guard_rules import RuleAction, RuleKind, reason_digest
from conditioning_admin.rules.models import Rule, RuleDigest
from conditioning_admin.rules.queries import in_force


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
    hold = rules.filter(kind=RuleKind.MEMBER, subject__in=removals.values("subject")).first()
    if hold is None:
        return None
    return refs.actor_of(hold.subject)


def _kept_out(rules: QuerySet[Rule], removals: Moves) -> set[str]:
    digests = RuleDigest.objects.filter(rule__in=rules.filter(kind=RuleKind.PRUNED))
    kept_out = set(digests.values_list("digest", flat=True))
    if not kept_out:
        return set()
    return kept_out & {reason_digest(reason_in(rows)) for rows in removals.values_list("rows", flat=True)}
