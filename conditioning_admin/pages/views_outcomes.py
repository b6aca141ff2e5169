"""Says what a confirmed change did, including where that differs from what its confirmation showed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from django.contrib.humanize.templatetags.humanize import intcomma
from django.core import signing
from django.http import QueryDict
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from conditioning_admin.bot.models_bot import Server
from conditioning_admin.errors import BotDatabaseError
from conditioning_admin.ledger.changes_applying import Outcome
from conditioning_admin.ledger.changes_plans import IfChanged, Plan
from conditioning_admin.ledger.diffs import PersonaDiff, broken_promises
from conditioning_admin.ledger.models import Kind
from conditioning_admin.pages.responses import unsigned

FIELDS = ("promised", "shown_counts")
_SALT = "listed rows"
_REMOVING_KINDS = (Kind.PRUNE, Kind.REMOVE_ACTOR, Kind.HOLD, Kind.GO_BACK)


@dataclass(frozen=True)
class Shown:
    """What a confirmation showed. It travels in that confirmation's form."""

    promises: list[str]
    """The `promise` of each persona's diff."""
    counts: dict[int, int] | None = None
    """The count of each row that it listed, by id. Only for a plan that takes feedback out of the bot."""

    @classmethod
    def of(cls, plan: Plan, diffs: Sequence[PersonaDiff]) -> "Shown":
        promises = [one.promise for one in diffs]
        if plan.kind not in _REMOVING_KINDS:
            return cls(promises)
        counts = {}
        for edit in plan.edits:
            if edit.row.id:
                counts[edit.row.id] = edit.row.times
        return cls(promises, counts)

    @classmethod
    def posted(cls, post: QueryDict) -> "Shown":
        promises = post.get("promised", "").split()
        if "shown_counts" not in post:
            return cls(promises)
        steps, counts = unsigned(post.get("shown_counts", ""), _SALT)
        return cls(promises, dict(zip(accumulate(steps), counts, strict=True)))

    def as_fields(self) -> list[tuple[str, str]]:
        fields = [("promised", " ".join(self.promises))]
        if self.counts is not None:
            ids = sorted(self.counts)
            # The steps between ids compress far better than the ids, and a form's size is limited.
            steps = [later - earlier for earlier, later in pairwise([0, *ids])]
            counts = [self.counts[row_id] for row_id in ids]
            fields.append(("shown_counts", signing.dumps([steps, counts], salt=_SALT, compress=True)))
        return fields

    def listed_part(self, plan: Plan) -> Plan:
        """The plan without the groups that have come under it since the confirmation first listed it."""
        if self.counts is None:
            return plan
        listed = [edit for edit in plan.edits if edit.is_addition or edit.row.id in self.counts]
        unlisted = {edit.row.group_key for edit in plan.edits} - {edit.row.group_key for edit in listed}
        return plan.without(unlisted) if unlisted else plan

    def gestures_not_shown(self, outcome: Outcome) -> int:
        """How many of the gestures that were removed were made after the confirmation."""
        if self.counts is None:
            return 0
        late = 0
        for row in outcome.removed:
            late += max(0, row.times - self.counts.get(row.id or 0, 0))
        return late


def as_sentence(summary: str) -> str:
    # Translators: Ends a line of the log, such as "Pruned 2 groups", with a full stop.
    return _("%(summary)s.") % {"summary": summary}


def describe(plan: Plan, outcome: Outcome, shown: Shown) -> list[str]:
    """The sentences of the message that follows a change."""
    sentences = [as_sentence(outcome.summary)]
    if late := shown.gestures_not_shown(outcome):
        sentence = ngettext(
            "That includes %(count)s gesture made after the confirmation was shown.",
            "That includes %(count)s gestures made after the confirmation was shown.",
            late,
        )
        sentences.append(sentence % {"count": intcomma(late)})
    # Where a plan follows its rows, those that it skips are gone.
    if outcome.skipped and not (plan.if_changed is IfChanged.FOLLOW and plan.kind in _REMOVING_KINDS):
        sentence = ngettext(
            "%(count)s row changed meanwhile, and was left alone.",
            "%(count)s rows changed meanwhile, and were left alone.",
            outcome.skipped,
        )
        sentences.append(sentence % {"count": intcomma(outcome.skipped)})
    return sentences + describe_prompts(plan.server, shown)


def describe_unlisted(count: int) -> str:
    if not count:
        return ""
    sentence = ngettext(
        "%(count)s more group was not in the confirmation, and is left alone.",
        "%(count)s more groups were not in the confirmation, and are left alone.",
        count,
    )
    return sentence % {"count": intcomma(count)}


def describe_prompts(server: Server, shown: Shown) -> list[str]:
    """A sentence if any prompt has ended up other than its diff showed."""
    try:
        personas = broken_promises(server, shown.promises)
    except BotDatabaseError:
        # The change is written, so this must not become a page that says it failed.
        return [_("The bot's database then stopped answering, so the prompt could not be checked.")]
    if not personas:
        return []
    sentence = ngettext(
        "Something else changed meanwhile, so the prompt of %(names)s is not as the confirmation showed.",
        "Something else changed meanwhile, so the prompts of %(names)s are not as the confirmation showed.",
        len(personas),
    )
    names = ", ".join(persona.name for persona in personas)
    return [sentence % {"names": names}]
