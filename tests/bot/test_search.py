import pytest
from django.core.management import call_command
from hypothesis import given
from hypothesis import strategies as st

from conditioning_admin.bot.filters import GroupFilter, group_page
from conditioning_admin.bot.models import ConditioningRow
from conditioning_admin.bot.rows import CHUNK, server_rows
from conditioning_admin.bot.search import matching_search
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.feedback.plans import plan_prune_matching
from conditioning_admin.pages.forms import parse_group_filter
from conditioning_admin.prompt.folding import fold, fold_for_search
from conditioning_admin.prompt.text import normalize
from tests.api.calls import Api
from tests.support import bot
from tests.support.examples import examples
from tests.support.pages import persona_url, text_of

pytestmark = pytest.mark.both_modes

# Each line is spellings that folding may or may not make equal.
PIECES = [
    *("s", "S", "ß", "ſ", "ｓ", "𝐬", "ss", "™", "t", "m", "f", "ﬁ"),
    *("i", "İ", "ı", "i\u0307", "í", "e", "ệ", "e\u0323\u0302", "\u0301", "d", "Đ", "σ", "ς", "Σ", "ᾳ", "ι"),
    *("ハ", "バ", "ﾊ", "ﾞ", "\u3099", "゛", "하", "한", "\u1112", "\u1161", "\u11ab", "ㅏ"),
    *("ก", "\u0e38", "\u0e48", "ำ", "า", "\u0995", "\u09c7", "\u09be", "\u09cb", "\u0915\u093c", "\u0958"),
    *(" ", "\u3000", "\u200b", "\x01", "\U000e0041", "'", "’", "´", "…", ".", "%", "_", "\\", "]", "^", "-"),
]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join)


def found(persona, search, wide=True):
    lineage = bot.lineage(persona)
    page = group_page(lineage, slots_of(lineage), GroupFilter(search=search, wide_search=wide))
    return [group.first.reason for group in page.groups]


@examples(8)
@given(reasons=st.lists(texts, min_size=5, max_size=25, unique_by=normalize), typed=texts)
def test_the_search_finds_what_folding_every_row_would(tomori, ada, reasons, typed):
    bot.table(ConditioningRow).all().delete()
    made = []
    for reason, food in zip(reasons, reversed(reasons), strict=True):
        made.append(bot.unsaved_row(tomori, ada, reason, "feed", action_text=food))
    bot.table(ConditioningRow).bulk_create(made)
    rows = bot.lineage(tomori).rows

    for search in (typed, *(fold(reason)[start : start + 3] for start in (0, 1) for reason in reasons[:5])):
        for wide, folding in ((True, fold_for_search), (False, fold)):
            if not folding(search):
                continue
            expected = set()
            for row in made:
                in_food = wide and folding(search) in folding(row.action_text)
                if in_food or folding(search) in folding(row.reason_text):
                    expected.add(row.reason_text)
            matching = rows.filter(matching_search(rows, search, wide=wide))
            assert set(matching.values_list("reason_text", flat=True)) == expected, (search, wide)


@pytest.mark.parametrize(
    ("search", "reason"),
    [
        ("ﾕｰｻﾞｰ", "新しいユーザー"),
        ("ユーザー", "ﾕｰｻﾞｰ"),
        ("don't", "I don’t"),
        ("scam", "a sc\u200bam"),
        ("ΚΟΣ", "ΚΟΣΜΟΣ"),
        ("istanbul", "İSTANBUL"),
        ("神", "\ufa19"),
    ],
)
def test_pages_and_scripts_find_another_spelling(tomori, ada, search, reason):
    bot.rows(tomori, ada, [reason, "other", "khác"])
    assert found(tomori, search) == [reason]
    assert found(tomori, search, wide=False) == [reason]


