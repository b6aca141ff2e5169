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


def test_only_programs_are_told_of_rows():
    pruned = log_lines.stored(log_lines.line("pruned", groups=5, rows=7))
    undone = log_lines.line("undid_in_part", id=3, rows=2, inner=pruned)
    assert undone == "Undid 2 rows of change 3: Pruned 5 groups (7 rows)"
    assert Change(line=log_lines.stored(undone)).text == "Undid part of change 3: Pruned 5 groups"
