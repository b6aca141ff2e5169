"""What `serve` prints once it has been started before."""

from io import StringIO

import pytest
from django.core.management import call_command

from conditioning_admin.installation.models import Checkpoint
from tests.support.processes import free_port
from tests.support.serving import link_in

pytestmark = pytest.mark.commits


@pytest.fixture
def printed_by(db, monkeypatch, settings, tmp_path):
    """Runs a command. `serve` stops where it would begin to listen."""
    monkeypatch.setattr("project.server.run", lambda address, port, names, when_ready: when_ready())
    settings.DATA_DIR = tmp_path
    Checkpoint.objects.create(name="demo")

    def printed_by(command, **options):
        output = StringIO()
        call_command(command, stdout=output, **options)
        return output.getvalue()

    return printed_by


def test_a_start_prints_a_link_until_an_operator_has_a_password(printed_by, client):
    client.post(link_in(printed_by("serve", port=free_port())))
    assert "/auth/link/" in printed_by("serve", port=free_port())
    client.post("/auth/password/", {"new_password1": "plum-otter-9", "new_password2": "plum-otter-9"})
    assert "/auth/link/" not in printed_by("serve", port=free_port())


def test_djangos_own_command_makes_an_operator_who_needs_no_link(printed_by, client, monkeypatch):
    monkeypatch.setenv("DJANGO_SUPERUSER_PASSWORD", "plum-otter-9")
    printed_by("createsuperuser", interactive=False, username="ada", email="ada@example.org")
    assert "/auth/link/" not in printed_by("serve", port=free_port())
    client.post("/auth/sign-in/", {"username": "ada", "password": "plum-otter-9"})
    assert client.get("/admin/").status_code == 200


def test_a_later_link_has_the_address_that_was_last_served(printed_by):
    port = free_port()
    printed_by("serve", port=port)
    assert f"http://127.0.0.1:{port}/auth/link/" in printed_by("login_link")
