import pytest

from conditioning_admin.bot.models import BotUser
from conditioning_admin.ledger.models import Change
from conditioning_admin.permissions.models import Identity
from tests.playground.bot_commands import block_member
from tests.support import bot
from tests.support.pages import persona_url, press_undo, text_of

pytestmark = pytest.mark.attached


@pytest.fixture
def teach(manager, tomori):
    def press(press="", **typed):
        url = persona_url(tomori, f"playground/teach/?press={press}")
        return manager.post(url, {"reason": "was patient"} | typed, follow=True)

    return press


@pytest.fixture
def linked(account_for, ada):
    Identity.objects.create(account=account_for("manager"), user_disc_id=ada.user_disc_id)


@pytest.mark.standalone
def test_a_password_account_teaches_as_a_local_member_of_its_own(teach, client_for, tomori):
    assert "[Tomori was hugged by manager. Reason: `was patient`]" in text_of(teach())
    client_for("operator").post(persona_url(tomori, "playground/teach/"), {"reason": "was patient"})
    assert "hugged by operator, manager. Reason: `was patient`] (2 times)" in bot.block(tomori)


def test_the_diff_shown_is_the_block_that_teaching_makes(teach, linked, manager, tomori, bo):
    bot.rows(tomori, bo, [f"reason {number}" for number in range(10)])
    typed = {"action": "feed", "food": " hot  pie ", "reason": f" {{bot}} helped <@{bo.user_disc_id}> "}
    [shown] = manager.get(persona_url(tomori, "playground/"), typed).context["trial"].diffs
    teach(**typed)
    assert bot.block(tomori) == shown.diff.after.text
    assert "fed by Ada. Reason: `Tomori helped Bo` with `hot  pie`" in bot.block(tomori)


def test_teaching_a_repeat_counts_once_more_and_can_be_undone(teach, linked, manager, tomori, ada):
    bot.row(tomori, ada, "Was Patient", count=3)
    before = bot.all_rows()
    result = teach()
    assert "Reason: `was patient`] (4 times)" in bot.block(tomori)
    assert Change.objects.values_list("kind", "author_name").get() == ("teach", "manager")
    press_undo(manager, result)
    assert bot.all_rows() == before


def test_nobody_can_teach_in_another_name(teach, linked, server, tomori, ada, bo):
    bot.row(tomori, bo)
    teach(actor=f"u{bo.pk}")
    teach(actor=f"p{bot.persona(server, 'Aoi').pk}")
    assert [(row["user_id"], row["count"]) for row in bot.all_rows()] == [(bo.pk, 1), (ada.pk, 2)]


def test_a_double_click_counts_once_and_a_later_press_counts_again(teach, linked, client_for, tomori):
    def click(client):
        url = persona_url(tomori, "playground/teach/?press=first")
        return lambda: client.post(url, {"reason": "was patient"}).status_code

    assert set(bot.in_threads(*[click(client_for("manager")) for _ in range(3)])) == {303}
    teach("first")
    assert [row["count"] for row in bot.all_rows()] == [1]
    teach("second")
    assert [row["count"] for row in bot.all_rows()] == [2]


@pytest.mark.parametrize("typed", [{"action": "feed"}, {"target": "me"}, {"channel": "dm"}])
def test_what_the_bot_would_not_save_is_not_taught_and_the_text_is_kept(teach, linked, typed):
    response = teach(**typed)
    assert response.status_code == 422
    assert bot.all_rows() == []
    assert 'value="was patient"' in response.content.decode()


def test_a_manager_whom_the_persona_blocked_is_ignored_too(teach, linked, tomori, ada):
    block_member(tomori, ada, "block")
    assert "Nothing was added. This persona has muted or blocked" in text_of(teach())
    assert bot.all_rows() == []


@pytest.mark.attached
def test_attached_it_takes_a_discord_identity_that_the_bot_knows(teach, account_for):
    assert "Nothing was added. Adding feedback needs your Discord identity" in text_of(teach())
    Identity.objects.create(account=account_for("manager"), user_disc_id="900000000000000000")
    assert "Nothing was added. The bot does not know your Discord account" in text_of(teach())
    assert bot.all_rows() == []
    assert BotUser.objects.count() == 0


@pytest.mark.parametrize(("who", "read_only"), [("viewer", False), ("manager", True)])
def test_without_the_right_to_write_there_is_no_teaching(client_for, tomori, settings, who, read_only):
    settings.READ_ONLY = read_only
    client = client_for(who)
    assert "Add this feedback" not in text_of(client.get(persona_url(tomori, "playground/")))
    assert client.post(persona_url(tomori, "playground/teach/"), {"reason": "x"}).status_code == 403
