"""Every route, by the package that answers it."""

from collections.abc import Callable
from functools import partial

from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.http import HttpResponseBase
from django.urls import URLPattern, URLResolver, path, re_path, register_converter
from django.views.decorators.http import require_http_methods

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


def _route(methods: list[str], address: str, view: Callable[..., HttpResponseBase], name: str) -> URLPattern:
    return path(address, require_http_methods(methods)(view), name=name)


get = partial(_route, ["GET", "HEAD"])
post = partial(_route, ["POST"])
get_or_post = partial(_route, ["GET", "HEAD", "POST"])

urlpatterns: list[URLPattern | URLResolver] = [
    # The site
    get("healthz", health.health, "health"),
    post("language/", reader.choose_language, "choose_language"),
    get("names/", missing_names.names, "names"),
    # Accounts
    path("auth/sign-in/", sign_in_views.sign_in, name="sign_in"),
    path("auth/sign-out/", login_not_required(LogoutView.as_view()), name="sign_out"),
    get_or_post("auth/password/", sign_in_views.password, "password"),
    # project/logs.py keeps the tokens of these two out of the log.
    get_or_post("auth/link/<slug:token>/", sign_in_views.sign_in_link, "sign_in_link"),
    get_or_post("auth/invitation/<slug:token>/", sharing_views.invitation, "invitation"),
    get_or_post(SERVER + "invitations/", sharing_views.invite, "invite"),
    post(SERVER + "invitations/<id:invitation_id>/withdraw/", sharing_views.withdraw, "withdraw_invitation"),
    path("auth/discord/", sign_in_views.start, name="discord_sign_in"),
    path("auth/discord/callback/", sign_in_views.callback, name="discord_callback"),
    get_or_post(SERVER + "access/", sharing_views.sharing, "sharing"),
    post(SERVER + "access/<id:grant_id>/revoke/", sharing_views.revoke, "revoke"),
    post(SERVER + "adopt/", sharing_views.adopt, "adopt"),
    post("adopt/", sharing_views.adopt, "instance_adopt"),
    get_or_post(SERVER + "api-keys/", sharing_views.api_keys, "api_keys"),
    post(SERVER + "api-keys/<id:key_id>/revoke/", sharing_views.revoke_api_key, "revoke_api_key"),
    get_or_post("api-keys/", sharing_views.api_keys, "instance_keys"),
    post("api-keys/<id:key_id>/revoke/", sharing_views.revoke_api_key, "revoke_instance_key"),
    # Alerts
    get_or_post(SERVER + "alerts/", alert_views.alerts, "alerts"),
    get_or_post("alerts/", alert_views.alerts, "instance_alerts"),
    # History
    get(SERVER + "history/", timeline_views.history, "history"),
    get(PERSONA + "history/", timeline_views.persona_history, "persona_history"),
    get(SERVER + "activity/", timeline_views.activity, "activity"),
    get(SERVER + "activity/progress/", changes.progress, "progress"),
    get(SERVER + "activity/<id:change_id>/", changes.change, "change"),
    get(SERVER + "charts/", charts.charts, "server_charts"),
    get(PERSONA + "charts/", charts.charts, "persona_charts"),
    get(SERVER + "history/chart/", charts.charts, "history_chart"),
    get(PERSONA + "history/chart/", charts.charts, "persona_history_chart"),
    post(PERSONA + "history/go-back/", history_views.go_back, "go_back"),
    # Rules
    get(SERVER + "held/", held_views.held, "held"),
    post(SERVER + "held/approve/", held_views.approve, "approve_held"),
    post(SERVER + "held/discard/", held_views.discard, "discard_held"),
    get(SERVER + "rules/", rule_views.rules, "rules"),
    post(SERVER + "rules/save/", rule_views.save, "save_rule"),
    post(SERVER + "rules/resume/", rule_views.end_suspension, "end_suspension"),
    post(SERVER + "rules/start/", rule_views.start, "start_rules"),
    post(SERVER + "rules/<id:rule_id>/switch/", rule_views.set_on, "set_rule_on"),
    post(SERVER + "rules/<id:rule_id>/remove/", rule_views.remove, "remove_rule"),
    post(SERVER + "rules/let-back-in/", rule_views.let_back_in, "let_back_in"),
    post(SERVER + "rules/hold/", rule_views.hold_member, "hold_member"),
    post(SERVER + "rules/hold-newcomers/", rule_views.hold_newcomers, "hold_newcomers"),
    post(SERVER + "rules/lift/", rule_views.lift_hold, "lift_hold"),
    post(SERVER + "rules/trust/", rule_views.trust_member, "trust_member"),
    get("rules/", rule_views.rules, "instance_rules"),
    post("rules/save/", rule_views.save, "save_instance_rule"),
    post("rules/start/", rule_views.start, "start_instance_rules"),
    post("rules/<id:rule_id>/switch/", rule_views.set_on, "set_instance_rule_on"),
    post("rules/<id:rule_id>/remove/", rule_views.remove, "remove_instance_rule"),
    # The list of servers, and the Inbox
    get("", server_list.servers, "servers"),
    get("search/", searching.search, "search_all"),
    get("findings/", server_list.serious_findings, "serious_findings"),
    get(SERVER + "review/", review_views.inbox, "review"),
    get(SERVER + "review/count/", review_views.count, "inbox_count"),
    get(SERVER + "held/count/", review_views.count, "held_count"),
    post(SERVER + "review/dismiss/", review_views.dismiss, "dismiss_finding"),
    post(SERVER + "review/restore/", review_views.restore, "restore_finding"),
    # Lessons
    get(PERSONA + "lessons/", lesson_views.lessons, "lessons"),
    post(PERSONA + "lessons/best/", lesson_views.turn_on, "turn_on_best"),
    *[
        post(PERSONA + f"lessons/{act}/", partial(lesson_views.edit, act=act), f"lessons_{act}")
        for act in ("filler", "lesson", "combine", "split", "wording")
    ],
    # Servers
    post(SERVER + "name/", server_views.rename, "rename"),
    get(SERVER + "settings/", server_views.general_settings, "settings"),
    post(SERVER + "switches/", server_views.set_all_switches, "set_all_switches"),
    get(SERVER + "capabilities/", server_views.capabilities, "capabilities"),
    post(SERVER + "capabilities/set/", server_views.set_capability, "set_capability"),
    post(PERSONA + "switches/", server_views.set_switch, "set_switch"),
    post("add-server/", server_views.add_server, "add_server"),
    post(SERVER + "add-persona/", server_views.add_persona, "add_persona"),
    get_or_post(SERVER + "connect/", server_views.connect, "connect"),
    # Feedback
    get(SERVER, personas.personas, "server"),
    get(SERVER + "members/", members.members, "members"),
    get(SERVER + "members/<actor:actor>/", members.member, "member"),
    post(SERVER + "members/<actor:actor>/erase/", pruning.erase_member, "erase_member"),
    post(SERVER + "members/remove/", pruning.remove_actor, "remove_actor"),
    post(SERVER + "activity/<id:change_id>/undo/", undo_views.undo, "undo"),
    post(SERVER + "activity/<id:change_id>/undo/confirm/", undo_views.confirm_undo, "confirm_undo"),
    post(SERVER + "prune/", pruning.prune_groups, "prune_groups"),
    get(LINEAGE, feedback_views.feedback, "feedback"),
    get(LINEAGE + "totals/", feedback_views.totals, "totals"),
    get(LINEAGE + "groups/<id:row_id>/", feedback_views.group, "group"),
    post(LINEAGE + "prune/", pruning.prune, "prune"),
    post(SERVER + "pin/", editing.pin, "pin"),
    post(SERVER + "unpin/", editing.unpin, "unpin"),
    post(LINEAGE + "reword/", editing.reword, "reword"),
    post(LINEAGE + "copy/", editing.copy, "copy"),
    get_or_post(PERSONA + "add/", editing.add_feedback, "add_feedback"),
    # The playground
    get(PERSONA + "preview/", playground_views.preview, "preview"),
    get(PERSONA + "playground/", playground_views.playground, "playground"),
    post(PERSONA + "playground/teach/", playground_views.teach, "teach"),
    # Asking the bot
    get_or_post(PERSONA + "playground/ask/", ask_views.ask, "ask"),
    post(PERSONA + "playground/ask/test/", ask_views.try_the_model, "test_model"),
    post(PERSONA + "playground/ask/prompt/", ask_views.set_prompt, "set_prompt"),
    post(PERSONA + "lessons/suggest/", ask_views.suggest, "suggest"),
    get(PERSONA + "answers/<slug:token>/", ask_views.question_page, "question"),
    post(PERSONA + "answers/<slug:token>/cancel/", ask_views.cancel, "cancel_question"),
    # Export and import
    get(SERVER + "data/", transfer_views.transfer, "transfer"),
    get(SERVER + "data/export/", transfer_views.export, "export"),
    post(SERVER + "data/import/", transfer_views.import_file, "import_file"),
    # The demo
    get_or_post(SERVER + "delete-demo/", demo_views.delete_demo, "delete_demo"),
    # The API
    path("api/v1/", root.gated_urls()),
    re_path("^api/v1/", root.no_such_route, name="api_fallback"),
]
