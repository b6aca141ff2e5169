"""Choosing personas, members and actions by name, and keeping typos out of the prompt."""

import pytest

from conditioning_admin.bot.models import ConditioningRow, SentName
from conditioning_admin.discord.models import DiscordAnswer, ServerProfile
from conditioning_admin.ledger.models import Change
from conditioning_admin.permissions.models import Grant
from tests.admin.urls import admin_url
from tests.support import bot
from tests.support.pages import text_of

ADD = admin_url("conditioningrow", "add")


@pytest.fixture
def fields(tomori, ada):
    return {"persona": tomori.pk, "user": ada.pk, "action_key": "bonk", "reason_text": "was rude", "count": 1}


def suggestions(operator, field, term):
    query = {"app_label": "conditioning_admin", "model_name": "conditioningrow", "field_name": field}
    answer = operator.get("/admin/autocomplete/", query | {"term": term}).json()
    return [result["text"] for result in answer["results"]]


def as_a_browser_posts_it(operator, url):
    form = operator.get(url).context["adminform"].form
    posted = {}
    for field in form:
        if field.value() is not None:
            posted[field.name] = str(field.value()).replace("\n", "")
    return posted


def test_the_persona_sets_the_server_and_lineage_and_the_action_sets_the_type(operator, fields, tomori):
    operator.post(ADD, fields)
    [row] = bot.all_rows()
    assert row["server_id"] == tomori.server_id
    assert row["persona_lineage_id"] == 4
    assert row["conditioning_type"] == "punish"


def test_a_row_that_exists_already_is_a_form_error(operator, fields):
    operator.post(ADD, fields)
    assert "This user has a row" in text_of(operator.post(ADD, fields))


@pytest.mark.parametrize("action", ["headpats", "Bonk", ""])
def test_an_action_that_the_bot_does_not_know_is_refused(operator, fields, action):
    page = operator.post(ADD, fields | {"action_key": action, "conditioning_type": "reward"})
    assert list(page.context["adminform"].form.errors) == ["action_key"]
    assert bot.all_rows() == []


def test_a_lineage_that_nobody_reads_is_refused_unless_it_has_rows(operator, fields, tomori, bo):
    by_number = fields | {"persona": "", "server": tomori.server_id, "persona_lineage_id": 77}
    assert "No persona on this server has the lineage 77" in text_of(operator.post(ADD, by_number))
    assert "Choose the persona" in text_of(operator.post(ADD, fields | {"persona": ""}))
    assert "not this persona's lineage" in text_of(operator.post(ADD, fields | {"persona_lineage_id": 77}))
    bot.row(tomori, bo, "orphaned", persona_lineage_id=77)
    operator.post(ADD, by_number)
    assert bot.reasons() == ["orphaned", "was rude"]


def test_a_row_moves_to_another_persona_of_its_own_server_only(operator, tomori, aoi, ada):
    url = admin_url("conditioningrow", bot.row(tomori, ada).pk, "change")
    posted = as_a_browser_posts_it(operator, url)
    assert "another server" in text_of(operator.post(url, posted | {"persona": bot.persona(bot.server()).pk}))
    operator.post(url, posted | {"persona": aoi.pk})
    assert bot.all_rows()[0]["persona_lineage_id"] == aoi.persona_lineage_id


def test_discord_ids_and_names_are_taken_in_place_of_a_choice(operator, fields, server, ada, bo):
    by_id = {
        "persona": "",
        "server": server.server_disc_id,
        "persona_lineage_id": 4,
        "user": ada.user_disc_id,
    }
    without_javascript = {"persona": "", "persona_typed": "tomori", "user": "", "user_typed": "Bo"}
    operator.post(ADD, fields | by_id)
    operator.post(ADD, fields | without_javascript)
    assert [row["user_id"] for row in bot.all_rows()] == [ada.pk, bo.pk]


