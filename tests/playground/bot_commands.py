"""Plays the bot's commands that set a model, a preset or a block."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from conditioning_admin.bot.models import Llm, PersonaConfig, PresetNode, ServerModelConfig
from tests.support import bot

PRIVATE_TEXT = "the preset author's own words"


def use_model(owner, provider="google", codename="gemini", has_tools=True):
    """`owner` is a server or a persona."""
    llm = bot.create(Llm, llm_provider=provider, llm_codename=codename, has_tools=has_tools)
    is_persona = hasattr(owner, "persona_nickname")
    bot.create(PersonaConfig if is_persona else ServerModelConfig, pk=owner.pk, llm=llm)


def use_preset(server, *nodes, name="Storyteller", is_active=True):
    """Each node is its identifier and a dict of its other columns."""
    # The mirror leaves out the columns that hold prompt text.
    column, value = (", raw_json", ", '{}'") if settings.ATTACHED else ("", "")
    [(preset_id,)] = bot.sql(
        f"INSERT INTO st_presets (server_id, preset_name, is_active{column})"
        f" VALUES (%s, %s, %s{value}) RETURNING preset_id",
        [server.pk, name, is_active],
    )
    for order, (identifier, columns) in enumerate(nodes):
        values = {"identifier": identifier, "name": identifier.title(), "node_order": order} | columns
        bot.create(PresetNode, preset_id=preset_id, **values)
    if settings.ATTACHED:
        bot.sql("UPDATE st_preset_nodes SET content = %s", [PRIVATE_TEXT])


def block_member(persona, member, kind="mute", minutes=5):
    expires = timezone.now() + timedelta(minutes=minutes)
    column, value = (", reason", ", 'rude'") if settings.ATTACHED else ("", "")
    bot.sql(
        "INSERT INTO persona_user_blocks"
        f" (server_id, persona_id, user_disc_id, block_type, expires_at{column})"
        f" VALUES (%s, %s, %s, %s, %s{value})",
        [persona.server_id, persona.pk, member.user_disc_id, kind, expires],
    )
