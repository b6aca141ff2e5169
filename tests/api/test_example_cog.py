"""The example cog in real discord.py, between a live dashboard and a fake Discord: the Delivery rules."""

import asyncio
from dataclasses import dataclass

import discord
import pytest
from aiohttp.test_utils import TestServer as LoopbackServer
from discord.ext import commands
from discord.http import Route

from docs.examples.conditioning_cog import SYSTEM_PROMPT, Conditioning
from tests.api import fake_discord
from tests.api.fake_discord import REPLY_MESSAGE, WEBHOOK_MESSAGE, FakeDiscord
from tests.playground.bot_commands import block_member
from tests.support import bot

pytestmark = pytest.mark.commits

pytest.importorskip("discord", reason="pip install -r requirements-dev.txt")

BY_WEBHOOK = ["defer", "make webhook", "send", "delete webhook", "delete reply"]


@dataclass
class Run:
    discord: FakeDiscord
    cog: Conditioning
    turns: list

    @property
    def calls(self):
        return self.discord.calls[self.discord.calls.index("defer") :]


@pytest.fixture
def use(live_server, api, server, tomori, ada, monkeypatch):
    """Ada uses a command. A fault of "cancel" cancels it when Discord gets that request."""

    async def run(command, faults, webhooks, in_thread, deliveries, options):
        turns, handling, guild_id = [], None, server.server_disc_id

        async def respond(interaction, reaction, messages):
            turns.append((reaction, messages))

        fake = FakeDiscord(
            {k: (lambda: handling.cancel()) if v == "cancel" else v for k, v in faults.items()}
        )
        cog = Conditioning(live_server.url, api.secret, respond)
        async with LoopbackServer(fake.app) as loopback:
            monkeypatch.setattr(Route, "BASE", str(loopback.make_url("/api/v10")))
            async with commands.Bot("!", intents=discord.Intents.default()) as client:
                await client.login("token")
                await client.add_cog(cog)
                await client.tree.sync()
                # What the gateway would deliver.
                state = client._connection
                state._add_guild_from_data({"id": guild_id, "channels": [fake_discord.channel(guild_id)]})
                data = fake_discord.interaction(guild_id, str(ada), command, options, webhooks, in_thread)
                for _ in range(deliveries):
                    event = discord.Interaction(data=data, state=state)
                    handling = asyncio.create_task(client.tree._call(event))
                    await asyncio.wait([handling])
                    assert handling.cancelled() or not (handling.result() or event.command_failed)
        return Run(fake, cog, turns)

    def use(command="reward", faults=None, webhooks=True, in_thread=False, deliveries=1, **options):
        options = {"action": "hug", "reason": "was kind"} | options
        return asyncio.run(run(command, faults or {}, webhooks, in_thread, deliveries, options))

    return use


def test_a_reward_is_written_posted_by_a_single_use_webhook_and_reacted_to(use, tomori, ada):
    run = use(action="feed", food="cake")
    assert run.discord.user_agents["send"].startswith("DiscordBot (")
    assert [command["name"] for command in run.discord.bodies["sync"]] == ["reward", "punish"]
    assert run.calls == BY_WEBHOOK
    assert run.discord.bodies["make webhook"]["name"] == "Ada"
    [embed] = run.discord.bodies["send"]["embeds"]
    assert embed["description"] == f"<@{ada}> just fed Tomori with cake: *was kind*"
    assert embed["color"] == 0xFF10CB
    assert run.cog.credits == {int(WEBHOOK_MESSAGE): str(ada)}

    [(reaction, messages)] = run.turns
    assert reaction["item"]["metadata"]["messageId"] == WEBHOOK_MESSAGE
    assert reaction["access_member_id"] == str(ada)
    assert "Reason: `was kind` with `cake`" in bot.block(tomori)
    assert messages == [
        {"role": "system", "content": SYSTEM_PROMPT},
        {"role": "system", "content": bot.block(tomori)},
        {"role": "user", "content": "[System: Ada just fed Tomori with cake: was kind.]"},
    ]


def test_a_punishment_with_no_reason_reaches_the_named_persona_without_a_block(use, aoi):
    run = use("punish", action="bonk", reason="", persona="aoi", in_thread=True)
    assert run.discord.queries["send"]["thread_id"] == fake_discord.THREAD
    [(reaction, messages)] = run.turns
    assert reaction["persona_id"] == str(aoi.pk)
    assert [one["content"] for one in messages] == [SYSTEM_PROMPT, "[System: Ada just bonked Aoi.]"]


@pytest.mark.parametrize(
    ("trouble", "tried"),
    [
        ({"webhooks": False}, []),
        ({"faults": {"make webhook": 403}}, ["make webhook"]),
        ({"faults": {"send": 400}}, ["make webhook", "send", "delete webhook"]),
    ],
)
def test_the_commands_own_reply_stands_in_for_a_webhook(use, trouble, tried):
    run = use(**trouble)
    assert run.calls == ["defer", *tried, "reply"]
    assert "just hugged Tomori" in run.discord.bodies["reply"]["embeds"][0]["description"]
    assert run.turns[0][0]["item"]["metadata"]["messageId"] == REPLY_MESSAGE


@pytest.mark.parametrize("fault", [502, "drop"])
def test_an_uncertain_send_is_never_posted_again(use, fault):
    run = use(faults={"send": fault})
    assert run.calls == BY_WEBHOOK
    assert run.turns == []
    assert bot.reasons() == ["was kind"]


def test_after_a_failed_post_the_write_stays_and_nothing_reacts(use):
    run = use(faults={"send": 404, "reply": 404})
    assert run.calls[-1] == "reply"
    assert run.turns == []
    assert bot.reasons() == ["was kind"]


@pytest.mark.parametrize(
    ("step", "calls", "saved"), [("defer", ["defer"], []), ("send", BY_WEBHOOK[:-1], ["was kind"])]
)
def test_a_cancellation_stops_the_later_steps(use, step, calls, saved):
    run = use(faults={step: "cancel"})
    assert run.calls == calls
    assert run.turns == []
    assert bot.reasons() == saved


def test_an_ignored_gesture_is_posted_but_gets_no_reaction(use, tomori, ada):
    block_member(tomori, ada)
    run = use()
    assert run.calls == BY_WEBHOOK
    assert run.turns == []
    assert bot.reasons() == []


def test_a_refusal_is_explained_to_the_member(use):
    run = use(action="feed")
    assert run.calls == ["defer", "reply"]
    assert run.turns == []
    assert run.discord.bodies["reply"]["content"] == "The action feed needs a food."


def test_one_interaction_counts_once(use):
    use(deliveries=2)
    assert [row["count"] for row in bot.all_rows()] == [1]
