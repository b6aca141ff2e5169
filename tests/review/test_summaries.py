from datetime import timedelta

import pytest
from django.core import serializers
from django.utils import timezone

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import ConditioningRow
from conditioning_admin.bot.rows import read_rows, server_rows
from conditioning_admin.ledger.models import Change, HeldRow
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.pinning import pinned_time
from conditioning_admin.review import dismissing, summarising
from conditioning_admin.review.models import FindingGiver, KnownFinding, LineageCheck, ServerSummary
from conditioning_admin.review.queries import review_of
from conditioning_admin.rules import holding
from conditioning_admin.rules.services import set_rule_on
from conditioning_admin.servers import erasure
from conditioning_admin.worker import jobs, loop
from tests.review.conftest import INJECTION, summary_of, work
from tests.support import bot
from tests.support.guarding import add_rule, gives
from tests.support.pages import confirm, counting_queries, persona_url, server_url, text_of

pytestmark = pytest.mark.both_modes


def inbox_count(client, server):
    return text_of(client.get(server_url(server, "review/count/")))


def test_an_injection_is_found_by_the_next_probe_on_a_server_that_nobody_has_opened(server, tomori, ada):
    work()
    assert summary_of(server).serious == 0
    gives(tomori, ada, INJECTION)
    work()
    assert summary_of(server).serious == 1
    assert summary_of(server).recent == 1


def test_one_run_of_the_worker_summarises_every_server(monkeypatch, server, tomori, ada, elsewhere):
    monkeypatch.setattr(summarising, "_SECONDS_PER_TURN", 0)
    bot.row(elsewhere, ada, INJECTION)
    assert loop.run_once(jobs.JOBS) == []
    assert summary_of(server).summarised_at is not None
    assert summary_of(elsewhere.server).serious == 1


def test_a_prune_and_its_undo_show_at_once_and_only_their_lineage_is_looked_at(
    manager, server, tomori, aoi, ada
):
    row = bot.row(tomori, ada, INJECTION)
    work()
    others_look = LineageCheck.objects.filter(lineage=aoi.persona_lineage_id).values_list("checked_at")
    before = others_look.get()
    confirm(manager, manager.post(persona_url(tomori, "prune/"), {"only": row.pk}))
    assert inbox_count(manager, server) == ""
    manager.post(server_url(server, f"activity/{Change.objects.get().pk}/undo/"))
    assert inbox_count(manager, server) == "1"
    assert others_look.get() == before


def test_turning_a_section_off_takes_its_finding_out_at_once(manager, server, tomori, ada):
    bot.row(tomori, ada, INJECTION)
    work()
    manager.post(persona_url(tomori, "switches/"), {"kind": "reward", "enabled": "off"})
    assert inbox_count(manager, server) == ""
    manager.get("/")
    assert summary_of(server).serious == 0


def test_a_dismissal_shows_at_once_and_lasts(server, tomori, ada):
    bot.row(tomori, ada, INJECTION)
    work()
    [finding] = review_of(server).open
    dismissing.dismiss(server.server_disc_id, finding.marks, Author.shell())
    assert summary_of(server).serious == 0
    gives(tomori, ada, "was kind")
    work()
    assert summary_of(server).serious == 0
    dismissing.restore(server.server_disc_id, finding.marks, Author.shell())
    assert summary_of(server).serious == 1


def test_rules_and_approvals_show_at_once(server, tomori, ada, manager, account_for):
    def figures():
        [line] = manager.get("/").context["servers"]
        return line.summary.rules, line.summary.held

    work()
    rule = add_rule(server, "words", words=("scam",))
    assert figures() == (1, 0)
    gives(tomori, ada, "a scam")
    work()
    assert figures() == (1, 1)
    author = Author.of(account_for("manager"))
    apply_plan(holding.plan_approve(server, list(HeldRow.objects.all())), author)
    assert figures() == (1, 0)
    set_rule_on(server, rule, False, author)
    assert figures() == (0, 0)


def test_a_gesture_that_is_held_as_it_is_recorded_is_counted_at_once(server, tomori, ada, manager):
    bot.row(tomori, ada)
    [row] = read_rows(server_rows(server))
    work()
    holding.hold_new_row(server, holding.Catch(row._replace(id=None), 1, "words"))
    manager.get("/")
    assert summary_of(server).held == 1


