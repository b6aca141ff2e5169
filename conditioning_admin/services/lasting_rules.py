"""An undo puts rows back and changes no rule. This finds the rules that still stand against those rows."""

from dataclasses import dataclass, field

from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from conditioning_admin.guard.rules import RuleAction, RuleKind, reason_digest
from conditioning_admin.models.changes import Change, Entry, Kind
from conditioning_admin.models.rules import Rule, RuleDigest
from conditioning_admin.queries import refs
from conditioning_admin.queries.filters import Actor
from conditioning_admin.queries.rules import in_force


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
    removals = Entry.objects.filter(batch__change=change, after__isnull=True, before__isnull=False)
    if change.kind == Kind.REMOVE_ACTOR:
        if hold := rules.filter(kind=RuleKind.MEMBER, subject__in=removals.values("subject")).first():
            return LastingRules(held_actor=refs.actor_of(hold.subject))
    elif change.kind == Kind.PRUNE:
        digests = RuleDigest.objects.filter(rule__in=rules.filter(kind=RuleKind.PRUNED))
        if kept_out := set(digests.values_list("digest", flat=True)):
            saved_rows = filter(None, removals.values_list("before", flat=True))
            pruned = {reason_digest(row["reason"]) for row in saved_rows}
            return LastingRules(kept_out=kept_out & pruned)
    return LastingRules()
