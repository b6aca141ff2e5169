from django.urls import path

from conditioning_admin.urls.converters import LINEAGE, PERSONA, SERVER
from conditioning_admin.views import charts, fixes, review

urlpatterns = [
    path(SERVER + "review/", review.review, name="review"),
    path(SERVER + "review/count/", review.count, name="review_count"),
    path(SERVER + "review/dismiss/", review.dismiss, name="dismiss_finding"),
    path(SERVER + "review/restore/", review.restore, name="restore_finding"),
    path(SERVER + "charts/", charts.server_charts, name="server_charts"),
    path(PERSONA + "charts/", charts.persona_charts, name="persona_charts"),
    path(LINEAGE + "merge/", fixes.merge, name="merge"),
    path(LINEAGE + "promote/", fixes.promote, name="promote"),
]
