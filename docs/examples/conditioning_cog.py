"""/reward and /punish for a discord.py bot, with Conditioning Admin as its memory.

    await bot.add_cog(Conditioning("http://127.0.0.1:8000", key, respond))
    await bot.tree.sync()

`respond(interaction, reaction, messages)` is yours: admit the turn as you would a message from
`reaction["access_member_id"]`, send `messages` to your model, and post its answer.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Literal

import aiohttp
import discord
from discord import app_commands
from discord.ext import commands
from discord.http import Route

Json = dict[str, Any]
Respond = Callable[[discord.Interaction, Json, list[Json]], Awaitable[None]]

SYSTEM_PROMPT = "You are a playful member of this Discord server."
ATTEMPTS = 3
CREDITS_KEPT = 10_000
# Discord may block a request that lacks a User-Agent of this form.
USER_AGENT = f"DiscordBot (https://github.com/Rapptz/discord.py, {discord.__version__})"


class Refused(Exception):
    """The message is fit to show to the member."""


class NotPosted(Exception):
    """The post is known not to have been made, so another is safe."""


class MaybePosted(Exception):
    """Nobody knows whether the post was made, so another could be a duplicate."""


def chat_messages(block: Json | None, history: list[Json], reaction_item: Json) -> list[Json]:
    """The block follows the persona and precedes the history. The reaction's item comes last."""

    def message(item: Json) -> Json:
        return {"role": item["role"], "content": item["parts"][0]["text"]}

    conditioning = [message(block)] if block else []
    return [{"role": "system", "content": SYSTEM_PROMPT}, *conditioning, *history, message(reaction_item)]


class Conditioning(commands.Cog):
    def __init__(self, dashboard_url: str, key: str, respond: Respond) -> None:
        self.api_url = f"{dashboard_url.rstrip('/')}/api/v1/"
        self.key = key
        self.respond = respond
        self.credits: dict[int, str] = {}
        """By message id, the member to take as a post's author in history, replies and block checks."""

    async def cog_load(self) -> None:
        self.session = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=15), headers={"User-Agent": USER_AGENT}
        )

    async def cog_unload(self) -> None:
        await self.session.close()

    @app_commands.command(description="Reward a persona")
    @app_commands.guild_only()
    async def reward(
        self,
        interaction: discord.Interaction,
        action: Literal["headpat", "hug", "kiss", "tickle", "feed"],
        reason: str = "",
        food: str = "",
        persona: str = "",
    ) -> None:
        await self.gesture(interaction, persona, {"action": action, "reason": reason, "food": food})

    @app_commands.command(description="Punish a persona")
    @app_commands.guild_only()
    async def punish(
        self,
        interaction: discord.Interaction,
        action: Literal["spank", "pinch", "bite", "squeeze", "bonk"],
        reason: str = "",
        persona: str = "",
    ) -> None:
        await self.gesture(interaction, persona, {"action": action, "reason": reason})

    async def gesture(self, interaction: discord.Interaction, persona: str, typed: Json) -> None:
        """Write, post, react. A failure or a cancellation stops the later steps, and keeps the write."""
        await interaction.response.defer()
        try:
            recorded = await self.record(interaction, persona, typed)
        except Refused as refusal:
            await interaction.edit_original_response(
                content=str(refusal), allowed_mentions=discord.AllowedMentions.none()
            )
            return
        if (message_id := await self.post(interaction, recorded)) is None:
            return
        self.credits[message_id] = recorded["post"]["credited_to"]["member_id"]
        if len(self.credits) > CREDITS_KEPT:
            del self.credits[next(iter(self.credits))]
        if reaction := recorded["reaction"]:
            reaction["item"]["metadata"]["messageId"] = str(message_id)
            context = await self.ask("GET", f"personas/{reaction['persona_id']}/context")
            await self.respond(interaction, reaction, chat_messages(context["item"], [], reaction["item"]))

    async def record(self, interaction: discord.Interaction, persona: str, typed: Json) -> Json:
        server = {"server_id": str(interaction.guild_id)}
        if not persona:
            listing = await self.ask("GET", "personas", params=server)
            if not listing["personas"]:
                raise Refused("This server has no persona yet.")
            persona = listing["personas"][0]["name"]
        body = typed | {
            "actor": {"member_id": str(interaction.user.id), "name": interaction.user.display_name},
            "target": f"persona:{persona}",
            "webhooks_allowed": interaction.app_permissions.manage_webhooks,
        }
        once = {"Idempotency-Key": str(interaction.id)}
        return await self.ask("POST", "gestures", once, params=server, json=body)

    async def ask(self, method: str, path: str, headers: Json | None = None, **options: Any) -> Json:
        headers = {"Authorization": f"Bearer {self.key}", **(headers or {})}
        for attempt in range(ATTEMPTS):
            await asyncio.sleep(attempt / 2)
            with suppress(aiohttp.ClientError, TimeoutError):
                async with self.session.request(method, self.api_url + path, headers=headers, **options) as r:
                    answer: Json = await r.json()
                if r.ok:
                    return answer
                if r.status < 500:
                    raise Refused(answer["error"]["message"])
        raise Refused("My memory is not answering. Try again in a moment.")

    async def post(self, interaction: discord.Interaction, recorded: Json) -> int | None:
        """The message's id, or None unless it is known to have been posted."""
        if recorded["post"]["via"] == "webhook":
            with suppress(NotPosted):
                try:
                    message_id = await self.post_as_member(interaction, recorded)
                except MaybePosted:
                    message_id = None
                with suppress(discord.HTTPException, aiohttp.ClientError):
                    await interaction.delete_original_response()
                return message_id
        try:
            # This edits the deferred reply, so discord.py's retries cannot post it twice.
            reply = await interaction.edit_original_response(embed=discord.Embed.from_dict(recorded["embed"]))
        except (discord.HTTPException, aiohttp.ClientError):
            return None
        return reply.id

    async def post_as_member(self, interaction: discord.Interaction, recorded: Json) -> int:
        channel: Any = interaction.channel
        query = {"wait": "true"}
        if isinstance(channel, discord.Thread):
            query["thread_id"] = str(channel.id)
            channel = channel.parent
        if channel is None:
            raise NotPosted
        try:
            webhook = await channel.create_webhook(name=recorded["post"]["credited_to"]["name"])
        except (discord.HTTPException, aiohttp.ClientError, TimeoutError) as error:
            raise NotPosted from error
        url = Route("POST", "/webhooks/{id}/{token}", id=webhook.id, token=webhook.token).url
        body = {"embeds": [recorded["embed"]], "avatar_url": interaction.user.display_avatar.url}
        try:
            # Not `webhook.send`: it sends again after a 5xx, when the first may have been posted.
            async with self.session.post(url, params=query, json=body) as response:
                if 400 <= response.status < 500:
                    raise NotPosted
                response.raise_for_status()
                return int((await response.json())["id"])
        except aiohttp.ClientConnectorError as error:
            raise NotPosted from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise MaybePosted from error
        finally:
            with suppress(discord.HTTPException, aiohttp.ClientError):
                await webhook.delete()
