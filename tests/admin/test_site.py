import pytest
from django.contrib.auth.models import User
from django.urls import reverse
from playwright.sync_api import expect

from conditioning_admin.admin.site import site
from conditioning_admin.bot.models import PersonaConfig, ServerCapabilities
from conditioning_admin.bot.rows import group_keys, read_rows
from conditioning_admin.ledger.log import record_event
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.pins import plan_pin
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Grant, Identity
from conditioning_admin.prompt.pinning import is_pinned
from tests.admin.urls import admin_url
from tests.support import bot, guarding
from tests.support.held import held_reasons, hold
from tests.support.pages import counting_queries, text_of

pytestmark = pytest.mark.attached

BOT_TABLES = ["conditioningrow", "personaconfig", "servercapabilities", "server", "botuser", "persona"]


def one_of_everything():
    server, member = bot.server(), bot.user("Ada")
    persona = bot.persona(server)
    bot.create(PersonaConfig, persona=persona)
    bot.create(ServerCapabilities, server=server)
    bot.row(persona, member)
    bot.row(persona, persona)
    lineage = bot.lineage(persona)
    apply_plan(plan_pin(lineage, group_keys(lineage.rows)), Author.shell())
    hold(persona, member, ["held"])
    guarding.add_rule(server, "member", actor=guarding.as_actor(member))
    account = User.objects.create(username=member.user_disc_id)
    Identity.objects.create(account=account, user_disc_id=member.user_disc_id)
    Grant.objects.create(account=account, server_disc_id=server.server_disc_id, role="viewer")
    record_event(server.server_disc_id, Kind.ACCESS, Author.of(account), "Something")


def page_of(model, name, *arguments):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{name}", args=arguments)


@pytest.mark.parametrize(("who", "status"), [("operator", 200), ("manager", 403), ("visitor", 302)])
def test_only_operators_get_in_whatever_the_staff_flag_says(client_for, who, status):
    client = client_for(who)
    User.objects.update(is_staff=who != "operator")
    assert {client.get(url).status_code for url in ("/admin/", admin_url("conditioningrow"))} == {status}


@pytest.mark.parametrize(
    "term",
    ["1400000000000000001", "しりとり game", pytest.param("9" * 30, marks=pytest.mark.both_modes)],
)
def test_every_table_can_be_searched(operator, term):
    one_of_everything()
    for model in site._registry:
        assert operator.get(page_of(model, "changelist"), {"q": term}).status_code == 200


@pytest.mark.both_modes
@pytest.mark.parametrize("read_only", [False, True])
def test_a_row_of_every_table_can_be_opened(operator, settings, read_only):
    one_of_everything()
    settings.READ_ONLY = read_only
    for model in site._registry:
        assert operator.get(page_of(model, "change", model.objects.last().pk)).status_code == 200


def test_no_list_makes_a_query_per_row(operator):
    def counts():
        one_of_everything()
        found = {}
        for model in site._registry:
            with counting_queries() as statements:
                operator.get(page_of(model, "changelist"))
            found[model] = len(statements)
        return found

    counts()
    assert counts() == counts()


def test_a_row_form_does_not_list_the_users(operator, ada):
    assert ada.user_disc_id not in operator.get(admin_url("conditioningrow", "add")).text


def writable(operator, names):
    return [name for name in names if operator.post(admin_url(name, "add")).status_code != 403]


@pytest.mark.both_modes
def test_the_bots_own_tables_and_the_log_cannot_be_written(operator, settings, tomori):
    assert writable(operator, [*BOT_TABLES, "change"]) == BOT_TABLES[: 3 if settings.ATTACHED else 6]
    settings.READ_ONLY = True
    assert writable(operator, BOT_TABLES) == []
    for action in ("change", "delete"):
        assert operator.post(admin_url("persona", tomori.pk, action), {"post": "yes"}).status_code == 403


@pytest.mark.standalone
def test_deleting_a_user_says_what_goes_and_is_logged(operator, tomori, ada, bo):
    bot.rows(tomori, ada, "ab")
    bot.row(tomori, bo, "stays")
    url = admin_url("botuser", ada.pk, "delete")
    assert "Conditioning rows, with no undo: 2" in text_of(operator.get(url))
    operator.post(url, {"post": "yes"})
    assert bot.reasons() == ["stays"]
    assert Change.objects.get().summary == "Deleted a bot user (2 rows)"


