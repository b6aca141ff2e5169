import pytest
from django.contrib.admin.models import LogEntry

from conditioning_admin.bot.models import PersonalizationBlacklist, ServerCapabilities
from conditioning_admin.ledger.models import Change
from conditioning_admin.ledger.undoing import undo
from tests.admin.urls import admin_url
from tests.support import bot
from tests.support.pages import text_of

pytestmark = pytest.mark.attached

ROWS = "conditioningrow"


@pytest.fixture
def fields(tomori, ada):
    place = {"server": tomori.server_id, "persona_lineage_id": 4, "user": ada.pk, "count": 1}
    return place | {"conditioning_type": "reward", "action_key": "hug", "reason_text": "was kind"}


def test_adding_a_row_derives_its_normalized_reason(operator, fields):
    typed = {"reason_text": "\ufeff ĐƯỢC \t Rồi\x85", "_continue": "1"}
    response = operator.post(admin_url(ROWS, "add"), fields | typed)
    [row] = bot.all_rows()
    assert row["reason_text"] == "ĐƯỢC Rồi\x85"
    assert row["reason_normalized"] == "được rồi\x85"
    assert response.url == admin_url(ROWS, row["conditioning_id"], "change")


@pytest.mark.parametrize("edit", [{"count": 7}, {"reason_text": "Was patient"}])
def test_an_edit_keeps_the_rows_id_and_time_and_can_be_undone(operator, fields, tomori, ada, author, edit):
    row = bot.row(tomori, ada)
    [before] = bot.all_rows()
    version = operator.get(admin_url(ROWS, row.pk, "change")).context["adminform"].form.initial["version"]
    operator.post(admin_url(ROWS, row.pk, "change"), fields | edit | {"version": version})
    normalized = edit.get("reason_text", "was kind").lower()
    assert bot.all_rows() == [before | edit | {"reason_normalized": normalized}]
    assert Change.objects.get().source == "admin"
    assert not LogEntry.objects.exists()
    undo(Change.objects.get(), author)
    assert bot.all_rows() == [before]


def test_an_old_form_does_not_overwrite_the_bots_repeat(operator, fields, tomori, ada):
    url = admin_url(ROWS, bot.row(tomori, ada).pk, "change")
    version = operator.get(url).context["adminform"].form.initial["version"]
    bot.repeat(tomori, ada)
    assert "changed since you opened it" in text_of(operator.post(url, fields | {"version": version}))
    assert bot.all_rows()[0]["count"] == 2


def test_broken_rules_are_form_errors(operator, fields, tomori, aoi, ada):
    bot.row(tomori, ada, "Taken")
    bot.row(tomori, aoi, "Taken")
    other, banned = bot.row(tomori, ada), bot.user("Banned")
    bot.create(PersonalizationBlacklist, server=tomori.server, user_disc_id=banned.user_disc_id)
    before = bot.all_rows()
    for wrong, message in [
        ({"user": ""}, "exactly one actor"),
        ({"actor_persona": tomori.pk}, "exactly one actor"),
        ({"count": 0}, "greater than or equal to 1"),
        ({"count": 2**31}, "less than or equal to"),
        ({"conditioning_type": "praise"}, "Select a valid choice"),
        ({"conditioning_type": "punish"}, "The type of hug is reward"),
        ({"reason_text": " TAKEN"}, "This user has a row"),
        ({"reason_text": "taken", "user": "", "actor_persona": aoi.pk}, "This persona has a row"),
        ({"reason_text": "x" * 251}, "the limit is 250"),
        ({"user": "", "actor_persona": tomori.pk}, "cannot make a gesture at itself"),
        ({"action_key": "feed", "action_text": " "}, "The action feed needs a food"),
        ({"action_key": "feed", "action_text": "x" * 251}, "the limit is 250"),
        ({"action_text": "cake"}, "The action hug takes no food"),
        ({"action_key": "wave"}, "Select a valid choice"),
        ({"user": banned.pk}, "on the bot's blacklist"),
        ({"reason_text": "a\0b"}, "Null characters"),
        ({"user": "", "actor_persona": bot.persona(bot.server()).pk}, "another server"),
    ]:
        for url in (admin_url(ROWS, "add"), admin_url(ROWS, other.pk, "change")):
            assert message in text_of(operator.post(url, fields | wrong)), (wrong, url)
    assert bot.all_rows() == before


def test_no_row_is_added_where_the_bot_makes_no_gestures(operator, fields, tomori, aoi):
    bot.create(ServerCapabilities, server=tomori.server, tool_use_enabled=False)
    by_persona = fields | {"user": "", "actor_persona": aoi.pk}
    assert "does not have the tool" in text_of(operator.post(admin_url(ROWS, "add"), by_persona))
    private = bot.persona(bot.server(is_dm_channel=True), lineage=4)
    in_private = fields | {"server": private.server_id}
    assert "do not work in a DM" in text_of(operator.post(admin_url(ROWS, "add"), in_private))


@pytest.mark.parametrize(
    "odd",
    [
        {"action_key": "wave"},
        {"action_key": "feed"},
        {"action_text": "cake"},
        {"reason_text": "x" * 300},
    ],
)
def test_an_odd_row_is_edited_in_its_other_fields(operator, fields, tomori, odd):
    row = bot.row(tomori, tomori, **odd)
    [before] = bot.all_rows()
    stored = fields | odd | {"persona": tomori.pk, "user": "", "actor_persona": tomori.pk}
    operator.post(admin_url(ROWS, row.pk, "change"), stored | {"count": 7})
    assert bot.all_rows() == [before | {"count": 7}]


@pytest.mark.attached
def test_an_action_that_the_bot_does_not_know_reaches_no_other_persona(operator, fields, tomori, aoi, ada):
    url = admin_url(ROWS, bot.row(tomori, ada, action="wave").pk, "change")
    moved = fields | {"action_key": "wave", "persona": aoi.pk}
    assert "There is no such action" in text_of(operator.post(url, moved))
    assert "Select a valid choice" in text_of(operator.post(url, fields | {"action_key": "thank"}))


def test_deletes_are_one_undoable_change_for_each_server(operator, tomori, ada, author):
    first, *rest = [*bot.rows(tomori, ada, "abc"), bot.row(bot.persona(bot.server()), ada)]
    before = bot.all_rows()
    operator.post(admin_url(ROWS, first.pk, "delete"), {"post": "yes"})
    chosen = {"action": "delete_selected", "_selected_action": [row.pk for row in rest]}
    assert "Conditioning rows: 3" in text_of(operator.post(admin_url(ROWS), chosen))
    operator.post(admin_url(ROWS), chosen | {"post": "yes"})
    assert bot.all_rows() == []
    assert Change.objects.count() == 3
    assert LogEntry.objects.count() == 0
    for change in list(Change.objects.all()):
        undo(change, author)
    assert bot.all_rows() == before


def test_search_finds_reasons_and_discord_ids(operator, tomori, ada, bo):
    mine, theirs = bot.row(tomori, ada, "ĐƯỢC 100%"), bot.row(tomori, bo, "other")
    for term, rows in {
        "được": [mine],
        "%": [mine],
        "ada": [mine],
        bo.user_disc_id: [theirs],
        tomori.server.server_disc_id: [theirs, mine],
    }.items():
        assert list(operator.get(admin_url(ROWS), {"q": term}).context["cl"].result_list) == rows
