import pytest

from conditioning_admin.bot.models import (
    BotUser,
    PersonalizationBlacklist,
    ServerCapabilities,
    TriggerBehavior,
)
from conditioning_admin.ledger.models import Change
from tests.playground.bot_commands import block_member, use_model
from tests.support import bot
from tests.support.pages import counting_queries, persona_url, text_of

HINT = "You may use `interact_with_target` to return the gesture."


@pytest.fixture
def play(client_for, tomori, ada):
    """Ada is the actor unless another is given."""
    bot.row(tomori, ada, "was kind")
    viewer = client_for("viewer")
    return lambda **typed: viewer.get(persona_url(tomori, "playground/"), {"actor": f"u{ada.pk}"} | typed)


def test_a_gesture_is_shown_from_the_embed_to_later_history_and_nothing_is_written(play):
    before = bot.all_rows()
    response = play(reason="drew *a* cat")
    for expected in (
        "@Ada just hugged Tomori: drew *a* cat Tomori will keep this in mind.",
        "With webhook permission A single-use webhook named after the member",
        "Without it, or if that fails The bot, as its reply to the command",
        "Would be saved.",
        "Moves in - [Tomori was hugged by Ada. Reason: `drew *a* cat`]",
        rf"[System: Ada just hugged Tomori: *drew \*a\* cat* {HINT}]",
        f"[System: Ada just hugged Tomori: drew *a* cat. {HINT}]",
        "*Ada just hugged Tomori: drew *a* cat.*",
        r"[System: Ada just hugged Tomori: *drew \*a\* cat*]",
        r"_Ada just hugged Tomori: *drew \*a\* cat*_",
    ):
        assert expected in text_of(response)
    assert 'fill="#FF10CB"' in response.content.decode()
    assert bot.all_rows() == before
    assert Change.objects.count() == 0
    assert BotUser.objects.count() == 1


def test_a_repeat_shows_its_new_count(play):
    text = text_of(play(reason="WAS  KIND"))
    assert "its count becomes 2" in text
    assert "Becomes - [Tomori was hugged by Ada. Reason: `WAS KIND`] (2 times)" in text


def test_every_persona_on_the_lineage_gets_a_diff(play, server, tomori):
    bot.persona(server, "Twin", lineage=tomori.persona_lineage_id)
    assert "Moves in - [Twin was hugged by Ada. Reason: `new`]" in text_of(play(reason="new"))


def test_each_row_of_the_gestures_table_is_explained(play, aoi, ada):
    assert "with no reason it never reaches the prompt" in text_of(play())
    assert "Would not be saved. A persona's gesture is saved only with" in text_of(play(actor=f"p{aoi.pk}"))
    assert "hugged by Aoi. Reason: `new`" in text_of(play(actor=f"p{aoi.pk}", reason="new"))
    to_member = text_of(play(actor=f"p{aoi.pk}", target=f"u{ada.pk}", reason="new"))
    assert "only the embed" in to_member
    assert "No persona reacts." in to_member


def test_a_muted_members_gesture_is_ignored(play, tomori, ada):
    block_member(tomori, ada)
    response = play(reason="new")
    assert "muted or blocked" in text_of(response)
    assert "No persona reacts." in text_of(response)
    assert 'fill="#7F0865"' in response.content.decode()


@pytest.mark.parametrize(
    ("typed", "why"),
    [
        ({"action": "feed"}, "Food: The action feed needs a food."),
        ({"reason": "x" * 251}, "Reason: This is 251 characters long, and the limit is 250."),
        ({"reason": "a\x00b"}, "Reason: Null characters are not allowed."),
        ({"channel": "dm"}, "Where: Gestures need a server."),
        ({"action": "wave"}, "Gesture: Select a valid choice."),
        ({"actor": "u9999999999"}, "From: Choose yourself"),
    ],
)
def test_a_refused_gesture_says_why(play, typed, why):
    assert f"Would be refused. {why}" in text_of(play(**typed))


def test_the_checklist_says_why_there_is_no_hint(play, server):
    bot.create(ServerCapabilities, pk=server.pk, tool_use_enabled=False)
    bot.create(TriggerBehavior, pk=server.pk, deliberate_tool_mode=True)
    use_model(server, codename="tiny", has_tools=False)
    text = text_of(play(channel="roleplay"))
    assert HINT not in text
    assert (
        "✓ Playful Interactions is on. ✕ The master switch, All tools, is off."
        " ✕ Its model, tiny, has no tools. ✕ Deliberate Tool Mode is on."
        " ✕ A role-play channel does not allow it in that mode."
    ) in text


def test_the_acting_and_the_receiving_persona_each_need_their_own_tool(play, tomori, aoi):
    use_model(aoi, "novelai", "kayra")
    refused = text_of(play(actor=f"p{aoi.pk}"))
    assert "Would be refused. From: This persona does not have the tool" in refused
    assert "Can Aoi make gestures? The tool is not available" in refused
    assert "[System: Tomori just hugged Aoi.]" in text_of(play(actor=f"p{tomori.pk}", target=f"p{aoi.pk}"))


def test_it_is_no_way_to_look_people_up(play, ada):
    stranger, elsewhere = bot.user("Secret"), bot.persona(bot.server(), "Hidden")
    bot.row(elsewhere, stranger)
    mention = f"<@{stranger.user_disc_id}>"
    for typed in (
        {"actor": f"u{stranger.pk}"},
        {"target": f"u{stranger.pk}"},
        {"target": f"p{elsewhere.pk}"},
        {"action": "feed", "food": mention},
        {"reason": f"<@{ada.user_disc_id}> met {mention}"},
    ):
        text = text_of(play(**typed))
        assert "Secret" not in text
        assert "Hidden" not in text
    assert f"Reason: `Ada met {mention}`" in text


def test_a_member_who_opted_out_is_not_named(play, server, ada):
    bot.create(PersonalizationBlacklist, server=server, user_disc_id=ada.user_disc_id)
    assert "Ada" not in text_of(play(reason="new"))


def test_typed_markup_stays_text(play):
    assert (
        "<script"
        not in play(reason='"><script>', action="feed", food="<script>").content.decode().split("<main")[1]
    )


def test_its_queries_do_not_grow_with_the_members(play, tomori, settings):
    # With a token, names are also read from the cache of Discord's answers. A page never calls Discord.
    settings.DISCORD_BOT_TOKEN = "unused"

    def count():
        with counting_queries() as statements:
            play(reason="new")
        return len(statements)

    count()
    few = count()
    for number in range(30):
        bot.row(tomori, bot.user(f"Member {number}"))
    assert count() <= few + 1
