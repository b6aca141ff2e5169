from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.core.exceptions import ValidationError
from django.db import IntegrityError, connections
from django.utils import timezone

from conditioning_admin.bot.models import ConditioningRow
from conditioning_admin.feedback.plans import plan_prune_rows
from conditioning_admin.ledger.undoing import undo
from conditioning_admin.ledger.writing import apply_plan
from tests.support import bot

pytestmark = pytest.mark.both_modes


@pytest.fixture
def use_zone(db, settings):
    def use_zone(zone):
        settings.BOT_TIME_ZONE = zone
        connections["bot"].close()
        connections["bot"].close_pool()

    yield use_zone
    use_zone("")


@pytest.fixture
def nerine(server, tomori):
    return bot.persona(server, "Nerine")


@pytest.fixture(params=["two actors", "no actor", "count", "type", "same user", "same persona"])
def bad_row(request, tomori, ada, nerine):
    bot.row(tomori, ada, "taken")
    bot.row(tomori, nerine, "taken")
    return {
        "two actors": (bot.unsaved_row(tomori, ada, actor_persona_id=nerine.pk), "exactly one actor"),
        "no actor": (bot.unsaved_row(tomori, ada, user_id=None), "exactly one actor"),
        "count": (bot.unsaved_row(tomori, ada, count=0), "equal to 1"),
        "type": (bot.unsaved_row(tomori, ada, conditioning_type="bribe"), "not a valid choice"),
        "same user": (bot.unsaved_row(tomori, ada, "Taken"), "This user has a row"),
        "same persona": (bot.unsaved_row(tomori, nerine, "Taken"), "This persona has a row"),
    }[request.param]


def test_a_bad_row_is_refused_by_validation_and_by_the_database(bad_row):
    row, message = bad_row
    with pytest.raises(ValidationError, match=message):
        row.full_clean()
    with pytest.raises(IntegrityError):
        row.save()


@pytest.mark.parametrize(
    ("deleted", "left"),
    [("ada", ["by Nerine"]), ("nerine", ["by Ada"]), ("server", []), ("tomori", ["by Ada", "by Nerine"])],
)
def test_deletes_cascade_from_actors_and_servers_but_not_from_the_target(
    request, tomori, ada, nerine, deleted, left
):
    bot.row(tomori, ada, "by Ada")
    bot.row(tomori, nerine, "by Nerine")
    bot.delete(request.getfixturevalue(deleted))
    assert bot.reasons() == left


@pytest.mark.attached
def test_a_tokyo_time_is_read_and_written_as_tokyo_time(cluster, tomori, ada):
    bot.unsaved_row(tomori, ada, updated_at=datetime(2026, 5, 1, 0, 30, tzinfo=UTC)).save()
    with cluster.connect() as connection:
        assert connection.execute("SELECT updated_at::text FROM conditioning_history").fetchall() == [
            ("2026-05-01 09:30:00",)
        ]
        connection.execute(bot.UPSERT, bot.upsert_values(tomori, ada, "by the bot"))
    assert abs(ConditioningRow.objects.get(reason_text="by the bot").updated_at - timezone.now()) < timedelta(
        hours=1
    )


@pytest.mark.attached
def test_the_bots_trigger_stamps_our_updates_in_its_own_zone(cluster, tomori, ada):
    bot.row(tomori, ada)
    ConditioningRow.objects.update(count=2)
    with cluster.connect() as connection:
        lag = connection.execute("SELECT localtimestamp - updated_at FROM conditioning_history").fetchone()[0]
    assert abs(lag) < timedelta(hours=1)


@pytest.mark.attached
@pytest.mark.parametrize(("zone", "hour"), [("America/New_York", 13), ("UTC+3", 12)])
def test_bot_time_zone_overrides_the_detected_one(tomori, ada, use_zone, zone, hour):
    bot.row(tomori, ada, updated_at=datetime(2026, 5, 1, 9, tzinfo=ZoneInfo("Asia/Tokyo")))
    use_zone(zone)
    assert ConditioningRow.objects.get().updated_at == datetime(2026, 5, 1, hour, tzinfo=UTC)


@pytest.mark.attached
@pytest.mark.parametrize(("month", "day", "hour"), [(3, 8, 2), (11, 1, 1)], ids=["skipped", "repeated"])
@pytest.mark.parametrize("zone_at_undo", ["America/New_York", "UTC"])
def test_undo_restores_the_stored_time_whatever_the_zone(
    tomori, ada, author, use_zone, month, day, hour, zone_at_undo
):
    row = bot.row(tomori, ada, updated_at=datetime(2026, month, day, hour, 30, tzinfo=ZoneInfo("Asia/Tokyo")))
    stored = "SELECT created_at::text, updated_at::text FROM conditioning_history"
    before = bot.sql(stored)
    use_zone("America/New_York")
    change = apply_plan(plan_prune_rows(bot.lineage(tomori).server, [row.pk]), author).change
    use_zone(zone_at_undo)
    undo(change, author)
    assert bot.sql(stored) == before
