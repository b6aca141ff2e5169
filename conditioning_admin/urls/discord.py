from django.urls import path

from conditioning_admin.urls.converters import SERVER
from conditioning_admin.views import discord_sign_in, names, sharing

urlpatterns = [
    path("auth/discord/", discord_sign_in.start, name="discord_sign_in"),
    path("auth/discord/callback/", discord_sign_in.callback, name="discord_callback"),
    path("names/", names.names, name="names"),
    path(SERVER + "access/", sharing.sharing, name="sharing"),
    path(SERVER + "access/<id:grant_id>/revoke/", sharing.revoke, name="revoke"),
]
