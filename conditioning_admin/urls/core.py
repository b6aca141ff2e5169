from django.urls import path

from conditioning_admin.urls.converters import LINEAGE, PERSONA, SERVER
from conditioning_admin.views import activity, feedback, members, pruning, servers, switches

urlpatterns = [
    path("", servers.servers, name="servers"),
    path(SERVER, servers.overview, name="server"),
    path(SERVER + "name/", servers.rename, name="rename"),
    path(SERVER + "members/", members.members, name="members"),
    path(SERVER + "activity/", activity.activity, name="activity"),
    path(SERVER + "activity/progress/", activity.progress, name="progress"),
    path(SERVER + "activity/<id:change_id>/", activity.change, name="change"),
    path(SERVER + "switches/", switches.set_all_switches, name="set_all_switches"),
    path(SERVER + "capabilities/", switches.capabilities, name="capabilities"),
    path(SERVER + "capabilities/set/", switches.set_capability, name="set_capability"),
    path(SERVER + "members/remove/", pruning.remove_actor, name="remove_actor"),
    path(SERVER + "activity/<id:change_id>/undo/", activity.undo, name="undo"),
    path(PERSONA + "switches/", switches.set_switch, name="set_switch"),
    path(LINEAGE, feedback.feedback, name="feedback"),
    path(LINEAGE + "totals/", feedback.totals, name="totals"),
    path(LINEAGE + "groups/<id:row_id>/", feedback.group, name="group"),
    path(LINEAGE + "prune/", pruning.prune, name="prune"),
]
