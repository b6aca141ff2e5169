from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from conditioning_admin.bot.filters import GroupFilter, StatusRange, group_page
from conditioning_admin.bot.models import ConditioningRow
from conditioning_admin.bot.rows import latest_member_ids, read_rows, real_updated_at
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.errors import Invalid
from conditioning_admin.pages.forms import filter_parameters, parse_group_filter
from conditioning_admin.prompt.bot_rules import Rules
from conditioning_admin.prompt.pinning import group_time, is_pinned_group, pinned_time, real_time
from conditioning_admin.prompt.rows import group_rows
from conditioning_admin.prompt.slots import Status
from tests.api.calls import Api
from tests.support import bot, histories
from tests.support.examples import examples

pytestmark = pytest.mark.both_modes


def rewrite(rows):
    """Replaces the rows, since the bot's trigger would overwrite the time of one that is updated."""
    bot.table(ConditioningRow).all().delete()
    bot.table(ConditioningRow).bulk_create(rows)


def listed(persona, size=25, **conditions):
    lineage = bot.lineage(persona)
    slots, groups = slots_of(lineage), []
    for number in range(1, 100):
        page = group_page(lineage, slots, GroupFilter(**conditions), number, size)
        groups += page.groups
        if not page.has_next:
            break
    return groups


def reasons(groups):
    return [group.first.reason for group in groups]


def days_ago(days):
    return timezone.now() - timedelta(days=days)


@examples(6)
@given(
    history=histories.history,
    texts=st.lists(st.sampled_from([None, None, "", "\u3000\ufeff", " padded", "\x85", "text"]), max_size=20),
)
def test_the_status_filter_agrees_with_each_groups_status(cast, settings, history, texts):
    settings.RULES = Rules(slots=2)
    cast.load(history)
    rows = list(bot.table(ConditioningRow).order_by("pk"))
    for row, text in zip(rows, texts, strict=False):
        if text is not None:
            row.reason_text = text
    rewrite(rows)
    lineage = bot.lineage(cast.target)
    without_rewards = replace(lineage.persona, reward_on=False)
    for reader in (lineage.persona, without_rewards, replace(without_rewards, punish_on=False), None):
        check_status_filter(replace(lineage, persona=reader))


def check_status_filter(lineage):
    slots, groups = slots_of(lineage), group_rows(read_rows(lineage.rows))

    for status in Status:
        expected = {group.key for group in groups if slots.status(group) == status}
        assert set(GroupFilter(status=status).keys(lineage, slots)) == expected, status
    outside = {group.key for group in groups if slots.status(group) != Status.IN_PROMPT}
    assert set(GroupFilter(status=StatusRange.NOT_IN_PROMPT).keys(lineage, slots)) == outside


@examples(8)
@given(history=histories.history, every=st.integers(2, 12), size=st.sampled_from([5, 40, 200]))
def test_pins_change_neither_a_lists_order_nor_its_times(cast, history, every, size):
    cast.load(history)
    before = listed(cast.target, size=200)
    pinned = before[::every]
    rows = list(bot.table(ConditioningRow).all())
    for row in rows:
        if row.pk in {group.rows[-1].id for group in pinned}:
            row.updated_at = pinned_time(row.updated_at)
    rewrite(rows)

    after = listed(cast.target, size)
    assert [group.key for group in after] == [group.key for group in before]
    assert list(map(group_time, after)) == list(map(group_time, before))
    assert [group.key for group in listed(cast.target, pinned=True)] == [group.key for group in pinned]
    assert len(listed(cast.target, pinned=False)) == len(before) - len(pinned)


@pytest.mark.parametrize(
    "time", [datetime(2024, 2, 29, 23, 59, 59, 999999, UTC), datetime(2026, 7, 1, tzinfo=UTC), None]
)
def test_the_database_reads_a_pin_as_python_does(tomori, ada, time):
    bot.row(tomori, ada, "pinned", updated_at=pinned_time(time))
    bot.row(tomori, ada, "not pinned", updated_at=time)
    for stored, real in bot.lineage(tomori).rows.values_list("updated_at", real_updated_at()):
        assert real == real_time(stored)
        assert real == time


def test_age_filters_go_by_the_real_time(tomori, ada):
    bot.row(tomori, ada, "old", updated_at=pinned_time(days_ago(40)))
    bot.row(tomori, ada, "new", updated_at=days_ago(0))
    assert reasons(listed(tomori, age="day")) == ["new"]
    assert reasons(listed(tomori, age="over_month")) == ["old"]


def test_a_pinned_group_leads_the_prompt_and_tells_when_it_was_last_repeated(tomori, ada, bo):
    repeated_at = days_ago(3)
    bot.row(tomori, ada, "lesson", updated_at=pinned_time(days_ago(40)))
    bot.row(tomori, bo, "lesson", updated_at=repeated_at)
    bot.row(tomori, bo, "newer", updated_at=days_ago(1))
    groups = slots_of(bot.lineage(tomori)).groups
    assert reasons(groups) == ["lesson", "newer"]
    assert is_pinned_group(groups[0])
    assert group_time(groups[0]) == repeated_at


def test_a_servers_latest_members_go_by_the_real_time(server, tomori, ada, bo):
    latest = days_ago(1)
    bot.row(tomori, ada, "old", updated_at=pinned_time(days_ago(40)))
    bot.row(tomori, bo, "new", updated_at=latest)
    assert latest_member_ids(server, 2) == [bo.pk, ada.pk]


@pytest.mark.parametrize("values", [{"pinned": "true"}, {"pinned": "false"}, {"status": "not_in_prompt"}])
def test_a_filter_survives_its_url(values):
    assert parse_group_filter(values).narrows
    assert filter_parameters(parse_group_filter(values)) == values


def test_an_empty_filter_from_a_page_narrows_nothing():
    assert not parse_group_filter({}).narrows


def test_an_unknown_value_for_pinned_is_refused():
    with pytest.raises(Invalid, match="pinned"):
        parse_group_filter({"pinned": "maybe"})


def test_the_api_gives_a_pinned_groups_real_time(server, tomori, ada):
    bot.row(tomori, ada, "lesson", updated_at=pinned_time(datetime(2025, 3, 1, tzinfo=UTC)))
    bot.row(tomori, ada, "other")
    api = Api.on(server)
    [pinned] = api.get(f"personas/{tomori.pk}/groups", pinned="true")["groups"]
    [other] = api.get(f"personas/{tomori.pk}/groups", pinned="false")["groups"]
    assert pinned["updated_at"] == "2025-03-01T00:00:00Z"
    assert pinned["pinned"] is True
    assert pinned["slot"] == 1
    assert other["pinned"] is False