def test_a_name_that_fits_nobody_or_several_is_a_form_error(operator, fields, ada):
    bot.user("Ada")
    assert "Several have that name" in text_of(operator.post(ADD, fields | {"user_typed": "Ada"}))
    for wrong in ({"user": "nobody"}, {"user": "a\0b"}, {"user": "9" * 30}, {"user_typed": ada.pk}):
        assert "Nothing here has that name" in text_of(operator.post(ADD, fields | wrong))


def test_suggestions_go_by_name_or_discord_id(operator, server, tomori, ada, bo):
    ServerProfile.objects.create(server_disc_id=server.server_disc_id, display_name="Tea House")
    bot.persona(bot.server(), "Tomori")
    assert suggestions(operator, "user", "ad") == [f"Ada ({ada.user_disc_id})"]
    assert suggestions(operator, "user", bo.user_disc_id) == [f"Bo ({bo.user_disc_id})"]
    assert suggestions(operator, "server", "tea") == [f"Tea House ({server.server_disc_id})"]
    assert suggestions(operator, "actor_persona", "tomori tea") == ["Tomori · Tea House"]


def test_a_grant_takes_an_account_by_name(operator, account_for):
    other = bot.server()
    account_for("viewer")
    fields = {"server_disc_id": other.server_disc_id, "account_typed": "viewer", "role": "viewer"}
    operator.post(admin_url("grant", "add"), fields)
    assert Grant.objects.get(server_disc_id=other.server_disc_id).account.username == "viewer"


def name_sent_by_the_bot(server, member):
    SentName.objects.create(server=server, user=member, name="Zoe")


def name_from_discord(server, member):
    question = f"member:{server.server_disc_id}:{member.user_disc_id}"
    DiscordAnswer.objects.create(question=question, answer={"name": "Zoe", "avatar_url": ""})


@pytest.mark.parametrize(
    "give_name", [pytest.param(name_sent_by_the_bot, marks=pytest.mark.standalone), name_from_discord]
)
def test_a_members_name_on_a_server_is_shown_and_searched(operator, server, tomori, bo, give_name):
    member = bot.user()
    give_name(server, member)
    bot.row(tomori, member, "hers")
    bot.row(tomori, bo, "his")
    rows = operator.get(admin_url("conditioningrow"), {"q": "zoe"})
    assert "hers Zoe" in text_of(rows)
    assert len(rows.context["cl"].result_list) == 1
    assert f"Zoe ({server.server_disc_id})" in text_of(operator.get(admin_url("botuser"), {"q": "zo"}))
    assert suggestions(operator, "user", "zo") == [f"Zoe ({member.user_disc_id})"]


@pytest.mark.parametrize(
    "odd",
    [
        {"action_key": "Cuddle ", "conditioning_type": "punish"},
        {"action_key": ""},
        {"conditioning_type": "punish"},
        {"reason_text": " two\nlines  " + "x" * 300, "reason_normalized": "SOMETHING ELSE"},
        {"action_text": ""},
        {"action_text": " cake\n"},
        {"persona_lineage_id": -5, "updated_at": None, "created_at": None},
    ],
)
def test_a_row_with_odd_values_opens_and_saves_as_it_is(operator, tomori, ada, odd):
    url = admin_url("conditioningrow", bot.row(tomori, ada, **odd).pk, "change")
    [before] = bot.all_rows()
    assert operator.get(admin_url("conditioningrow")).status_code == 200
    assert operator.post(url, as_a_browser_posts_it(operator, url)).status_code == 302
    assert not Change.objects.exists()
    operator.post(url, as_a_browser_posts_it(operator, url) | {"count": 3})
    assert bot.all_rows() == [before | {"count": 3}]


def test_a_row_from_another_servers_persona_still_saves(operator, tomori):
    url = admin_url("conditioningrow", bot.row(tomori, bot.persona(bot.server())).pk, "change")
    operator.post(url, as_a_browser_posts_it(operator, url) | {"count": 3})
    assert ConditioningRow.objects.get().count == 3
