-- Optional, after role.sql: lets "Ask the bot" read each server's and each persona's own prompt.
GRANT SELECT (attribute_list, sample_dialogues_in, sample_dialogues_out, is_pointer, preset_lineage_id,
              preset_language) ON personas TO conditioning_admin;
GRANT SELECT (persona_prompt) ON persona_configs TO conditioning_admin;
GRANT SELECT (persona_id, attribute_order, attribute_text) ON persona_attributes TO conditioning_admin;
GRANT SELECT (persona_preset_desc, preset_lineage_id, preset_language, preset_attribute_list,
              preset_sample_dialogues_in, preset_sample_dialogues_out) ON persona_presets TO conditioning_admin;
GRANT SELECT (server_id, system_prompt) ON server_chat_configs TO conditioning_admin;
