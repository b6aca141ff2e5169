"""Reads a persona's own prompt. These columns are not in the mirror, since a role may lack their grant."""

from typing import NamedTuple

from django.conf import settings

from conditioning_admin.bot import sql
from conditioning_admin.bot.models import PersonaPrompt
from conditioning_admin.prompt.conversation import OwnPrompt

_COLUMNS = {
    "personas": (
        "attribute_list, sample_dialogues_in, sample_dialogues_out, is_pointer, preset_lineage_id, "
        "preset_language"
    ),
    "persona_configs": "persona_prompt",
    "persona_attributes": "persona_id, attribute_order, attribute_text",
    "persona_presets": (
        "persona_preset_desc, preset_lineage_id, preset_language, preset_attribute_list, "
        "preset_sample_dialogues_in, preset_sample_dialogues_out"
    ),
    "server_chat_configs": "server_id, system_prompt",
}
_MAY_READ = """
    SELECT column1, has_column_privilege(attrelid, attnum, 'SELECT'), quote_ident(current_user)
    FROM {wanted} LEFT JOIN pg_attribute ON attrelid = to_regclass(column1) AND attname = column2
"""
_OWN_PROMPT = """
    SELECT system_prompt, persona_preset_desc, preset_attribute_list,
           preset_sample_dialogues_in, preset_sample_dialogues_out, persona_prompt,
           coalesce((SELECT array_agg(attribute_text ORDER BY attribute_order) FROM persona_attributes
                     WHERE persona_id = personas.persona_id), attribute_list),
           sample_dialogues_in, sample_dialogues_out
    FROM personas
    LEFT JOIN persona_configs USING (persona_id)
    LEFT JOIN server_chat_configs USING (server_id)
    LEFT JOIN persona_presets AS preset ON is_pointer
        AND (preset.preset_lineage_id, preset.preset_language)
          = (personas.preset_lineage_id, personas.preset_language)
    WHERE persona_id = %s
"""


class Obstacle(NamedTuple):
    """Why no persona's own prompt can be read."""

    grants: str
    """The statements that would allow it. Empty if this bot's version lacks a column."""


def obstacle_to_reading() -> Obstacle | None:
    if not settings.ATTACHED:
        return None
    pairs = [(table, column) for table, columns in _COLUMNS.items() for column in columns.split(", ")]
    wanted, parameters = sql.values_table(pairs, ["text", "text"])
    found = sql.execute(_MAY_READ.format(wanted=wanted), parameters)
    if any(may_read is None for _table, may_read, _role in found):
        return Obstacle("")
    refused = {table: role for table, may_read, role in found if not may_read}
    grants = [
        f"GRANT SELECT ({columns}) ON {table} TO {refused[table]};"
        for table, columns in _COLUMNS.items()
        if table in refused
    ]
    return Obstacle("\n".join(grants)) if grants else None


def own_prompt(persona_id: int) -> OwnPrompt:
    """Empty if it cannot be read."""
    if not settings.ATTACHED:
        stored = PersonaPrompt.objects.filter(persona_id=persona_id).first()
        return OwnPrompt(personas=stored.text if stored else "")
    found = [] if obstacle_to_reading() else sql.execute(_OWN_PROMPT, [persona_id])
    if not found:
        return OwnPrompt()
    servers, presets, own = found[0][0], found[0][1:5], found[0][5:]
    prompt, *arrays = own if presets[0] is None else presets
    texts = [[text or "" for text in array or ()] for array in arrays]
    return OwnPrompt(servers or "", prompt or "", *texts)
