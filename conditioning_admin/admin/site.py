from typing import Any, cast

from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.utils.decorators import method_decorator
from django.utils.translation import gettext_lazy as _

from conditioning_admin import access
from conditioning_admin.models.changes import Source
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.views.accounts import sign_in


class OperatorSite(admin.AdminSite):
    site_header = site_title = "Conditioning Admin"
    index_title = _("Tables")
    enable_nav_sidebar = False

    def has_permission(self, request: HttpRequest) -> bool:
        if request.user.is_authenticated:
            access.require_operator(cast(access.Request, request))
        return request.user.is_authenticated

    @method_decorator(login_not_required)
    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        return cast(HttpResponse, sign_in(request))


site = OperatorSite()


def author_of(request: HttpRequest) -> Author:
    return Author.of(cast(User, request.user), Source.ADMIN)
