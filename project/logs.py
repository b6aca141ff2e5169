"""A last guard on the log: whatever a library or a traceback writes, secrets are taken out."""

import logging
import re

from django.conf import settings

_SECRETS = re.compile(
    r"(/auth/(?:link|invitation)/|/webhooks/\d+/|[?&](?:code|state|token|access_token)=|\bBearer )"
    r"[\w.~%+=-]+"
    r"|(://[^\s:/@]*:)[^\s@/]+(?=@)",
    re.IGNORECASE,
)
_SHORTEST = 8
"""Hiding a shorter value, such as a password that is also the user's name, would give it away."""


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = _SECRETS.sub(lambda found: f"{found[1] or found[2]}[hidden]", super().format(record))
        passwords = (str(database.get("PASSWORD", "")) for database in settings.DATABASES.values())
        keys = (settings.SECRET_KEY, settings.DISCORD_CLIENT_SECRET, settings.DISCORD_BOT_TOKEN)
        for secret in (*keys, *passwords):
            if len(secret) >= _SHORTEST:
                line = line.replace(secret, "[hidden]")
        return line
