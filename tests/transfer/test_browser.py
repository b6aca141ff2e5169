import pytest
from playwright.sync_api import expect

from conditioning_admin.transfer.formats.entries import MAX_BYTES
from tests.support import bot
from tests.support.accessibility import PHONE, faults_in_light_and_dark
from tests.support.pages import server_url

pytestmark = [pytest.mark.standalone, pytest.mark.usefixtures("tomori")]


def preview(page, content):
    page.get_by_label("JSON or CSV file").set_input_files(
        {"name": "a.csv", "mimeType": "text/csv", "buffer": content}
    )
    page.get_by_role("button", name="Preview the import").click()


@pytest.mark.parametrize("scripts", [True, False])
def test_an_operator_downloads_a_file_imports_it_and_undoes_that(page_for, server, tomori, ada, scripts):
    row = bot.row(tomori, ada)
    page = page_for("operator", java_script_enabled=scripts)
    page.goto(server_url(server, "data/"))
    page.get_by_role("radio", name="CSV").check()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    content = download.value.path().read_bytes()
    bot.delete(row)

    preview(page, content)
    page.get_by_role("button", name="Import 1 row").click()
    expect(page.get_by_role("status")).to_contain_text("Imported feedback in 1 group")
    assert bot.reasons() == ["was kind"]

    with page.expect_response(lambda response: response.url.endswith("/undo/")):
        page.get_by_role("button", name="Undo").click()
    assert bot.reasons() == []


def test_problems_and_the_dry_run_are_accessible_on_a_phone(page_for, server, least_csv):
    page = page_for("operator", viewport=PHONE)
    page.goto(server_url(server, "data/"))
    for content, words in [
        (least_csv("x", persona="y" * 250), "1 problem"),
        (least_csv("x" * 250), "would add"),
    ]:
        preview(page, content)
        expect(page.get_by_role("main")).to_contain_text(words)
        assert faults_in_light_and_dark(page) == []


@pytest.mark.parametrize("scripts", [True, False])
def test_an_encoding_is_corrected_without_choosing_the_file_again(page_for, server, least_csv, scripts):
    page = page_for("operator", java_script_enabled=scripts)
    page.goto(server_url(server, "data/"))
    expect(page.get_by_label("Encoding")).to_have_value("")
    page.get_by_label("Encoding").select_option("utf-8")
    preview(page, least_csv("café").decode().encode("cp1252"))
    expect(page.get_by_role("main")).to_contain_text("Line 2 is damaged")

    page.get_by_label("Encoding").select_option("cp1251")
    page.get_by_role("button", name="Preview the import").click()
    expect(page.get_by_role("main")).to_contain_text("read as Windows-1251")

    page.get_by_text("Change the encoding or other options").click()
    page.get_by_label("Encoding").select_option("cp1252")
    page.get_by_role("button", name="Preview the import").click()
    expect(page.get_by_role("main")).to_contain_text("read as Windows-1252")
    page.get_by_role("button", name="Import 1 row").click()
    expect(page.get_by_role("status")).to_contain_text("Imported feedback in 1 group")
    assert bot.reasons() == ["café"]


@pytest.mark.parametrize("scripts", [True, False])
def test_a_reading_is_chosen_without_choosing_the_file_again(page_for, server, least_csv, scripts):
    page = page_for("operator", java_script_enabled=scripts, viewport=PHONE)
    page.goto(server_url(server, "data/"))
    preview(page, least_csv("añade").decode().encode("cp1252"))
    expect(page.get_by_role("radio", name="ańade")).to_be_visible()
    if scripts:
        assert faults_in_light_and_dark(page) == []

    page.get_by_role("radio", name="añade").check()
    page.get_by_role("button", name="Preview the import").click()
    page.get_by_role("button", name="Import 1 row").click()
    expect(page.get_by_role("status")).to_contain_text("Imported feedback in 1 group")
    assert bot.reasons() == ["añade"]


def test_a_file_that_is_too_large_is_refused_before_it_is_sent(page_for, server, tmp_path):
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    page = page_for("operator")
    page.goto(server_url(server, "data/"))
    page.get_by_label("JSON or CSV file").set_input_files(file.name)
    assert "larger than 50 MB" in page.get_by_label("JSON or CSV file").evaluate(
        "input => input.validationMessage"
    )
