"""Browsers share cookies between the ports of a host, so ours must not have Django's usual names."""

from django.contrib.messages.storage import cookie, fallback, session


class _MessageCookie(cookie.CookieStorage):
    cookie_name = "conditioning_admin_messages"


class MessageStorage(fallback.FallbackStorage):
    storage_classes = (_MessageCookie, session.SessionStorage)
