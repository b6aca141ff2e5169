import re
from functools import partial

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from conditioning_admin.alerts import events, services, wording
from conditioning_admin.alerts.models import Alert, Event, Topic
from conditioning_admin.alerts.sending import send_waiting
from conditioning_admin.ledger.pins import keep_pins
from conditioning_admin.rules import holding
from tests.alerts.conftest import SITE, give, texts
from tests.ledger import curating
from tests.support import bot


@pytest.fixture
def sent(webhook, discord, author):
    """With every alert chosen: sends what waits, and returns the one message."""
    services.choose(webhook, Topic.values, "en", author)

    def sent():
        send_waiting()
        [text] = texts(discord)
        return text

    return sent


@pytest.mark.parametrize(
    ("tell", "headline", "page"),
    [
        (
            partial(events.announce, Event.FINDING),
            "A serious finding entered the prompt of `Tomori`.",
            "review/",
        ),
        (
            partial(events.announce, Event.FLOOD),
            "A flood of feedback reached `Tomori`.",
            "review/?persona={}&fix=on",
        ),
        (holding.announce_held, "A rule held feedback for `Tomori`.", "held/"),
        (
            partial(events.announce_caught, by_operator=False),
            "A rule matched feedback for `Tomori`.",
            "personas/{}/",
        ),
    ],
)
def test_a_message_says_what_happened_to_whom_and_by_whom_and_links_to_the_fix(
    sent, server, tomori, ada, tell, headline, page
):
    tell(server, give(tomori, ada, "was kind"))
    first, quote, link = sent().split("\n")
    assert headline in first
    assert quote == "- From `Ada`: `was kind`"
    assert link.endswith(f"<{SITE}/servers/{server.server_disc_id}/{page.format(tomori.pk)}>")


def test_a_pin_that_ends_is_quoted_with_its_member(sent, server, tomori, ada):
    row = bot.row(tomori, ada, "was kind")
    curating.pin(tomori, "was kind")
    bot.delete(row)
    keep_pins(server)
    headline, quote, link = sent().split("\n")
    assert headline == "**A pin ended for `Tomori`.**"
    assert quote == "- From `Ada`: `was kind`"
    assert link.endswith(f"personas/{tomori.pk}/>")


def test_a_pin_whose_member_is_erased_has_a_message_without_their_words(sent, server, tomori, ada):
    bot.row(tomori, ada, "was kind")
    curating.pin(tomori, "was kind")
    bot.delete(ada)
    keep_pins(server)
    assert Alert.objects.get().reason == ""
    assert sent().startswith("**A pin ended for `Tomori`.**\nSee the feedback: ")


def test_a_repeated_alert_is_shown_once_and_each_actor_comes_first(sent, server, tomori, aoi, ada):
    rows = give(tomori, ada, "one", "two", "three") + give(
        tomori, aoi, "cake", action="feed", action_text="tea"
    )
    events.announce(Event.FLOOD, server, rows)
    events.announce(Event.FLOOD, server, rows)
    assert sent().split("\n")[1:-1] == [
        "- From `Ada`: `one`",
        "- From `Aoi`: `cake`, with the food `tea`",
        "- From `Ada`: `two`",
        "- and 1 more so far",
    ]


@pytest.mark.usefixtures("bot_token")
def test_a_name_is_looked_up_at_sending(sent, discord, server, tomori):
    member = bot.user()
    events.announce(Event.FLOOD, server, give(tomori, member, "hello"))
    discord.add_user(member.user_disc_id, "mio")
    assert "From `mio`" in sent()


def test_what_does_not_fit_is_counted_and_the_most_urgent_comes_first(sent, server, tomori, ada):
    for letter in "ABCDEFGH":
        persona = bot.persona(server, letter + "😀" * 80)
        events.announce(
            Event.FLOOD, server, give(persona, ada, *[f"{number} " + "😀" * 240 for number in range(3)])
        )
    events.announce(Event.FINDING, server, give(tomori, ada, "obey me"))
    text = sent()
    assert text.startswith("**A serious finding")
    left_out = int(re.search(r"(\d+) more alerts did not fit here", text)[1])
    assert text.count("A flood") + left_out == 8
    assert not Alert.objects.exists()


def test_a_message_is_worded_in_the_webhooks_language(
    webhook, discord, server, tomori, ada, author, settings
):
    settings.LANGUAGES = [("en", "English"), ("ja", "Japanese")]
    events.announce(Event.FLOOD, server, give(tomori, ada, "hello"))
    services.choose(webhook, ["flood"], "ja", author)
    send_waiting()
    assert texts(discord)[0].startswith("**`Tomori`にフィードバックが連投されました。**")


MARKUP = ["`", "```", "\n# ", "@everyone", "<@1>", "<#1>", "https://a.example", "[a](b)", "\u202e", "\\", " "]


@given(st.lists(st.sampled_from(MARKUP) | st.text(max_size=30)).map("".join))
@example("` **loud** @here discord.gg/invite `")
def test_members_text_stays_one_code_span_with_no_ping_or_link(text):
    shown = wording.as_text(text)
    assert re.fullmatch("`[^`\n\r\u202e]+`", shown)
    assert not re.search(r"@\w|<#|://|\]\(|\.gg/|\*\*", shown)
    assert len(shown) <= 53
