from django.urls import include, path

from conditioning_admin.admin.site import site
from conditioning_admin.pages import responses

urlpatterns = [
    path("admin/", site.urls),
    path("", include("conditioning_admin.urls")),
]

handler400 = responses.bad_request
handler403 = responses.forbidden
handler404 = responses.not_found
handler500 = responses.server_error
