"""Random stories over six keys, with an oracle that says what every place holds after every step.

An account is a place, a member and a wording. A place is the bot's table, Held, or the bin of a change.
"""

import random
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from copy import deepcopy
from functools import partial
from itertools import product
from unittest.mock import patch

from django.conf import settings
from django.db import connection, connections

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import ConditioningRow
from conditioning_admin.bot.rows import Actor
from conditioning_admin.feedback import plans
from conditioning_admin.history import recording
from conditioning_admin.history.going_back import plan_go_back
from conditioning_admin.history.models import History, PastRow, Version
from conditioning_admin.ledger import pins, settling
from conditioning_admin.ledger.book import Plan
from conditioning_admin.ledger.models import Approval, Batch, Change, HeldRow, Kind, Notice, Pin, SavedMove
from conditioning_admin.ledger.moves import HELD, OUTSIDE, TABLE, Move
from conditioning_admin.ledger.queries import bins, key_of
from conditioning_admin.ledger.undoing import undo
from conditioning_admin.lessons import choosing
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.pinning import is_pinned, real_time, unchosen
from conditioning_admin.rules.models import Rule
from conditioning_admin.servers import forgetting
from tests.ledger import curating
from tests.support import bot
from tests.support.guarding import gives
from tests.transfer.moving import exported, imported

WORDINGS = ["good joke", "good joke!", "was kind"]
OWN_BIN = "its own bin"


class Killed(BaseException):
    pass


