"""A dashboard that was attached is started without the bot's setting, and so finds none of its servers."""

from datetime import timedelta

import pytest
from django.utils import timezone

from conditioning_admin.installation import status
from conditioning_admin.ledger.models import Absence
from conditioning_admin.permissions.models import Grant, MissingServer
from conditioning_admin.servers.erasure import end_missing_servers
from conditioning_admin.worker import sweep
from tests.support import bot
from tests.support.held import held_reasons, hold

pytestmark = pytest.mark.both_modes


def let_two_days_pass():
    for _day in range(2):
        sweep.sweep()
        end_missing_servers()
        for model in (Absence, MissingServer):
            model.objects.update(since=timezone.now() - timedelta(days=2))


@pytest.mark.attached
def test_the_sweep_notes_that_there_is_a_bot(db, settings):
    sweep.sweep()
    assert not status.is_without_its_bot()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(settings, "ATTACHED", False)
        assert status.is_without_its_bot()


@pytest.mark.standalone
@pytest.mark.parametrize("was_attached", [True, False])
def test_access_and_held_feedback_wait_for_the_bot(tomori, ada, account_for, settings, was_attached):
    account_for("manager")
    hold(tomori, ada, ["held"])
    settings.ATTACHED = was_attached
    status.note_if_attached()
    settings.ATTACHED = False
    bot.wipe()

    let_two_days_pass()

    assert Grant.objects.exists() is was_attached
    assert bool(held_reasons()) is was_attached
