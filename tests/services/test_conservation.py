"""A state machine: whatever is done and undone, in any order, no count is lost or doubled."""

from collections import Counter
from contextlib import suppress
from itertools import product

import pytest
from django.db.models import Q
from django.utils import timezone
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from conditioning_admin.errors import Refused
from conditioning_admin.guard.moves import Edit
from conditioning_admin.guard.pins import is_pinned
from conditioning_admin.models.bot import ConditioningRow
from conditioning_admin.models.changes import Change, Kind, Source
from conditioning_admin.models.held import Approval, HeldRow
from conditioning_admin.models.history import History, Version
from conditioning_admin.models.pins import Pin
from conditioning_admin.queries.filters import Actor
from conditioning_admin.services import copying, fixes, pins, pruning
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.changes.plans import Plan
from conditioning_admin.services.changes.undoing import undo
from conditioning_admin.services.history.going_back import plan_go_back
from conditioning_admin.services.history.recording import start_history
from tests.services import curating
from tests.support import bot
from tests.support.examples import MODE_SEED, scaled
from tests.transfer.moving import exported, imported

REASONS = ["good joke", "Good joke!", "was kind"]
REWORDING = [Kind.MERGE, Kind.REWORD]
reasons = st.sampled_from(REASONS)
members = st.integers(0, 1)
picks = st.integers(0, 20)


