"""The admin site. It is for operators, and uses the dashboard's own sign-in and password pages."""

from typing import Any, cast

from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.utils.decorators import method_decorator
from django.utils.translation import gettext_lazy as _

from conditioning_admin.accounts import sign_in_views
from conditioning_admin.admin.choosing import SuggestionsView
from conditioning_admin.permissions import access
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Source


class OperatorSite(admin.AdminSite):
    site_header = site_title = "Conditioning Admin"
    index_title = _("Tables")
    enable_nav_sidebar = False

    def has_permission(self, request: HttpRequest) -> bool:
        """False sends a visitor to sign in. Anyone else who is no operator is refused."""
        if request.user.is_authenticated:
            access.require_operator(cast(access.Request, request))
        return request.user.is_authenticated

    @method_decorator(login_not_required)
    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        return cast(HttpResponse, sign_in_views.sign_in(request))

    def password_change(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> Any:
        # Django's page always asks for the old password, and the first operator has none.
        return sign_in_views.password(cast(access.Request, request))

    def autocomplete_view(self, request: HttpRequest) -> Any:
        return SuggestionsView.as_view(admin_site=self)(request)


site = OperatorSite()


def author_of(request: HttpRequest) -> Author:
    return Author.of(cast(User, request.user), Source.ADMIN)