@pytest.mark.standalone
@pytest.mark.parametrize("model", ["botuser", "persona"])
def test_deleting_an_actor_counts_and_erases_their_held_feedback(operator, tomori, aoi, ada, model):
    actor = {"botuser": ada, "persona": aoi}[model]
    hold(tomori, actor, ["held"])
    url = admin_url(model, actor.pk, "delete")
    assert "Conditioning rows, with no undo: 1" in text_of(operator.get(url))
    operator.post(url, {"post": "yes"})
    assert held_reasons() == []


@pytest.mark.standalone
def test_deleting_the_main_persona_is_logged_and_passes_on_its_place_and_its_pin(operator, tomori, aoi, ada):
    bot.row(aoi, ada)
    lineage = bot.lineage(aoi)
    key = read_rows(lineage.rows)[0].group_key
    bot.row(aoi, tomori)
    apply_plan(plan_pin(lineage, [key]), Author.shell())

    operator.post(admin_url("persona", tomori.pk, "delete"), {"post": "yes"})

    aoi.refresh_from_db()
    assert not aoi.is_alter
    assert Change.objects.latest("pk").summary.startswith("Deleted the persona Tomori")
    [row] = bot.all_rows()
    assert is_pinned(row["updated_at"])


@pytest.mark.standalone
def test_servers_and_personas_that_could_not_work_are_form_errors(operator, tomori):
    assert "Use up to 100" in text_of(operator.post(admin_url("server", "add"), {"server_disc_id": "a/b"}))
    twin = {
        "server": tomori.server_id,
        "persona_nickname": "TOMORI",
        "persona_lineage_id": 5,
        "is_alter": "true",
    }
    assert "with that name already" in text_of(operator.post(admin_url("persona", "add"), twin))


@pytest.mark.standalone
def test_editing_a_persona_is_saved_or_explained(operator, tomori, aoi):
    bot.persona(tomori.server, "Élodie")
    url = admin_url("persona", aoi.pk, "change")
    fields = {"persona_nickname": "Aoi", "persona_lineage_id": aoi.persona_lineage_id, "is_alter": "true"}
    for name in ("TOMORI", "élodie"):
        assert "with that name already" in text_of(operator.post(url, fields | {"persona_nickname": name}))
    assert "has a main persona already" in text_of(operator.post(url, fields | {"is_alter": "false"}))
    operator.post(url, fields | {"persona_nickname": "Kai"})
    aoi.refresh_from_db()
    assert aoi.persona_nickname == "Kai"
    assert Change.objects.get().summary == "Renamed a persona"


def test_grants_are_checked_and_logged(operator, server):
    fields = {"server_disc_id": server.server_disc_id, "user_disc_id": "1" * 18, "role": "viewer"}
    for wrong, message in [
        ({"server_disc_id": "5"}, "no server with this id"),
        ({"user_disc_id": "ada"}, "17 to 20 digits"),
        ({"user_disc_id": ""}, "either an account or"),
    ]:
        assert message in text_of(operator.post(admin_url("grant", "add"), fields | wrong))
    operator.post(admin_url("grant", "add"), fields)
    grant = Grant.objects.get()
    operator.post(admin_url("grant", grant.pk, "change"), {"role": "manager"})
    operator.post(admin_url("grant", grant.pk, "delete"), {"post": "yes"})
    steps = list(Change.objects.order_by("pk").values_list("before", "after"))
    assert steps == [("no access", "viewer"), ("viewer", "manager"), ("manager", "no access")]


def test_a_linked_identity_is_not_a_way_to_sign_in(operator, account_for):
    fields = {"account": account_for("manager").pk, "user_disc_id": "1" * 18, "signs_in": "on"}
    operator.post(admin_url("identity", "add"), fields)
    assert list(Identity.objects.values_list("user_disc_id", "signs_in")) == [("1" * 18, False)]


@pytest.mark.attached
def test_a_row_is_added_in_a_browser_under_the_csp(page_for, tomori, ada):
    page = page_for("operator")
    page.goto(admin_url("conditioningrow", "add"))
    for field, typed, suggestion in (("persona", "tomo", "Tomori"), ("user", ada.user_disc_id, "Ada")):
        page.locator(f".field-{field} .select2").click()
        page.get_by_role("searchbox").fill(typed)
        expect(page.locator(".select2-results .loading-results")).to_have_count(0)
        page.locator(".select2-results").get_by_role("option", name=suggestion).click()
    page.get_by_label("Action:").select_option("hug")
    page.get_by_label("Reason:").fill("typed in")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("was added successfully")).to_be_visible()
    assert bot.reasons() == ["typed in"]
