"""Every route, by the package that answers it."""

from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import URLPattern, URLResolver, path, re_path, register_converter

from conditioning_admin.accounts import sharing_views, sign_in_views
from conditioning_admin.alerts import views as alert_views
from conditioning_admin.api import root
from conditioning_admin.asking import views as ask_views
from conditioning_admin.demo import views as demo_views
from conditioning_admin.feedback import editing, members, personas, pruning, undo_views
from conditioning_admin.feedback import views as feedback_views
from conditioning_admin.history import views as history_views
from conditioning_admin.lessons import views as lesson_views
from conditioning_admin.pages import reader
from conditioning_admin.pages.forms import ActorId, Id, ServerId, Where
from conditioning_admin.playground import views as playground_views
from conditioning_admin.review import searching, server_list
from conditioning_admin.review import views as review_views
from conditioning_admin.rules import held_views
from conditioning_admin.rules import views as rule_views
from conditioning_admin.servers import views as server_views
from conditioning_admin.timeline import changes, charts
from conditioning_admin.timeline import views as timeline_views
from conditioning_admin.transfer import views as transfer_views
from conditioning_admin.web import health, missing_names

register_converter(ServerId, "server")
register_converter(Where, "where")
register_converter(Id, "id")
register_converter(ActorId, "actor")

SERVER = "servers/<server:server_id>/"
PERSONA = SERVER + "personas/<id:persona_id>/"
LINEAGE = SERVER + "<where:where>/"