class Story:
    """In a calm story nothing is deleted, erased or restored, so everything can be taken back.

    In every other pair of stories, the rule that chooses the best lessons is on.
    """

    def __init__(self, seed, tomori, aoi, members, folder):
        self.random, self.is_calm = random.Random(seed), seed % 2 == 0
        self.tomori, self.aoi, self.folder = tomori, aoi, folder
        self.members = {member.pk: member for member in members}
        self.keys = list(product(self.members, WORDINGS))
        self.lineage = bot.lineage(tomori)
        for model in (History, Change, HeldRow, Approval, Pin, Notice, Rule):
            model.objects.all().delete()
        self.chooses = seed % 4 >= 2
        if self.chooses:
            Rule.objects.create(server_disc_id=tomori.server.server_disc_id, kind="best", limit=2)
        bot.table(ConditioningRow).all().delete()
        bot.rows(aoi, members[0], WORDINGS, count=2)
        recording.start_history(self.lineage.server)

        self.accounts = Counter()
        self.transfers = {}
        """By change, each as [from, to, the count that is not undone yet]."""
        self.reworded = set()
        self.versions, self.exports, self.dumps, self.backup = [], [], [], None
        self.given, self.ever = Counter(), Counter()

    def tell(self, steps, erasures):
        calm = [self.prune, self.remove_a_member, self.reword, self.reword, self.merge, self.teach, self.edit]
        calm += [self.copy, self.choose, self.pin, self.hold, self.hold, self.approve, self.discard]
        calm += [self.take_note, self.go_back, self.import_a_file] * 2 + [self.give, self.undo_one] * 4
        stormy = [self.delete_in_discord, self.restore_the_bot, self.restore_ours]
        for step in [self.give, self.give, self.take_note]:
            step()
        told = self.random.choices(calm if self.is_calm else calm + stormy, k=steps)
        for _ in range(0 if self.is_calm else erasures):
            told.insert(self.random.randrange(steps), self.erase)
        for step in told:
            print(step.__name__, dict(+self.accounts))
            step()
            self.check()
        self.undo_everything()

    # What is so

    def found(self):
        settling.settle()
        accounts = Counter()
        for row in curating.rows(self.tomori):
            accounts[TABLE, row.user_id, row.normalized] = row.times
        for held in HeldRow.objects.all():
            accounts[HELD, held.row.user_id, held.normalized] = held.times
        names = {}
        for member, wording in self.keys:
            row = curating.A_ROW._replace(lineage=self.lineage.number, normalized=wording)
            names[key_of(row, refs.ref_of(self.members[member]))] = member, wording
        for (change_id, name), times in bins(self.lineage.server, names).items():
            accounts[change_id, *names[name]] = times
        return accounts

    def check(self):
        found = self.found()
        assert found == +self.accounts, f"Too much: {found - self.accounts}. Missing: {self.accounts - found}"
        totals = Counter()
        for (_place, member, _wording), times in self.accounts.items():
            totals[member] += times
        assert totals <= self.ever
        kept = [held.updated_at for held in HeldRow.objects.all()]
        assert all(
            time.year < 3000 for time in [*kept, *(real_time(row.updated_at) for row in self.real_rows())]
        )

    def at(self, place):
        return {account[1:]: times for account, times in (+self.accounts).items() if account[0] == place}

    # The oracle's part

    def change(self, act, transfers, by_a_rule=False):
        """Does the act, perhaps dying on the way, and books the transfers if it was written."""
        last = Change.objects.order_by("pk").values_list("pk", flat=True).last() or 0
        if not self.survives(act):
            return None
        change = Change.objects.filter(pk__gt=last).exclude(kind=Kind.RECONCILE).last()
        booked = []
        for source, target, times in transfers:
            source, target = ((change.pk, *end[1:]) if end[0] == OWN_BIN else end for end in (source, target))
            self.transfer(source, target, times)
            booked.append([source, target, times])
        if change and not by_a_rule and change.kind != Kind.UNDO:
            self.transfers[change.pk] = booked
        return change

    def transfer(self, source, target, times):
        if source[0] == OUTSIDE:
            self.ever[target[1]] += times
        else:
            self.accounts[source] -= times
        self.accounts[target] += times
        if source[2] != target[2]:
            self.reworded |= {(source[1:], target[1:]), (target[1:], source[1:])}

    def survives(self, act):
        """False if the process died before the bot's table was committed."""
        death = self.random.choice([None] * 6 + ["before", "after"])
        alias = connections[settings.BOT_ALIAS]
        save_batch, commit, batches = Batch.save, alias.commit, []

        def commit_or_die():
            if death is None or not batches:
                return commit()
            commit() if death == "after" else alias.rollback()
            raise Killed

        def note_the_batch(batch, *arguments, **options):
            save_batch(batch, *arguments, **options)
            batches.append(batch)

        with (
            patch.object(Batch, "save", note_the_batch),
            patch.object(alias, "commit", commit_or_die),
            suppress(Killed),
        ):
            act()
        if death and batches:
            connections.close_all()
            if settings.ATTACHED:
                bot.wait_until_idle()
        return death != "before" or not batches

    def shift(self, source, target, wording=None, new_wording=None, member=None):
        return [
            ((source, *key), (target, key[0], new_wording or key[1]), times)
            for key, times in self.at(source).items()
            if wording in (None, key[1]) and member in (None, key[0])
        ]

    def wordings_of(self, key):
        """The keys that rewordings have joined with this one, if any have."""
        near = {other for one, other in self.reworded if one == key}
        return near | {other for one, other in self.reworded if one in near}

    def wording(self):
        return self.random.choice(WORDINGS)

    # The steps

    def give(self):
        member, wording = key = self.random.choice(self.keys)
        for _ in range(self.random.choice([1, 1, 3])):
            gives(self.tomori, self.members[member], wording)
            self.transfer((OUTSIDE, *key), (TABLE, *key), 1)
            self.given[key] += 1

    def delete_in_discord(self):
        wording = self.wording()
        bot.table(ConditioningRow).filter(
            persona_lineage_id=self.lineage.number, reason_normalized=wording
        ).delete()
        for member in self.members:
            del self.accounts[TABLE, member, wording]

    def prune(self):
        wording = self.wording()
        self.change(lambda: curating.prune(self.tomori, wording), self.shift(TABLE, OWN_BIN, wording))

    def remove_a_member(self):
        member = self.random.choice(list(self.members))
        plan = curating.plan_actor_removal(self.lineage.server, Actor(member, None), self.lineage.rows)
        self.change(lambda: curating.applied(plan), self.shift(TABLE, OWN_BIN, member=member))

    def erase(self):
        """Whatever a crash leaves, a second try finishes. Nothing but a file or a backup brings it back."""
        member = max(self.members)  # The other one gave what there is to copy.
        erase = partial(forgetting.erase, self.lineage.server, self.members[member], Author.shell())
        self.survives(erase)
        erase()
        for account in list(self.accounts):
            if account[1] == member:
                del self.accounts[account]
        for transfers in self.transfers.values():
            transfers[:] = [transfer for transfer in transfers if transfer[0][1] != member]
        self.versions = [
            (version, {key: times for key, times in counts.items() if key[0] != member}, block)
            for version, counts, block in self.versions
        ]
        for model in (SavedMove, HeldRow, PastRow, Pin, Approval):
            assert not model.objects.filter(actor_ref=refs.ref_of(self.members[member]))

    def reword(self):
        old, new = self.random.sample(WORDINGS, 2)
        if transfers := self.shift(TABLE, TABLE, old, new):
            self.change(lambda: curating.reword(self.tomori, old, new), transfers)

    def merge(self):
        old, new = self.random.sample(WORDINGS[:2], 2)
        if (transfers := self.shift(TABLE, TABLE, old, new)) and curating.rows(self.tomori, new):
            self.change(lambda: curating.merge(self.tomori, new, old), transfers)

    def teach(self):
        member, wording = key = self.random.choice(self.keys)
        transfer = (OUTSIDE, *key), (TABLE, *key), 1
        self.change(lambda: curating.teach(self.tomori, self.members[member], wording), [transfer])

    def edit(self):
        for row in self.random.sample(curating.rows(self.tomori), min(1, len(self.at(TABLE)))):
            key, rise = (row.user_id, row.normalized), 2 if row.times == 1 else self.random.choice([2, -1])
            plan = Plan(
                self.lineage.server, Kind.EDIT, "", [Move.of(row, row._replace(times=row.times + rise))]
            )
            ends = [(OUTSIDE, *key), (TABLE, *key)] if rise > 0 else [(TABLE, *key), (OWN_BIN, *key)]
            self.change(lambda plan=plan: curating.applied(plan), [(*ends, abs(rise))])

    def copy(self):
        key = min(self.members), self.wording()
        plan = plans.plan_copy(bot.lineage(self.aoi), curating.keys(self.aoi, key[1]), self.lineage)
        transfers = [] if key in self.at(TABLE) else [((OUTSIDE, *key), (TABLE, *key), 2)]
        self.change(lambda: curating.applied(plan), transfers)

    def choose(self):
        """The worker's turn. It changes no text, count or real time."""
        if curating.rows(self.tomori, self.wording()):
            settling.settle()
            before = self.real_rows()
            self.change(lambda: choosing.choose(self.lineage.server), [])
            assert self.real_rows() == before

    def real_rows(self):
        return set(map(unchosen, curating.rows(self.tomori)))

    def pin(self):
        act, wording = self.random.choice([curating.pin, curating.pin, curating.unpin]), self.wording()
        self.change(lambda: act(self.tomori, wording), [])
        self.keep_pins()

    def keep_pins(self):
        settling.settle()
        pins.keep_pins(self.lineage.server)
        dated = [row.normalized for row in curating.rows(self.tomori) if is_pinned(row.updated_at)]
        assert sorted(dated) == sorted(set(dated))
        assert set(dated) >= {pin.normalized for pin in Pin.objects.all()}

    def hold(self):
        wording, by_a_rule = self.wording(), not self.is_calm and not Approval.objects.exists()
        author = Author.rule() if by_a_rule else None
        transfers = [
            (source, target, times - self.pinned_before_a_repeat(*source[1:]))
            for source, target, times in self.shift(TABLE, HELD, wording)
        ]
        self.change(lambda: curating.hold(self.tomori, wording, author), transfers, by_a_rule)

    def pinned_before_a_repeat(self, member, wording):
        """That much of a row stays in the table when it is held."""
        settling.settle()
        [row] = [row for row in curating.rows(self.tomori, wording) if row.user_id == member]
        pins = Pin.objects.filter(normalized=wording, actor_ref=refs.ref_of(self.members[member]))
        first_given = row.created_at.replace(tzinfo=None).isoformat()
        return sum(pin.times for pin in pins if pin.times < row.times and first_given <= pin.given_at)

    def approve(self):
        wording = self.wording()
        self.change(
            lambda: curating.approve(self.tomori, normalized=wording), self.shift(HELD, TABLE, wording)
        )

    def discard(self):
        wording = self.wording()
        transfers = self.shift(HELD, OWN_BIN, wording)
        self.change(lambda: curating.discard(self.tomori, normalized=wording), transfers)

    def take_note(self):
        """A version, an export, and a backup of each database."""
        self.keep_pins()
        recording.record(self.lineage.server, [self.lineage.number])
        version = Version.objects.filter(lineage=self.lineage.number).latest("pk")
        self.versions.append((version, self.at(TABLE), bot.block(self.tomori)))
        self.exports.append((exported(self.lineage.server), self.at(TABLE)))
        self.dumps.append((curating.backup(), self.at(TABLE)))
        if not self.is_calm and self.random.random() < 0.5:
            self.backup = deepcopy((self.accounts, self.transfers, self.reworded)), list(self.versions)
            self.copy_our_database("backup")

    def import_a_file(self):
        file, counts = self.random.choice(self.exports)
        transfers = []
        for key, missing in counts.items():
            if key in self.at(TABLE) or key in self.at(HELD):
                continue
            bins = sorted(account for account in +self.accounts if account[0] > 0 and account[1:] == key)
            sources = [(account, self.accounts[account]) for account in reversed(bins)]
            if not any(account[1:] in self.wordings_of(key) for account in +self.accounts):
                sources.append(((OUTSIDE, *key), missing))
            for source, available in sources:
                if times := min(available, missing):
                    transfers.append((source, (TABLE, *key), times))
                    missing -= times
        self.change(lambda: imported(self.lineage.server, file), transfers)

    def go_back(self):
        """The plan may choose where it draws from. It may not create a count, or leave one too many."""
        version, counts, block = self.random.choice(self.versions)
        way = plan_go_back(self.lineage, version)
        transfers = []
        for move in way.plan.moves:
            assert OUTSIDE not in (move.source, move.target)
            ends = (move.source, move.source_row), (move.target, move.row)
            if move.times:
                transfers.append(
                    (*((place or OWN_BIN, row.user_id, row.normalized) for place, row in ends), move.times)
                )
        if self.change(lambda: curating.applied(way.plan), transfers) or not way.plan.moves:
            short = {(row.user_id, row.normalized) for row in way.lost}
            assert Counter(self.at(TABLE)) <= Counter(counts)
            assert (Counter(counts) - Counter(self.at(TABLE))).keys() == short
            if self.is_calm:
                self.keep_pins()
                assert short == set()
                assert self.chooses or bot.block(self.tomori) == block

    def undo_one(self):
        if self.transfers:
            self.undo(self.random.choice(list(self.transfers)))

    def undo(self, change_id):
        """Returns whether a count moved."""
        accounts, back, rest = self.accounts.copy(), [], []
        for source, target, left in reversed(self.transfers[change_id]):
            times = min(left, accounts[target])
            rest.append([source, target, left - times])
            source = (change_id, *source[1:]) if source[0] == OUTSIDE else source
            accounts.update({target: -times})
            accounts.update({source: times})
            back += [(target, source, times)] * bool(times)
        before = self.accounts.copy()
        change = self.change(lambda: undo(Change.objects.get(pk=change_id), Author.shell()), back)
        if change or before != self.accounts:
            self.transfers[change_id] = rest[::-1]
        return bool(back)

    def undo_everything(self):
        while sum(map(self.undo, self.random.sample(list(self.transfers), len(self.transfers)))):
            self.check()
        self.check()
        if self.is_calm:
            assert (self.at(TABLE), self.at(HELD)) == (dict(self.given), {})
        expected = self.real_rows()
        Rule.objects.all().delete()
        choosing.choose(self.lineage.server)
        assert set(curating.rows(self.tomori)) == expected

    # Restores

    def restore_the_bot(self):
        if not settings.ATTACHED:
            return
        rows, counts = self.random.choice(self.dumps)
        curating.restore(rows)
        for key in self.keys:
            self.accounts[TABLE, *key] = counts.get(key, 0)
        # What a new table looks like from here. Another test restores a real dump.
        Batch.objects.exclude(table_id="reconciled").update(table_id="1")
        settling.reconcile()
        self.after_a_restore()

    def restore_ours(self):
        if self.backup is None:
            return
        table, reworded = self.at(TABLE), self.reworded
        replaced = self.copy_our_database("replaced")
        with closing(sqlite3.connect(self.folder / "backup")) as backup:
            backup.backup(connection.connection)
        self.accounts, self.transfers, self.reworded = deepcopy(self.backup[0])
        self.versions = list(self.backup[1])
        settling.reconcile_everything(replaced)
        if settings.ATTACHED:
            self.reworded = reworded
            for key in self.keys:
                self.accounts[TABLE, *key] = table.get(key, 0)
            self.after_a_restore()
        else:
            self.exports = self.exports[:1]  # A later one is a way to bring back what the restore lost.

    def copy_our_database(self, name):
        connection.ensure_connection()
        with closing(sqlite3.connect(self.folder / name)) as copy:
            connection.connection.backup(copy)
        return self.folder / name

    def after_a_restore(self):
        """Only what the table could contain may be dropped, and `check` sees that enough was."""
        table = self.at(TABLE)
        for place, member, wording in +self.accounts - self.found():
            assert place != TABLE
            assert table.keys() & {(member, wording), *self.wordings_of((member, wording))}
            del self.accounts[place, member, wording]
        for transfers in self.transfers.values():
            transfers[:] = [transfer for transfer in transfers if transfer[1][0] != TABLE]
