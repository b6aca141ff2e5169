import pytest

from conditioning_admin.bot.models import Persona
from conditioning_admin.ledger.models import Change, Kind, SavedMove
from tests.history.looking import prune, work
from tests.ledger import curating
from tests.support import bot
from tests.support.guarding import add_rule, gives
from tests.support.pages import persona_url, server_url, text_of

pytestmark = [pytest.mark.both_modes, pytest.mark.usefixtures("aoi", "opened")]


@pytest.fixture
def page(manager, server):
    return lambda path="history/", **query: manager.get(server_url(server, path), query)


@pytest.fixture
def curate(manager, ada):
    """A switch and a prune for one persona, the newest first."""

    def curate(persona, enabled="off"):
        gives(persona, ada, "spam")
        pruned = prune(persona, "spam")
        manager.post(persona_url(persona, "switches/"), {"kind": "punish", "enabled": enabled})
        return [Change.objects.filter(kind=Kind.SWITCH).latest("pk"), pruned]

    return curate


def changes_on(page):
    return [entry.change for entry in page.context["entries"] if entry.change]


def reasons_on(page):
    return {line.row.reason for entry in page.context["entries"] for line in entry.lines}


def rename(persona, name):
    bot.table(Persona).filter(pk=persona.pk).update(persona_nickname=name)
    work()


@pytest.mark.parametrize("path", ["history/", "activity/"])
def test_a_persona_is_followed_through_a_rename(page, curate, tomori, aoi, path):
    before = curate(tomori)
    curate(aoi)
    rename(tomori, "Tomo")
    after = curate(tomori, "on")
    assert changes_on(page(path, persona=tomori.pk)) == after + before
    assert changes_on(page(path, persona="Tomo")) == after + before


def test_a_personas_own_history_has_its_rename_and_no_other_personas_feedback(manager, tomori, aoi, ada):
    gives(tomori, ada, "for Tomori")
    gives(aoi, ada, "for Aoi")
    work()
    rename(tomori, "Tomo")
    page = manager.get(persona_url(tomori, "history/"))
    assert reasons_on(page) == {"for Tomori"}
    assert "Tomori was renamed to Tomo" in text_of(page)


def test_personas_that_swapped_names_keep_their_own_changes(page, curate, tomori, aoi):
    tomoris, aois = curate(tomori), curate(aoi)
    for persona, name in ((tomori, "Nobody"), (aoi, "Tomori"), (tomori, "Aoi")):
        rename(persona, name)
    assert changes_on(page(persona=tomori.pk)) == tomoris
    assert changes_on(page(persona=aoi.pk)) == aois


def test_a_change_that_has_nothing_saved_is_found_by_its_personas_name(page, curate, tomori, aoi):
    tomoris = curate(tomori)
    curate(aoi)
    SavedMove.objects.all().delete()
    assert changes_on(page(persona=tomori.pk)) == tomoris


def test_a_deleted_personas_changes_are_found_by_its_name(page, curate, tomori, aoi):
    curate(tomori)
    aois = curate(aoi)
    bot.delete(aoi)
    assert changes_on(page(persona="Aoi")) == aois


def test_a_members_history_has_only_their_feedback_and_the_changes_to_it(page, tomori, ada, bo):
    for member, name in ((ada, "Ada"), (bo, "Bo")):
        gives(tomori, member, f"{name} stays")
        gives(tomori, member, f"{name} goes")
    work()
    adas = prune(tomori, "Ada goes")
    prune(tomori, "Bo goes")
    found = page(member=f"u{ada.pk}")
    assert reasons_on(found) == {"Ada stays", "Ada goes"}
    assert changes_on(found) == [adas]


def test_the_member_filter_is_no_way_to_look_up_a_stranger(page, tomori, ada):
    gives(tomori, ada, "was kind")
    stranger, elsewhere = bot.user("Mallory"), bot.persona(bot.server(), "Nerine")
    gives(elsewhere, stranger, "a secret")
    prune(elsewhere, "a secret")
    for actor in (f"u{stranger.pk}", f"p{elsewhere.pk}", "u999999"):
        found = page(member=actor)
        assert "Nothing matches." in text_of(found)
        for private in ("Mallory", stranger.user_disc_id, "Nerine", "a secret"):
            assert private not in found.text


def test_a_managers_history_has_only_what_they_did(page, curate, tomori):
    switched, pruned = curate(tomori)
    for person, change in (("manager", switched), ("Command line", pruned)):
        assert [entry.change for entry in page(person=person).context["entries"]] == [change]


def test_a_rules_history_has_its_making_its_holds_and_the_decisions_on_them(page, server, tomori, ada):
    rules = {word: add_rule(server, "words", words=(word,)) for word in ("scam", "spam")}
    for word in rules:
        gives(tomori, ada, f"a {word}")
        work()
    curating.approve(tomori, reason="a scam")
    curating.discard(tomori, reason="a spam")
    prune(tomori, "a scam")

    for word, other, decision in (("scam", "spam", Kind.APPROVE), ("spam", "scam", Kind.DISCARD)):
        found = page(rule=rules[word].pk)
        assert [entry.change.kind for entry in found.context["entries"]] == [decision, Kind.HOLD, Kind.RULE]
        assert f"a {word}" in text_of(found)
        assert f"a {other}" not in text_of(found)
