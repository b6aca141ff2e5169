from django.urls import include, path

from conditioning_admin.admin.site import site
from conditioning_admin.pages import views_problems

urlpatterns = [
    path("admin/", site.urls),
    path("", include("conditioning_admin.urls")),
]

handler400 = views_problems.bad_request
handler403 = views_problems.forbidden
handler404 = views_problems.not_found
handler500 = views_problems.server_error
