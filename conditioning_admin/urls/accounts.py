from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import path

from conditioning_admin.urls.converters import SERVER
from conditioning_admin.views import accounts, demo, health, invitations

urlpatterns = [
    path("healthz", health.health, name="health"),
    path("auth/sign-in/", accounts.sign_in, name="sign_in"),
    path("auth/sign-out/", login_not_required(LogoutView.as_view()), name="sign_out"),
    path("auth/password/", accounts.password, name="password"),
    # project/logs.py keeps the tokens of these two out of the log.
    path("auth/link/<slug:token>/", accounts.sign_in_link, name="sign_in_link"),
    path("auth/invitation/<slug:token>/", invitations.invitation, name="invitation"),
    path(SERVER + "invitations/", invitations.invite, name="invite"),
    path(
        SERVER + "invitations/<id:invitation_id>/withdraw/", invitations.withdraw, name="withdraw_invitation"
    ),
    path(SERVER + "delete-demo/", demo.delete_demo, name="delete_demo"),
]
