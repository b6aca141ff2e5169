"""Whatever happens, and in whatever order, history gives back what `render_context` printed."""

import random
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db.models import Sum
from django.utils import timezone

from conditioning_admin.bot.models import ConditioningRow, Persona, PersonaConfig
from conditioning_admin.history.going_back import plan_go_back
from conditioning_admin.history.models import Version
from conditioning_admin.ledger import pins
from conditioning_admin.ledger.undoing import undo
from tests.history.looking import apply, keys_of, newest, prune, work
from tests.support import bot
from tests.support.examples import MODE_SEED, scaled
from tests.support.guarding import gives

# Each story is long, so each engine tells its own.
each_story = pytest.mark.parametrize("seed", range(MODE_SEED, scaled(2), 2))


def rendered(persona, *flags):
    output = StringIO()
    name = Persona.objects.get(pk=persona.pk).persona_nickname
    server = persona.server.server_disc_id
    call_command("render_context", *flags, server=server, persona=name, stdout=output, stderr=StringIO())
    return output.getvalue()


def happen(chance, tomori, members, changes, author):
    """The worker looks only after what the bot does. Versions of our own changes are worked out then."""
    reason = f"reason {chance.randrange(14)}"
    event = chance.choice(["give"] * 5 + ["prune", "delete", "undo", "pin", "rename", "switch", "go back"])
    if event == "prune":
        changes.append(prune(tomori, reason))
    elif event == "pin":
        changes.append(apply(pins.plan_pin(bot.lineage(tomori), keys_of(tomori, reason))))
    elif event == "go back":
        version = chance.choice(list(Version.objects.order_by("pk")))
        changes.append(apply(plan_go_back(bot.lineage(tomori), version).plan))
    elif event == "undo":
        if change := next(filter(None, reversed(changes)), None):
            changes.remove(change)
            undo(change, author)
    else:
        if event == "give":
            for _ in range(chance.randint(1, 6)):
                action = chance.choice(["hug", "hug", "hug", "bonk"])
                gives(tomori, chance.choice(members), f"reason {chance.randrange(14)}", action)
        elif event == "delete":
            bot.table(ConditioningRow).filter(reason_text=reason).delete()
        elif event == "rename":
            bot.table(Persona).filter(pk=tomori.pk).update(persona_nickname=f"Tomori {bot.number()}")
        else:
            switches = {"punish_conditioning_enabled": chance.random() < 0.5}
            bot.table(PersonaConfig).update_or_create(persona=tomori, defaults=switches)
        work()


@pytest.mark.both_modes
@each_story
def test_the_block_at_any_watched_moment_is_what_render_context_gave(opened, tomori, ada, bo, author, seed):
    chance = random.Random(seed)
    changes, seen = [], {}
    for _ in range(30):
        happen(chance, tomori, [ada, bo], changes, author)
        seen[timezone.now()] = rendered(tomori)

    assert len(set(seen.values())) > 10
    for moment, text in seen.items():
        assert rendered(tomori, "--at", moment.isoformat()) == text


@pytest.mark.both_modes
@each_story
def test_going_back_gives_the_old_block_and_undoing_everything_every_gesture(
    opened, tomori, ada, bo, author, seed
):
    chance = random.Random(seed)
    texts, changes, given = {}, [], 0
    for _ in range(14):
        for _ in range(chance.randint(1, 4)):
            gives(tomori, chance.choice([ada, bo]), f"reason {given % 16 if chance.random() < 0.7 else 0}")
            given += 1
        work()
        texts[newest()] = bot.block(tomori)
        if chance.random() < 0.4:
            changes.append(prune(tomori, f"reason {chance.randrange(min(given, 16))}"))
        elif chance.random() < 0.4:
            version = chance.choice(list(texts))
            way = plan_go_back(bot.lineage(tomori), version)
            changes.append(apply(way.plan))
            assert way.lost or bot.block(tomori) == texts[version]

    changes = list(filter(None, changes))
    while sum(undo(change, author).restored for change in chance.sample(changes, len(changes))):
        pass
    assert ConditioningRow.objects.aggregate(total=Sum("count"))["total"] == given


@pytest.mark.parametrize(
    ("time", "cause"), [("last night", "takes a time"), ("0001-01-01", "older"), ("9999-12-31", "not come")]
)
def test_a_time_that_cannot_be_answered_is_refused_with_its_cause(opened, tomori, time, cause):
    with pytest.raises(CommandError, match=cause):
        rendered(tomori, "--at", time)
