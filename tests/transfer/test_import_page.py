from datetime import timedelta

import pytest
from django.utils import timezone

from conditioning_admin.models.changes import Change
from conditioning_admin.models.uploads import Upload
from tests.support import bot
from tests.support.pages import confirm, server_url, text_of

pytestmark = pytest.mark.usefixtures("tomori")


def test_an_upload_shows_the_diff_and_writes_nothing(upload, least_csv):
    text = text_of(upload(least_csv("<i>was kind</i>")))
    assert "Tomori was hugged by Ada. Reason: `<i>was kind</i>`" in text
    assert bot.reasons() == []


def test_confirming_imports_as_one_change_and_forgets_the_file(upload, operator, least_csv):
    review = upload(least_csv("one", "two"))
    assert "Imported 2 rows" in text_of(confirm(operator, review))
    assert (bot.reasons(), Upload.objects.count()) == (["one", "two"], 0)
    assert [(change.kind, change.author_name) for change in Change.objects.all()] == [("import", "operator")]
    assert "imported already" in text_of(confirm(operator, review))
    assert "nothing new to import" in text_of(upload(least_csv("one", "two")))


def test_the_choices_of_the_dry_run_hold_for_the_import(upload, operator, server, ada):
    nerine = bot.persona(server, "Nerine")
    data = f"action;reason;actor_id;updated_at\nhug;a;{ada.user_disc_id};01/02/2026\nhug;b;404;".encode()
    confirm(operator, upload(data, persona=nerine.pk, date_order="dmy", skip_unknown_actors="on"))
    (row,) = bot.all_rows()
    assert (row["persona_lineage_id"], row["updated_at"].month) == (nerine.persona_lineage_id, 2)


def test_a_row_that_appears_after_the_dry_run_brings_a_new_review(upload, operator, tomori, ada, least_csv):
    review = upload(least_csv("was kind", "new"))
    bot.repeat(tomori, ada, "was kind")
    again = confirm(operator, review)
    assert (again.status_code, bot.reasons()) == (409, ["was kind"])
    assert "Imported 1 row" in text_of(confirm(operator, again))


def test_one_bad_row_stops_everything_and_is_listed(upload, least_csv):
    response = upload(least_csv("fine") + b"\nTomori,hug,x,1.4E+18")
    assert (response.status_code, bot.reasons(), Upload.objects.count()) == (422, [], 0)
    assert "3 actor_id “1.4E+18” is an id that a spreadsheet rounded" in text_of(response)


def test_a_post_without_a_file_asks_for_one(operator, server):
    assert "Choose a file" in text_of(operator.post(server_url(server, "data/import/")))


@pytest.mark.parametrize(("who", "status"), [("manager", 403), ("viewer", 403), ("outsider", 404)])
def test_only_an_operator_imports(upload, client_for, least_csv, who, status):
    assert upload(least_csv("x"), client_for(who)).status_code == status
    assert confirm(client_for(who), upload(least_csv("x"))).status_code == status


def test_a_manager_is_told_why_there_is_no_import_form(manager, server):
    response = manager.get(server_url(server, "data/"))
    assert ("only an operator" in text_of(response), b'type="file"' in response.content) == (True, False)


def test_a_read_only_dashboard_does_not_import(upload, least_csv, settings):
    settings.READ_ONLY = True
    assert upload(least_csv("x")).status_code == 403


def test_a_file_left_for_an_hour_is_erased(upload, operator, least_csv):
    review = upload(least_csv("x"))
    Upload.objects.update(created_at=timezone.now() - timedelta(minutes=61))
    assert "Choose it again" in text_of(confirm(operator, review))
    assert (Upload.objects.count(), bot.reasons()) == (0, [])
