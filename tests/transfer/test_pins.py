import json
from datetime import UTC, datetime

import pytest

from conditioning_admin.bot.models import ConditioningRow
from conditioning_admin.prompt.pinning import is_pinned, pinned_time
from tests.support import bot
from tests.transfer.moving import exported, imported, planned

pytestmark = pytest.mark.both_modes

GIVEN = datetime(2026, 3, 1, 12, 5, tzinfo=UTC)


def typed(*rows):
    lines = ["persona,action,reason,actor_id,updated_at,pinned"]
    for member, day, mark in rows:
        lines.append(f"Tomori,hug,was kind,{member.user_disc_id},{day},{mark}")
    return "\n".join(lines).encode()


def pinned_members():
    return [row["user_id"] for row in bot.all_rows() if is_pinned(row["updated_at"])]


def test_an_export_has_the_real_time_and_a_mark(server, tomori, ada):
    bot.row(tomori, ada, updated_at=pinned_time(GIVEN))
    (row,) = json.loads(exported(server))["rows"]
    assert row["updated_at"] == "2026-03-01T12:05:00Z"
    assert row["pinned"] is True


@pytest.mark.parametrize("file_format", ["json", "csv"])
@pytest.mark.parametrize("given", [GIVEN, None])
def test_a_pin_survives_a_round_trip(server, tomori, ada, file_format, given):
    bot.row(tomori, ada, updated_at=pinned_time(given))
    data = exported(server, file_format)
    bot.table(ConditioningRow).all().delete()

    assert "It pins 1 group." in planned(server, data).notes
    imported(server, data)

    (row,) = bot.all_rows()
    assert row["updated_at"] == pinned_time(given)


def test_only_the_newest_marked_row_of_a_group_is_pinned(server, tomori, ada, bo):
    imported(server, typed((ada, "2026-03-02", "yes"), (bo, "2026-03-01", "yes")))
    assert pinned_members() == [ada.pk]


def test_a_group_that_has_a_pin_gets_no_second(server, tomori, ada, bo):
    bot.row(tomori, ada, updated_at=pinned_time(GIVEN))
    imported(server, typed((bo, "2026-03-02", "yes")))
    assert pinned_members() == [ada.pk]


def test_a_files_own_date_is_never_a_pin(server, tomori, ada):
    data = typed((ada, "6026-03-01", ""))
    assert "would act as a pin" in planned(server, data).notes[-1]
    assert imported(server, data).written == 1
    assert pinned_members() == []


def marked_csv(member, reasons):
    rows = [f"Tomori,hug,{reason},{member.user_disc_id},yes" for reason in reasons]
    return "\n".join(["persona,action,reason,actor_id,pinned", *rows]).encode()


def test_an_import_pins_no_more_groups_than_a_section_has_slots(server, tomori, ada):
    bot.row(tomori, ada, "pinned before", updated_at=pinned_time(GIVEN))
    data = marked_csv(ada, [f"lesson {number}" for number in range(12)])

    notes = planned(server, data).notes
    outcome = imported(server, data)

    assert notes[0] == "It pins 9 groups."
    assert notes[1].startswith("3 groups are not pinned")
    assert outcome.written == 12
    assert len(pinned_members()) == 10
    assert "pinned before" in bot.block(tomori)
    assert "lesson 11" in bot.block(tomori)


def test_an_import_does_not_pin_a_group_that_has_no_reason(server, tomori, ada):
    assert imported(server, marked_csv(ada, [""])).written == 1
    assert pinned_members() == []
