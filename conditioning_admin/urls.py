from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import URLPattern, URLResolver, path, re_path, register_converter

from conditioning_admin import converters
from conditioning_admin.api import root
from conditioning_admin.views import (
    accounts,
    activity,
    alerts,
    api_keys,
    bursts,
    charts,
    copying,
    demo,
    discord_sign_in,
    exporting,
    feedback,
    fixes,
    health,
    held,
    importing,
    invitations,
    languages,
    members,
    names,
    overview,
    pins,
    pruning,
    review,
    rewording,
    servers,
    setup,
    sharing,
    switches,
    teaching,
    triage,
    undoing,
)
from conditioning_admin.views.history import then, timeline
from conditioning_admin.views.rules import changes as rule_changes
from conditioning_admin.views.rules import page as rules_page
from conditioning_admin.views.turn import playground, preview

register_converter(converters.ServerId, "server")
register_converter(converters.Where, "where")
register_converter(converters.Id, "id")
register_converter(converters.ActorId, "actor")

SERVER = "servers/<server:server_id>/"
PERSONA = SERVER + "personas/<id:persona_id>/"
LINEAGE = SERVER + "<where:where>/"

urlpatterns: list[URLPattern | URLResolver] = [
    # Signing in
    path("healthz", health.health, name="health"),
    path("language/", languages.choose_language, name="choose_language"),
    path("auth/sign-in/", accounts.sign_in, name="sign_in"),
    path("auth/sign-out/", login_not_required(LogoutView.as_view()), name="sign_out"),
    path("auth/password/", accounts.password, name="password"),
    # project/logs.py keeps the tokens of these two out of the log.
    path("auth/link/<slug:token>/", accounts.sign_in_link, name="sign_in_link"),
    path("auth/invitation/<slug:token>/", invitations.invitation, name="invitation"),
    path(SERVER + "invitations/", invitations.invite, name="invite"),
    path(
        SERVER + "invitations/<id:invitation_id>/withdraw/", invitations.withdraw, name="withdraw_invitation"
    ),
    path(SERVER + "delete-demo/", demo.delete_demo, name="delete_demo"),
    # Discord, and sharing
    path("auth/discord/", discord_sign_in.start, name="discord_sign_in"),
    path("auth/discord/callback/", discord_sign_in.callback, name="discord_callback"),
    path("names/", names.names, name="names"),
    path(SERVER + "access/", sharing.sharing, name="sharing"),
    path(SERVER + "access/<id:grant_id>/revoke/", sharing.revoke, name="revoke"),
    path(SERVER + "adopt/", sharing.adopt, name="adopt"),
    path("adopt/", sharing.adopt, name="instance_adopt"),
    # Servers, personas and their feedback
    path("", triage.servers, name="servers"),
    path("findings/", triage.serious_findings, name="serious_findings"),
    path(SERVER, overview.overview, name="server"),
    path(SERVER + "name/", servers.rename, name="rename"),
    path(SERVER + "members/", members.members, name="members"),
    path(SERVER + "members/<actor:actor>/", members.member, name="member"),
    path(SERVER + "settings/", servers.general_settings, name="settings"),
    path(SERVER + "activity/", activity.activity, name="activity"),
    path(SERVER + "activity/progress/", activity.progress, name="progress"),
    path(SERVER + "activity/<id:change_id>/", activity.change, name="change"),
    path(SERVER + "switches/", switches.set_all_switches, name="set_all_switches"),
    path(SERVER + "capabilities/", switches.capabilities, name="capabilities"),
    path(SERVER + "capabilities/set/", switches.set_capability, name="set_capability"),
    path(SERVER + "members/remove/", pruning.remove_actor, name="remove_actor"),
    path(SERVER + "activity/<id:change_id>/undo/", undoing.undo, name="undo"),
    path(SERVER + "activity/<id:change_id>/undo/confirm/", undoing.confirm_undo, name="confirm_undo"),
    path(SERVER + "prune/", pruning.prune_groups, name="prune_groups"),
    path(PERSONA + "switches/", switches.set_switch, name="set_switch"),
    path(LINEAGE, feedback.feedback, name="feedback"),
    path(LINEAGE + "totals/", feedback.totals, name="totals"),
    path(LINEAGE + "groups/<id:row_id>/", feedback.group, name="group"),
    path(LINEAGE + "prune/", pruning.prune, name="prune"),
    # Held feedback
    path(SERVER + "held/", held.held, name="held"),
    path(SERVER + "held/count/", held.count, name="held_count"),
    path(SERVER + "held/approve/", held.approve, name="approve_held"),
    path(SERVER + "held/discard/", held.discard, name="discard_held"),
    path(SERVER + "pin/", pins.pin, name="pin"),
    path(SERVER + "unpin/", pins.unpin, name="unpin"),
    path(LINEAGE + "reword/", rewording.reword, name="reword"),
    path(LINEAGE + "copy/", copying.copy, name="copy"),
    path(PERSONA + "add/", teaching.add_feedback, name="add_feedback"),
    # The whole turn
    path(PERSONA + "preview/", preview.preview, name="preview"),
    path(PERSONA + "playground/", playground.playground, name="playground"),
    path(PERSONA + "playground/teach/", playground.teach, name="teach"),
    # Review
    path(SERVER + "review/", review.review, name="review"),
    path(SERVER + "review/count/", triage.review_count, name="review_count"),
    path(SERVER + "review/dismiss/", review.dismiss, name="dismiss_finding"),
    path(SERVER + "review/restore/", review.restore, name="restore_finding"),
    path(SERVER + "charts/", charts.server_charts, name="server_charts"),
    path(PERSONA + "charts/", charts.persona_charts, name="persona_charts"),
    path(LINEAGE + "remove-burst/", bursts.remove_burst, name="remove_burst"),
    path(LINEAGE + "merge/", fixes.merge, name="merge"),
    path(LINEAGE + "promote/", fixes.promote, name="promote"),
    # Rules
    path(SERVER + "rules/", rules_page.rules, name="rules"),
    path(SERVER + "rules/save/", rule_changes.save, name="save_rule"),
    path(SERVER + "rules/resume/", rule_changes.end_suspension, name="end_suspension"),
    path(SERVER + "rules/start/", rule_changes.start, name="start_rules"),
    path(SERVER + "rules/<id:rule_id>/switch/", rule_changes.set_on, name="set_rule_on"),
    path(SERVER + "rules/<id:rule_id>/remove/", rule_changes.remove, name="remove_rule"),
    path(SERVER + "rules/let-back-in/", rule_changes.let_back_in, name="let_back_in"),
    path(SERVER + "rules/hold/", rule_changes.hold_member, name="hold_member"),
    path(SERVER + "rules/lift/", rule_changes.lift_hold, name="lift_hold"),
    path(SERVER + "rules/trust/", rule_changes.trust_member, name="trust_member"),
    # History
    path(SERVER + "history/", timeline.server_history, name="history"),
    path(SERVER + "history/chart/", timeline.server_chart, name="history_chart"),
    path(PERSONA + "history/", timeline.persona_history, name="persona_history"),
    path(PERSONA + "history/chart/", timeline.persona_chart, name="persona_history_chart"),
    path(PERSONA + "history/go-back/", then.go_back, name="go_back"),
    # Export and import
    path(SERVER + "data/", importing.transfer, name="transfer"),
    path(SERVER + "data/export/", exporting.export, name="export"),
    path(SERVER + "data/import/", importing.import_file, name="import_file"),
    # Alerts
    path(SERVER + "alerts/", alerts.server_alerts, name="alerts"),
    path("alerts/", alerts.instance_alerts, name="instance_alerts"),
    # Setting up, standalone
    path("add-server/", setup.add_server, name="add_server"),
    path(SERVER + "add-persona/", setup.add_persona, name="add_persona"),
    path(SERVER + "connect/", setup.connect, name="connect"),
    # The API
    path(SERVER + "api-keys/", api_keys.server_keys, name="api_keys"),
    path(SERVER + "api-keys/<id:key_id>/revoke/", api_keys.revoke_server_key, name="revoke_api_key"),
    path("api-keys/", api_keys.instance_keys, name="instance_keys"),
    path("api-keys/<id:key_id>/revoke/", api_keys.revoke_instance_key, name="revoke_instance_key"),
    path("api/v1/", root.gated_urls()),
    re_path("^api/v1/", root.no_such_route, name="api_fallback"),
]
