from django.urls import path

from conditioning_admin.urls.converters import PERSONA
from conditioning_admin.views.turn import playground, preview

urlpatterns = [
    path(PERSONA + "preview/", preview.preview, name="preview"),
    path(PERSONA + "playground/", playground.playground, name="playground"),
    path(PERSONA + "playground/teach/", playground.teach, name="teach"),
]