class Curation(RuleBasedStateMachine):
    """The model is a count for each member: of what is in the bot's table or held, and of what they gave."""

    def __init__(self, tomori, aoi, cast):
        super().__init__()
        self.tomori, self.aoi, self.cast = tomori, aoi, cast
        for model in (Change, HeldRow, Approval, Pin):
            model.objects.all().delete()
        bot.table(ConditioningRow).all().delete()
        bot.row(tomori, cast[0], "good joke", count=3)
        bot.row(tomori, cast[0], "Good joke!", count=4)
        bot.row(tomori, cast[1], "Good joke!", count=2)
        self.expected = self.present()
        self.effects = {}
        """For each change that is not undone, what it added to each member's count."""
        # Once everything is undone, each member has what they gave. Rules and backups widen that to a range.
        self.least, self.most = self.present(), self.present()
        self.ever_added = Counter()
        self.export = self.dump = None
        self.is_disturbed = self.was_restored = False

    def in_table(self):
        found = Counter()
        for row in bot.all_rows():
            found[row["user_id"]] += row["count"]
        return found

    def in_held(self, **conditions):
        found = Counter()
        for held in HeldRow.objects.filter(**conditions):
            found[held.row.user_id] += held.times
        return found

    def present(self):
        return self.in_table() + self.in_held()

    def counts_of(self, rows, sign=1):
        found = Counter()
        for row in rows:
            found[row.user_id] += sign * row.times
        return found

    def did(self, change, effect=()):
        if change:
            self.effects[change] = Counter(effect)
            self.expected.update(effect)
            self.ever_added += +Counter(effect)  # Only what is above zero.

    def moved(self, change):
        """Held and in the table, a copy from an export or a backup counts once."""
        self.did(change)
        if self.is_disturbed:
            assert self.present() <= self.expected
            self.expected = self.present()

    def pick(self, number):
        found = curating.rows(self.tomori)
        return found[number % len(found)]

    def has_rows(self):
        return bool(curating.rows(self.tomori))

    @rule(member=members, reason=reasons)
    def the_bot_records_a_gesture(self, member, reason):
        bot.repeat(self.tomori, self.cast[member], reason)
        for counts in (self.expected, self.least, self.most):
            counts[self.cast[member].pk] += 1

    @rule(reason=reasons)
    def prune(self, reason):
        effect = self.counts_of(curating.rows(self.tomori, reason), -1)
        self.did(curating.prune(self.tomori, reason), effect)

    @rule(member=members)
    def remove_a_member(self, member):
        lineage, pk = bot.lineage(self.tomori), self.cast[member].pk
        effect = self.counts_of([row for row in curating.rows(self.tomori) if row.user_id == pk], -1)
        plan = pruning.plan_actor_removal(lineage.server, Actor(pk, None), lineage.rows)
        self.did(curating.applied(plan), effect)

    @rule(order=st.permutations(REASONS[:2]))
    def merge(self, order):
        if curating.rows(self.tomori, order[0]):
            self.did(curating.merge(self.tomori, *order))

    @rule(reason=reasons, new_reason=reasons)
    def reword(self, reason, new_reason):
        if curating.rows(self.tomori, reason):
            self.did(curating.reword(self.tomori, reason, new_reason))

    @rule(member=members, reason=reasons)
    def teach(self, member, reason):
        self.did(curating.teach(self.tomori, self.cast[member], reason), {self.cast[member].pk: 1})

    @precondition(has_rows)
    @rule(number=picks, more=st.sampled_from([2, 5]))
    def edit(self, number, more):
        row = self.pick(number)
        edits = [Edit(row, row._replace(times=row.times + more))]
        plan = Plan(bot.lineage(self.tomori).server, Kind.EDIT, "Edited a row", edits)
        self.did(curating.applied(plan), {row.user_id: more})

    @precondition(has_rows)
    @rule(number=picks)
    def bring_to_the_front(self, number):
        self.did(curating.applied(fixes.plan_promotion(bot.lineage(self.tomori), self.pick(number).id)))

    @rule(reason=reasons)
    def copy(self, reason):
        keys = curating.keys(self.tomori, reason)
        plan = copying.plan_copy(bot.lineage(self.tomori), keys, bot.lineage(self.aoi))
        self.did(curating.applied(plan), self.counts_of(edit.row for edit in plan.edits))

    @rule(reason=reasons, wanted=st.booleans())
    def pin_or_unpin(self, reason, wanted):
        self.did((curating.pin if wanted else curating.unpin)(self.tomori, reason))
        found = curating.rows(self.tomori, reason)
        if found and not (wanted and Pin.objects.exists()):
            assert any(is_pinned(row.updated_at) for row in found) == wanted

    @rule()
    def the_worker_keeps_pins(self):
        pins.keep_pins(bot.lineage(self.tomori).server)

    @rule(reason=reasons)
    def hold(self, reason):
        self.moved(curating.hold(self.tomori, reason))

    @rule(reason=reasons)
    def a_rule_holds(self, reason):
        if change := curating.hold(self.tomori, reason, Author.rule()):
            self.moved(change)
            del self.effects[change]
            # What managers added to these rows is held with them, so it can no longer be undone.
            self.is_disturbed = True
            self.most += self.ever_added

    @rule(reason=reasons)
    def approve(self, reason):
        self.moved(curating.approve(self.tomori, reason=reason))

    @rule(reason=reasons)
    def discard(self, reason):
        effect = {member: -count for member, count in self.in_held(reason=reason).items()}
        self.did(curating.discard(self.tomori, reason=reason), effect)

    @rule()
    def export_or_import(self):
        if self.export is None:
            self.export = exported(self.tomori.server)
            return
        before = self.in_table()
        change = imported(self.tomori.server, self.export).change
        self.did(change, self.in_table() - before)
        self.is_disturbed |= change is not None

    @rule()
    def back_up_or_restore(self):
        if self.dump is None:
            self.dump = curating.backup(), self.in_table(), dict(self.effects), timezone.now()
            return
        saved, in_dump, open_then, dumped_at = self.dump
        curating.restore(saved)
        self.is_disturbed = self.was_restored = True
        self.expected = self.present()
        # The backup is what counts now, less what undoing its own additions will take.
        self.least = in_dump - self.ever_added
        # Undoing an earlier removal adds to the backup, unless going back had returned its rows already.
        had_gone_back = any(change.kind == Kind.GO_BACK for change in open_then)
        for change, effect in open_then.items():
            if change in self.effects and change.kind != Kind.DISCARD and not had_gone_back:
                removed = -effect
                self.least += removed - self.ever_added
        self.most += self.ever_added
        # A row that was reworded and then removed cannot be recognised in the backup, and is kept.
        since = Change.objects.filter(created_at__gt=dumped_at)
        if since.filter(Q(kind__in=REWORDING) | Q(undoes__kind__in=REWORDING)).exists():
            self.most += in_dump
        # Where going back lowered a count, the higher one in the backup passes for repeats, and is kept.
        if any(change.kind == Kind.GO_BACK for change in self.effects):
            self.most += in_dump

    @precondition(lambda self: self.effects)
    @rule(number=picks)
    def undo_any(self, number):
        with suppress(Refused):
            self.undo(list(self.effects)[number % len(self.effects)])

    def undo(self, change):
        undone = undo(change, Author.shell())
        self.expected.subtract(self.effects.pop(change))
        if self.is_disturbed:
            self.expected = self.present()
        else:
            assert undone.message == "Undone."

    @invariant()
    def counts_are_as_the_model_says(self):
        assert self.present() == +self.expected

    def counted_once(self):
        """A restored backup can have a copy of a row that is held, so from then on Held is left out."""
        if self.was_restored:
            return self.in_table()
        return self.present()

    def teardown(self):
        for change in reversed(list(self.effects)):
            self.undo(change)
        assert self.present() >= self.least
        assert self.counted_once() <= self.most