@pytest.mark.parametrize(
    ("search", "reason"),
    [
        ("ねたばれ", "ネタバレした"),
        ("ネタバレ", "ねたばれ"),
        ("كلب", "كـــلب"),
        ("spam", "sp**a**m"),
        ("spam", "S\u0420\u0410M"),
    ],
)
def test_pages_see_through_what_keywords_do_and_scripts_do_not(tomori, ada, search, reason):
    bot.rows(tomori, ada, [reason, "other", "khác"])
    assert found(tomori, search) == [reason]
    assert found(tomori, search, wide=False) == []


def test_a_search_of_only_invisible_characters_does_not_match_everything(tomori, ada):
    bot.rows(tomori, ada, ["sc\u200bam", "plain"])
    assert found(tomori, "\u200b") == ["sc\u200bam"]
    assert found(tomori, "\u200b", wide=False) == ["sc\u200bam"]


def test_the_page_ignores_accents_and_looks_in_the_food(tomori, ada, manager):
    bot.row(tomori, ada, "giải thích rõ")
    bot.row(tomori, ada, "was hungry", "feed", action_text="Giải Thích")
    assert "giải thích rõ" in text_of(manager.get(persona_url(tomori), {"q": "giai thich"}))
    lineage = bot.lineage(tomori)
    assert parse_group_filter({"q": "giai thich"}).count(lineage, slots_of(lineage)) == 2


def test_the_command_prunes_neither_by_accents_nor_by_food(server, tomori, ada):
    bot.rows(tomori, ada, ["giải thích", "ＧＩＡＩ"])
    bot.row(tomori, ada, "was hungry", "feed", action_text="giai")
    call_command("prune", server=server.server_disc_id, persona="Tomori", search="giai")
    assert bot.reasons() == ["giải thích", "was hungry"]


def test_a_group_found_by_one_rows_food_is_listed_and_pruned_whole(tomori, ada, bo):
    bot.row(tomori, ada, "was hungry", "feed", action_text="cake", count=2)
    bot.row(tomori, bo, "was hungry", "feed", action_text="tea", count=3)
    bot.row(tomori, bo, "was hungry", "hug")
    lineage, cake = bot.lineage(tomori), parse_group_filter({"q": "cake"})
    assert [group.times for group in group_page(lineage, slots_of(lineage), cake).groups] == [5]
    assert cake.rows(lineage, slots_of(lineage)).count() == 2
    assert len(plan_prune_matching(lineage, cake).edits) == 2


def test_a_search_of_a_server_keeps_its_lineages_apart(server, tomori, aoi, ada):
    fed_cake = bot.row(tomori, ada, "was hungry", "feed", action_text="cake")
    bot.row(aoi, ada, "was hungry", "feed", action_text="tea")
    named_cake = bot.row(aoi, ada, "baked a çake")
    bot.row(bot.persona(bot.server(), lineage=4), ada, "was hungry", "feed", action_text="cake")
    rows = server_rows(server)
    assert set(rows.filter(matching_search(rows, "cake"))) == {fed_cake, named_cake}


def test_thousands_of_groups_can_match_by_folding_and_by_food(tomori, ada):
    numbers = range(CHUNK + 1)
    bot.rows(tomori, ada, [f'"thích" {number}' for number in numbers])
    bot.rows(tomori, ada, map(str, numbers), "feed", action_text="thich")
    bot.row(tomori, ada, "khác")
    lineage = bot.lineage(tomori)
    assert parse_group_filter({"q": "thich"}).count(lineage, slots_of(lineage)) == 2 * len(numbers)


def test_the_apis_search_ignores_width_but_not_accents_or_food(server, tomori, ada):
    bot.rows(tomori, ada, ["giải thích", "ＧＩＡＩ"])
    bot.row(tomori, ada, "was hungry", "feed", action_text="giai")
    answer = Api.on(server).get(f"personas/{tomori.pk}/groups", q="giai")
    assert [group["reason"] for group in answer["groups"]] == ["ＧＩＡＩ"]
