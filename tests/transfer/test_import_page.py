from datetime import timedelta

import pytest
from django.utils import timezone

from conditioning_admin.bot.models import Persona
from conditioning_admin.ledger.models import Change
from conditioning_admin.transfer.models import Upload
from tests.support import bot
from tests.support.pages import confirm, server_url, text_of

pytestmark = pytest.mark.usefixtures("tomori")


def test_an_upload_shows_the_diff_and_writes_nothing(upload, least_csv):
    text = text_of(upload(least_csv("<i>was kind</i>")))
    assert "Tomori was hugged by Ada. Reason: `<i>was kind</i>`" in text
    assert bot.reasons() == []


def test_confirming_imports_as_one_change_and_forgets_the_file(upload, operator, least_csv):
    dry_run = upload(least_csv("one", "two"))
    assert "Imported feedback in 2 groups" in text_of(confirm(operator, dry_run))
    assert bot.reasons() == ["one", "two"]
    assert not Upload.objects.exists()
    assert [(change.kind, change.author_name) for change in Change.objects.all()] == [("import", "operator")]
    assert "Imported feedback in 2 groups" in text_of(confirm(operator, dry_run))
    assert Change.objects.count() == 1
    assert "nothing new to import" in text_of(upload(least_csv("one", "two")))


def test_the_choices_of_the_dry_run_hold_for_the_import(upload, operator, server, ada):
    nerine = bot.persona(server, "Nerine")
    data = f"action;reason;actor_id;updated_at\nhug;a;{ada.user_disc_id};01/02/2026\nhug;b;404;".encode()
    confirm(operator, upload(data, persona=nerine.pk, date_order="dmy", skip_unknown_actors="on"))
    (row,) = bot.all_rows()
    assert row["persona_lineage_id"] == nerine.persona_lineage_id
    assert row["updated_at"].month == 2


def test_a_row_that_appears_after_the_dry_run_brings_a_new_one(upload, operator, tomori, ada, least_csv):
    dry_run = upload(least_csv("was kind", "new"))
    bot.repeat(tomori, ada, "was kind")
    again = confirm(operator, dry_run)
    assert again.status_code == 409
    assert bot.reasons() == ["was kind"]
    assert "Imported feedback in 1 group" in text_of(confirm(operator, again))


def test_one_bad_row_stops_everything_and_is_listed(upload, least_csv):
    response = upload(least_csv("fine") + b"\nTomori,hug,x,1.4E+18")
    assert response.status_code == 422
    assert bot.reasons() == []
    assert "3 actor_id “1.4E+18” is an id that a spreadsheet rounded" in text_of(response)


def test_a_file_that_failed_is_tried_again_with_other_options(upload, operator, server, ada):
    failed = upload(
        f"persona,action,reason,actor_id,updated_at\nTomori,hug,a,{ada.user_disc_id},01/02/2026".encode()
    )
    assert "feedback.csv is kept" in text_of(failed)
    again = {"upload": Upload.objects.get().pk, "date_order": "dmy"}
    confirm(operator, operator.post(server_url(server, "data/import/"), again))
    assert bot.reasons() == ["a"]


def test_another_file_replaces_the_one_that_was_kept(upload, least_csv):
    upload(b"nonsense")
    upload(least_csv("fine"), upload=Upload.objects.get().pk)
    assert Upload.objects.get().content == least_csv("fine")


def test_a_reading_chosen_for_one_file_is_not_used_for_the_next(upload, operator, least_csv):
    assert upload(least_csv("você").decode().encode("cp1252")).status_code == 422
    confirm(operator, upload(least_csv("você"), upload=Upload.objects.get().pk, reading="cp1252"))
    assert bot.reasons() == ["você"]


def test_a_kept_file_belongs_to_its_server(upload, operator, least_csv):
    upload(least_csv("secret"))
    response = operator.post(server_url(bot.server(), "data/import/"), {"upload": Upload.objects.get().pk})
    assert "Choose it again" in text_of(response)


@pytest.mark.standalone
def test_newcomers_are_listed_and_created_only_on_confirming(upload, operator):
    data = b"persona,action,reason,actor_id,actor_name\nEmi,hug,kind,42,Kit"
    dry_run = upload(data, create_missing="on")
    assert "It creates 1 persona: Emi." in text_of(dry_run)
    assert "It creates 1 member: Kit." in text_of(dry_run)
    assert "Emi was hugged by Kit" in text_of(dry_run)
    assert Persona.objects.count() == 1

    assert "Imported feedback in 1 group" in text_of(confirm(operator, dry_run))
    assert "Emi was hugged by Kit" in bot.block(Persona.objects.get(persona_nickname="Emi"))


@pytest.mark.standalone
def test_a_stale_confirmation_creates_nobody(upload, operator):
    dry_run = upload(b"persona,action,reason,actor_id\nEmi,hug,kind,42", create_missing="on")
    assert confirm(operator, dry_run, reviewed="other").status_code == 409
    assert Persona.objects.count() == 1


def test_a_post_without_a_file_asks_for_one(operator, server):
    assert "Choose a file" in text_of(operator.post(server_url(server, "data/import/")))


@pytest.mark.parametrize(("who", "status"), [("manager", 403), ("viewer", 403), ("outsider", 404)])
def test_only_an_operator_imports(upload, client_for, least_csv, who, status):
    assert upload(least_csv("x"), client_for(who)).status_code == status
    assert confirm(client_for(who), upload(least_csv("x"))).status_code == status


def test_a_manager_is_told_why_there_is_no_import_form(manager, server):
    response = manager.get(server_url(server, "data/"))
    assert "only an operator" in text_of(response)
    assert b'type="file"' not in response.content


def test_a_read_only_dashboard_does_not_import(upload, least_csv, settings):
    settings.READ_ONLY = True
    assert upload(least_csv("x")).status_code == 403


def test_a_file_left_for_an_hour_is_erased(upload, operator, least_csv):
    dry_run = upload(least_csv("x"))
    Upload.objects.update(created_at=timezone.now() - timedelta(minutes=61))
    assert "Choose it again" in text_of(confirm(operator, dry_run))
    assert not Upload.objects.exists()
    assert bot.reasons() == []