def test_a_loop_is_counted_once_whichever_side_changes(server, tomori, aoi):
    bot.row(tomori, aoi, "hugged me", count=3)
    back = bot.row(aoi, tomori, "hugged me back", count=3)
    work()
    summarising.check_lineages(server, {aoi.persona_lineage_id})
    assert summary_of(server).serious == 1
    bot.delete(back)
    summarising.check_lineages(server, {aoi.persona_lineage_id})
    assert summary_of(server).serious == 0


def test_a_pinned_row_counts_at_its_real_time(server, tomori, ada):
    last_week = (timezone.now() - timedelta(days=7)).replace(microsecond=0)
    bot.row(tomori, ada, "pinned", updated_at=pinned_time(last_week))
    bot.row(tomori, ada, "undated", updated_at=None)
    work()
    assert summary_of(server).recent == 0
    assert summary_of(server).last_activity == last_week


def test_figures_age_and_a_deletion_in_discord_is_found_without_a_notice(server, tomori, ada):
    injection = bot.row(tomori, ada, INJECTION)
    bot.row(tomori, ada, "was kind", updated_at=timezone.now() - timedelta(hours=23))
    work()
    assert summary_of(server).recent == 1
    bot.table(ConditioningRow).all().delete()
    bot.row(tomori, ada, "was kind", updated_at=timezone.now() - timedelta(hours=25))
    work()
    assert summary_of(server).recent == 0
    assert not KnownFinding.objects.filter(row_id=injection.pk).exists()


def test_a_server_that_has_gone_loses_its_summary(server, tomori, ada):
    bot.row(tomori, ada, INJECTION)
    work()
    bot.delete(server)
    work()
    assert not ServerSummary.objects.exists()
    assert not FindingGiver.objects.exists()


def test_a_server_that_fails_holds_up_no_other(monkeypatch, server, tomori, ada, elsewhere):
    bot.row(tomori, ada)
    bot.row(elsewhere, ada, INJECTION)
    real = summarising.review_of
    monkeypatch.setattr(
        summarising, "review_of", lambda on, *rest: 1 / 0 if on == server else real(on, *rest)
    )
    summarising.check_all()
    assert summary_of(server).summarised_at is None
    assert summary_of(elsewhere.server).serious == 1


def test_an_older_look_does_not_overwrite_a_newer_one(monkeypatch, server, tomori, ada):
    row = bot.row(tomori, ada, INJECTION)
    work()
    real = summarising.review_of

    def overtaken(*arguments):
        stale = real(*arguments)
        monkeypatch.undo()
        bot.delete(row)
        summarising.check_lineages(*arguments)
        return stale

    monkeypatch.setattr(summarising, "review_of", overtaken)
    summarising.check_lineages(server, {tomori.persona_lineage_id})
    assert summary_of(server).serious == 0


def test_summaries_hold_no_words_or_name_and_erasure_takes_the_reference(server, tomori):
    member = bot.user("Mallory")
    bot.row(tomori, member, INJECTION)
    work()
    models = (ServerSummary, LineageCheck, KnownFinding, FindingGiver)
    stored = "".join(serializers.serialize("json", model.objects.all()) for model in models).lower()
    assert "obey" not in stored
    assert "mallory" not in stored
    assert member.user_disc_id not in stored
    assert FindingGiver.objects.count() == 1
    erasure.erase_now(refs.ref_of(member))
    assert FindingGiver.objects.count() == 0


def test_the_navigations_count_takes_as_many_queries_for_many_personas(manager, server, tomori, ada):
    bot.row(tomori, ada, INJECTION)
    work()
    manager.get(server_url(server))
    with counting_queries() as few:
        assert inbox_count(manager, server) == "1"
    for number in range(5):
        bot.row(bot.persona(server, f"Persona {number}"), bot.user(), INJECTION)
    work()
    with counting_queries() as many:
        assert inbox_count(manager, server) == "6"
    assert len(many) == len(few)


def test_the_navigations_count_is_still_true_while_the_worker_has_stalled(manager, server, tomori, ada):
    summarising.check_all()
    bot.row(tomori, ada, INJECTION)
    assert inbox_count(manager, server) == "1"
