from django.urls import path

from conditioning_admin.urls.converters import LINEAGE, PERSONA, SERVER
from conditioning_admin.views import activity, feedback, pruning, switches

urlpatterns = [
    path("", switches.capabilities, name="servers"),
    path(SERVER, switches.capabilities, name="server"),
    path(SERVER + "members/", switches.capabilities, name="members"),
    path(SERVER + "activity/", switches.capabilities, name="activity"),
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