class CurationWithHistory(Curation):
    """It also goes back to past versions, which never leaves a member with more than was ever added."""

    def __init__(self, tomori, aoi, cast):
        History.objects.all().delete()
        super().__init__(tomori, aoi, cast)
        start_history(tomori.server)
        self.taken_away = Counter()

    @rule(number=picks)
    def go_back(self, number):
        versions = list(Version.objects.filter(lineage=self.tomori.persona_lineage_id).order_by("pk"))
        before = self.present()
        plan = plan_go_back(bot.lineage(self.tomori), versions[number % len(versions)]).plan
        ever_added = self.ever_added.copy()
        change = curating.applied(plan)
        effect = self.present()
        effect.subtract(before)
        self.did(change, effect)
        self.ever_added = ever_added
        self.taken_away += before - self.present()
        # Undoing a prune that this has taken back adds nothing, so an undo's effect is no longer known.
        self.is_disturbed |= change is not None
        assert self.counted_once() <= self.most + ever_added

    def teardown(self):
        # An undo leaves a row alone, and says so, once a rule has held it with the count that it had then.
        if Change.objects.filter(source=Source.RULE).exists():
            self.least -= self.taken_away
        super().teardown()


@pytest.mark.parametrize(("machine", "examples"), [(Curation, 8), (CurationWithHistory, 3)])
def test_no_count_is_lost_or_doubled(machine, examples, tomori, aoi, ada, bo):
    limits = settings(
        max_examples=scaled(examples),
        stateful_step_count=20,
        report_multiple_bugs=False,
        phases=[Phase.generate],
    )
    run_state_machine_as_test(seed(MODE_SEED)(lambda: machine(tomori, aoi, [ada, bo])), settings=limits)


STORIES = {
    "prune": lambda story: story.prune("Good joke!"),
    "remove a member": lambda story: story.remove_a_member(0),
    "merge": lambda story: story.merge(REASONS[:2]),
    "reword": lambda story: story.reword("Good joke!", "was kind"),
    "reword onto another group": lambda story: story.reword("Good joke!", "good joke"),
    "teach": lambda story: story.teach(1, "was kind"),
    "edit": lambda story: story.edit(0, 2),
    "bring to the front": lambda story: story.bring_to_the_front(0),
    "copy": lambda story: story.copy("Good joke!"),
    "pin": lambda story: story.pin_or_unpin("Good joke!", True),
    "hold and approve": lambda story: [story.hold("Good joke!"), story.approve("Good joke!")],
    "hold and discard": lambda story: [story.hold("Good joke!"), story.discard("Good joke!")],
}


@pytest.mark.attached
@pytest.mark.parametrize("name", STORIES)
def test_each_kind_of_change_is_undone_after_everything_was_repeated(name, tomori, aoi, ada, bo):
    """The machine's few examples could miss one of these, which are the commonest stories."""
    story = Curation(tomori, aoi, [ada, bo])
    STORIES[name](story)
    assert story.effects
    for member, reason in product([0, 1], REASONS):
        story.the_bot_records_a_gesture(member, reason)
    story.teardown()
    assert story.present() == {ada.pk: 7 + 3, bo.pk: 2 + 3}
