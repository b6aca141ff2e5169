-- The least that the dashboard needs. Run it as the owner of the bot's tables, with a password of your own.
-- It can be run again. A role that exists already keeps its password.
DO $role$
BEGIN
    IF to_regrole('conditioning_admin') IS NULL THEN
        CREATE ROLE conditioning_admin LOGIN PASSWORD 'change-me';
    END IF;
END
$role$;

-- Reading. This part is enough for READ_ONLY.
GRANT USAGE ON SCHEMA public TO conditioning_admin;
GRANT SELECT ON conditioning_history, server_capabilities_configs TO conditioning_admin;
GRANT SELECT (server_id, server_disc_id, is_dm_channel, created_at) ON servers TO conditioning_admin;
GRANT SELECT (user_id, user_disc_id, created_at) ON users TO conditioning_admin;
GRANT SELECT (persona_id, server_id, persona_nickname, is_alter, persona_lineage_id, created_at)
    ON personas TO conditioning_admin;
GRANT SELECT (persona_id, reward_conditioning_enabled, punish_conditioning_enabled, llm_id)
    ON persona_configs TO conditioning_admin;
GRANT SELECT (user_id, user_nickname, personal_deliberate_tool_mode)
    ON user_personalization_configs TO conditioning_admin;
GRANT SELECT (server_id, user_disc_id) ON personalization_blacklist TO conditioning_admin;
GRANT SELECT (server_id, persona_id, user_disc_id, block_type, expires_at)
    ON persona_user_blocks TO conditioning_admin;
GRANT SELECT (server_id, personal_memories_enabled, self_teaching_enabled)
    ON server_member_permissions_configs TO conditioning_admin;
GRANT SELECT (server_id, deliberate_tool_mode) ON server_trigger_behavior_configs TO conditioning_admin;
GRANT SELECT (server_id, llm_id) ON server_model_configs TO conditioning_admin;
GRANT SELECT (llm_id, llm_provider, llm_codename, has_tools) ON llms TO conditioning_admin;
GRANT SELECT (preset_id, server_id, preset_name, is_active) ON st_presets TO conditioning_admin;
GRANT SELECT (node_id, preset_id, identifier, name, role, is_marker, is_enabled, is_comment, node_order,
              injection_position) ON st_preset_nodes TO conditioning_admin;

-- Writing.
GRANT INSERT, UPDATE, DELETE ON conditioning_history TO conditioning_admin;
GRANT USAGE ON SEQUENCE conditioning_history_conditioning_id_seq TO conditioning_admin;
GRANT INSERT, UPDATE ON server_capabilities_configs TO conditioning_admin;
GRANT INSERT (persona_id, reward_conditioning_enabled, punish_conditioning_enabled),
      UPDATE (reward_conditioning_enabled, punish_conditioning_enabled) ON persona_configs TO conditioning_admin;
GRANT INSERT (server_id, self_teaching_enabled, personal_memories_enabled),
      UPDATE (self_teaching_enabled, personal_memories_enabled)
    ON server_member_permissions_configs TO conditioning_admin;
-- Never used to write: PostgreSQL lets a role lock a row only if it may update some column of it.
GRANT UPDATE (updated_at) ON servers, users, personas TO conditioning_admin;
