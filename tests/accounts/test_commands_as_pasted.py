"""The commands in the manual, on pages and in messages work as they are written."""

import io
import os
import re
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.core.management import call_command, get_commands, load_command_class

from conditioning_admin.demo import services as demo_services
from conditioning_admin.installation import command_line
from conditioning_admin.installation import command_line as module
from conditioning_admin.servers.services import DEMO_SERVER_ID
from tests.support.pages import text_of
from tests.support.processes import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```.*?\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(
    r"(?P<program>scripts/manage|manage\.py|conditioning-admin) (?P<arguments>[a-z_]+\b(?!-).*)"
)
# These need no more than the page that shows them has set up.
OTHER_FORMS = (r".venv\Scripts\python ", "~/conditioning-admin/bin/", "docker compose ")


def snippets(page):
    text = page.read_text(encoding="utf-8")
    return BLOCK.findall(text) + re.findall(r"`([^`\n]+)`", BLOCK.sub("", text))


def commands(page):
    """Each as a list of arguments, without a comment or the pipe that follows it."""
    found = []
    for snippet in snippets(page):
        for match in COMMAND.finditer(snippet):
            found.append(shlex.split(match["arguments"].partition(" | ")[0].rstrip(")"), comments=True))
    return found


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual_starts_each_command_in_a_way_that_works_from_a_fresh_clone(page):
    for snippet in snippets(page):
        if "pip install -r requirements.txt" in snippet:
            continue
        for line in snippet.splitlines():
            match = COMMAND.search(line)
            if match and not line.startswith(OTHER_FORMS):
                assert match["program"] == "scripts/manage", line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_in_the_manual_exists_and_takes_those_arguments(page):
    for name, *arguments in commands(page):
        parser = load_command_class(get_commands()[name], name).create_parser("manage.py", name)
        _options, unknown = parser.parse_known_args(arguments)
        assert unknown == []


def test_the_manuals_examples_for_a_server_run_on_the_demo(db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo_services.load()
    examples = []
    for page in PAGES:
        examples += [command for command in commands(page) if "--server" in command and "--at" not in command]
    assert len(examples) > 5
    for example in [one for one in examples if one[0] != "ask"]:  # That one needs a model.
        assert DEMO_SERVER_ID in example
        call_command(*example, stdout=io.StringIO(), stderr=io.StringIO())


def test_the_script_can_be_run():
    assert os.access(ROOT / "scripts" / "manage", os.X_OK)


@pytest.mark.parametrize("path", ["/auth/sign-in/", "/auth/link/spent/"])
def test_pages_show_the_whole_command(db, client, path):
    assert "scripts/manage login_link" in text_of(client.get(path))


@pytest.mark.parametrize(
    ("folder", "shown"),
    [
        (Path.home() / "dashboard" / "bin", "~/dashboard/bin/conditioning-admin demo"),
        (Path("/opt/my apps/bin"), "'/opt/my apps/bin/conditioning-admin' demo"),
    ],
)
def test_an_installed_copy_names_its_own_program(settings, monkeypatch, tmp_path, folder, shown):
    settings.IS_CHECKOUT = False
    monkeypatch.setattr(module, "_DOCKER_MARK", tmp_path / "missing")
    monkeypatch.setattr(command_line.sysconfig, "get_path", lambda name: str(folder))
    assert command_line.command_line("demo") == shown


def test_the_docker_image_names_its_compose_service(settings, monkeypatch, tmp_path):
    settings.IS_CHECKOUT = False
    monkeypatch.setattr(module, "_DOCKER_MARK", tmp_path)
    monkeypatch.setattr(sys, "base_prefix", sys.prefix)
    assert (
        command_line.command_line("demo") == "docker compose exec conditioning-admin conditioning-admin demo"
    )


def test_a_checkout_on_windows_names_its_virtual_environment_only_if_it_has_one(
    settings, monkeypatch, tmp_path
):
    settings.BASE_DIR = tmp_path
    monkeypatch.setattr(module, "os", SimpleNamespace(name="nt"))
    assert command_line.command_line("demo") == "python manage.py demo"
    (tmp_path / ".venv").mkdir()
    assert command_line.command_line("demo") == r".venv\Scripts\python manage.py demo"
