from django.urls import include, path

from conditioning_admin.admin.site import site
from conditioning_admin.views import problems

urlpatterns = [
    path("admin/", site.urls),
    path("", include("conditioning_admin.urls")),
]

handler400 = problems.bad_request
handler403 = problems.forbidden
handler404 = problems.not_found
handler500 = problems.server_error