urlpatterns: list[URLPattern | URLResolver] = [
    # The site
    path("healthz", health.health, name="health"),
    path("language/", reader.choose_language, name="choose_language"),
    path("names/", missing_names.names, name="names"),
    # Accounts
    path("auth/sign-in/", sign_in_views.sign_in, name="sign_in"),
    path("auth/sign-out/", login_not_required(LogoutView.as_view()), name="sign_out"),
    path("auth/password/", sign_in_views.password, name="password"),
    # project/logs.py keeps the tokens of these two out of the log.
    path("auth/link/<slug:token>/", sign_in_views.sign_in_link, name="sign_in_link"),
    path("auth/invitation/<slug:token>/", sharing_views.invitation, name="invitation"),
    path(SERVER + "invitations/", sharing_views.invite, name="invite"),
    path(
        SERVER + "invitations/<id:invitation_id>/withdraw/",
        sharing_views.withdraw,
        name="withdraw_invitation",
    ),
    path("auth/discord/", sign_in_views.start, name="discord_sign_in"),
    path("auth/discord/callback/", sign_in_views.callback, name="discord_callback"),
    path(SERVER + "access/", sharing_views.sharing, name="sharing"),
    path(SERVER + "access/<id:grant_id>/revoke/", sharing_views.revoke, name="revoke"),
    path(SERVER + "adopt/", sharing_views.adopt, name="adopt"),
    path("adopt/", sharing_views.adopt, name="instance_adopt"),
    path(SERVER + "api-keys/", sharing_views.api_keys, name="api_keys"),
    path(SERVER + "api-keys/<id:key_id>/revoke/", sharing_views.revoke_api_key, name="revoke_api_key"),
    path("api-keys/", sharing_views.api_keys, name="instance_keys"),
    path("api-keys/<id:key_id>/revoke/", sharing_views.revoke_api_key, name="revoke_instance_key"),
    # Alerts
    path(SERVER + "alerts/", alert_views.alerts, name="alerts"),
    path("alerts/", alert_views.alerts, name="instance_alerts"),
    # History
    path(SERVER + "history/", timeline_views.history, name="history"),
    path(PERSONA + "history/", timeline_views.persona_history, name="persona_history"),
    path(SERVER + "activity/", timeline_views.activity, name="activity"),
    path(SERVER + "activity/progress/", changes.progress, name="progress"),
    path(SERVER + "activity/<id:change_id>/", changes.change, name="change"),
    path(SERVER + "charts/", charts.charts, name="server_charts"),
    path(PERSONA + "charts/", charts.charts, name="persona_charts"),
    path(SERVER + "history/chart/", charts.charts, name="history_chart"),
    path(PERSONA + "history/chart/", charts.charts, name="persona_history_chart"),
    path(PERSONA + "history/go-back/", history_views.go_back, name="go_back"),
    # Rules
    path(SERVER + "held/", held_views.held, name="held"),
    path(SERVER + "held/approve/", held_views.approve, name="approve_held"),
    path(SERVER + "held/discard/", held_views.discard, name="discard_held"),
    path(SERVER + "rules/", rule_views.rules, name="rules"),
    path(SERVER + "rules/save/", rule_views.save, name="save_rule"),
    path(SERVER + "rules/resume/", rule_views.end_suspension, name="end_suspension"),
    path(SERVER + "rules/start/", rule_views.start, name="start_rules"),
    path(SERVER + "rules/<id:rule_id>/switch/", rule_views.set_on, name="set_rule_on"),
    path(SERVER + "rules/<id:rule_id>/remove/", rule_views.remove, name="remove_rule"),
    path(SERVER + "rules/let-back-in/", rule_views.let_back_in, name="let_back_in"),
    path(SERVER + "rules/hold/", rule_views.hold_member, name="hold_member"),
    path(SERVER + "rules/hold-newcomers/", rule_views.hold_newcomers, name="hold_newcomers"),
    path(SERVER + "rules/lift/", rule_views.lift_hold, name="lift_hold"),
    path(SERVER + "rules/trust/", rule_views.trust_member, name="trust_member"),
    path("rules/", rule_views.rules, name="instance_rules"),
    path("rules/save/", rule_views.save, name="save_instance_rule"),
    path("rules/start/", rule_views.start, name="start_instance_rules"),
    path("rules/<id:rule_id>/switch/", rule_views.set_on, name="set_instance_rule_on"),
    path("rules/<id:rule_id>/remove/", rule_views.remove, name="remove_instance_rule"),
    # The list of servers, and the Inbox
    path("", server_list.servers, name="servers"),
    path("search/", searching.search, name="search_all"),
    path("findings/", server_list.serious_findings, name="serious_findings"),
    path(SERVER + "review/", review_views.inbox, name="review"),
    path(SERVER + "review/count/", review_views.count, name="inbox_count"),
    path(SERVER + "held/count/", review_views.count, name="held_count"),
    path(SERVER + "review/dismiss/", review_views.dismiss, name="dismiss_finding"),
    path(SERVER + "review/restore/", review_views.restore, name="restore_finding"),
    # Lessons
    path(PERSONA + "lessons/", lesson_views.lessons, name="lessons"),
    path(PERSONA + "lessons/best/", lesson_views.turn_on, name="turn_on_best"),
    *[
        path(PERSONA + f"lessons/{act}/", lesson_views.edit, {"act": act}, name=f"lessons_{act}")
        for act in ("filler", "lesson", "combine", "split", "wording")
    ],
    # Servers
    path(SERVER + "name/", server_views.rename, name="rename"),
    path(SERVER + "settings/", server_views.general_settings, name="settings"),
    path(SERVER + "switches/", server_views.set_all_switches, name="set_all_switches"),
    path(SERVER + "capabilities/", server_views.capabilities, name="capabilities"),
    path(SERVER + "capabilities/set/", server_views.set_capability, name="set_capability"),
    path(PERSONA + "switches/", server_views.set_switch, name="set_switch"),
    path("add-server/", server_views.add_server, name="add_server"),
    path(SERVER + "add-persona/", server_views.add_persona, name="add_persona"),
    path(SERVER + "connect/", server_views.connect, name="connect"),
    # Feedback
    path(SERVER, personas.personas, name="server"),
    path(SERVER + "members/", members.members, name="members"),
    path(SERVER + "members/<actor:actor>/", members.member, name="member"),
    path(SERVER + "members/<actor:actor>/erase/", pruning.erase_member, name="erase_member"),
    path(SERVER + "members/remove/", pruning.remove_actor, name="remove_actor"),
    path(SERVER + "activity/<id:change_id>/undo/", undo_views.undo, name="undo"),
    path(SERVER + "activity/<id:change_id>/undo/confirm/", undo_views.confirm_undo, name="confirm_undo"),
    path(SERVER + "prune/", pruning.prune_groups, name="prune_groups"),
    path(LINEAGE, feedback_views.feedback, name="feedback"),
    path(LINEAGE + "totals/", feedback_views.totals, name="totals"),
    path(LINEAGE + "groups/<id:row_id>/", feedback_views.group, name="group"),
    path(LINEAGE + "prune/", pruning.prune, name="prune"),
    path(SERVER + "pin/", editing.pin, name="pin"),
    path(SERVER + "unpin/", editing.unpin, name="unpin"),
    path(LINEAGE + "reword/", editing.reword, name="reword"),
    path(LINEAGE + "copy/", editing.copy, name="copy"),
    path(PERSONA + "add/", editing.add_feedback, name="add_feedback"),
    # The playground
    path(PERSONA + "preview/", playground_views.preview, name="preview"),
    path(PERSONA + "playground/", playground_views.playground, name="playground"),
    path(PERSONA + "playground/teach/", playground_views.teach, name="teach"),
    # Asking the bot
    path(PERSONA + "playground/ask/", ask_views.ask, name="ask"),
    path(PERSONA + "playground/ask/test/", ask_views.try_the_model, name="test_model"),
    path(PERSONA + "playground/ask/prompt/", ask_views.set_prompt, name="set_prompt"),
    path(PERSONA + "lessons/suggest/", ask_views.suggest, name="suggest"),
    path(PERSONA + "answers/<slug:token>/", ask_views.question_page, name="question"),
    path(PERSONA + "answers/<slug:token>/cancel/", ask_views.cancel, name="cancel_question"),
    # Export and import
    path(SERVER + "data/", transfer_views.transfer, name="transfer"),
    path(SERVER + "data/export/", transfer_views.export, name="export"),
    path(SERVER + "data/import/", transfer_views.import_file, name="import_file"),
    # The demo
    path(SERVER + "delete-demo/", demo_views.delete_demo, name="delete_demo"),
    # The API
    path("api/v1/", root.gated_urls()),
    re_path("^api/v1/", root.no_such_route, name="api_fallback"),
]
