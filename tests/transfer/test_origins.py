"""Members and gestures that mean something only where they were exported."""

import json
import re

import pytest
from django.utils import timezone

from conditioning_admin.bot.models import BotUser, ConditioningRow, Persona
from conditioning_admin.transfer.importing import BadImport
from conditioning_admin.transfer.matching import CreateFor
from tests.support import bot
from tests.transfer.moving import exported, imported, planned

CREATE = {"create_for": CreateFor.ALL_ROWS}


def export_as(kind, server):
    if kind != "unmarked":
        return exported(server, kind)
    return re.sub(rb',"origin":"\w+"', b"", exported(server))


def installation(reason):
    """A new one. Each has a server of the same id, whose first account has the same name."""
    bot.wipe()
    persona = bot.persona(bot.server("9000000000000000000"), "Tomori", lineage=1)
    member = bot.user("admin", "local:1")
    bot.row(persona, member, reason, created_at=timezone.now(), updated_at=timezone.now())
    return persona.server


def reasons_by_member():
    return [
        sorted(user.rows.values_list("reason_text", flat=True)) for user in BotUser.objects.order_by("pk")
    ]


@pytest.mark.standalone
@pytest.mark.parametrize("kind", ["json", "csv", "unmarked"])
def test_two_installations_first_accounts_stay_apart_however_often_a_file_is_imported(db, kind):
    data = export_as(kind, installation("theirs"))
    server = installation("ours")
    for _twice in range(2):
        imported(server, data, **CREATE)
        assert reasons_by_member() == [["ours"], ["theirs"]]
    assert "by admin. Reason: `theirs`" in bot.block(Persona.objects.get())


@pytest.mark.standalone
@pytest.mark.parametrize("kind", ["json", "csv", "unmarked"])
def test_back_in_its_own_installation_a_file_doubles_nobody(db, kind):
    server = installation("ours")
    data = export_as(kind, server)
    assert imported(server, data, **CREATE).written == 0
    ConditioningRow.objects.all().delete()
    imported(server, data, **CREATE)
    assert reasons_by_member() == [["ours"]]


@pytest.mark.standalone
def test_a_member_who_comes_home_through_another_installation_is_not_doubled(db):
    home = installation("ours")
    [row] = json.loads(exported(home))["rows"]
    origin = row.pop("origin")
    abroad = row | {"actor_id": f"local:1@{origin}", "reason_normalized": "abroad", "reason": "abroad"}
    imported(home, json.dumps({"version": 1, "server_id": "other", "rows": [abroad]}).encode(), **CREATE)
    assert reasons_by_member() == [["abroad", "ours"]]


@pytest.mark.attached
@pytest.mark.parametrize("kind", ["json", "csv", "unmarked"])
def test_another_bots_unknown_gesture_is_refused_even_under_the_same_server_id(server, tomori, ada, kind):
    row = bot.row(tomori, ada, action="thank")
    data = export_as(kind, server)
    bot.delete(row)
    # Another database would have written another mark.
    data = re.sub(rb"\b[0-9a-f]{12}\b", b"abcdef012345", data)
    with pytest.raises(BadImport) as refusal:
        planned(server, data)
    [problem] = refusal.value.problems
    assert "does not know the gesture “thank”" in problem.message.text()


@pytest.mark.attached
@pytest.mark.parametrize("kind", ["json", "csv"])
def test_the_same_bots_unknown_gesture_returns_to_any_of_its_servers(server, tomori, ada, kind):
    row = bot.row(tomori, ada, action="wave")
    data = export_as(kind, server)
    bot.delete(row)
    assert imported(bot.persona(bot.server()).server, data).written == 1
    with pytest.raises(BadImport):
        planned(server, data.replace(b"wave", b"edited"))


@pytest.mark.attached
def test_an_older_file_may_hold_an_unknown_gesture_that_its_server_still_has(server, tomori, ada):
    lost, _kept = bot.rows(tomori, ada, ["one", "two"], "wave")
    data = export_as("unmarked", server)
    bot.delete(lost)
    assert imported(server, data).written == 1
