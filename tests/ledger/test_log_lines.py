import pytest

from conditioning_admin.ledger import log_lines
from conditioning_admin.ledger.models import Change
from tests.ledger import curating
from tests.support import bot

pytestmark = pytest.mark.both_modes


@pytest.mark.standalone
def test_an_entry_is_worded_when_it_is_shown(tomori, ada, monkeypatch):
    bot.rows(tomori, ada, ["one", "two"])
    curating.prune(tomori, "one", "two")
    monkeypatch.setitem(log_lines.WORDINGS, "pruned", "%(groups)s went")
    change = Change.objects.get()
    assert change.text == "2 groups went"
    assert change.summary == "Pruned 2 groups (2 rows)"


def test_an_entry_from_before_lines_were_stored_keeps_its_text():
    assert Change(summary="Pruned 100% of it").text == "Pruned 100% of it"
