"""Keeps secrets, and floods of one message, out of the log."""

import logging
import re

from django.conf import settings

_TOKEN = re.compile(
    r"(?P<before>/auth/(?:link|invitation)/|/webhooks/\d+/|[?&](?:code|state|token|access_token)=|\bBearer )"
    r"[\w.~%+=-]+",
    re.IGNORECASE,
)
_PASSWORD_IN_URL = re.compile(r"(?P<before>://[^\s:/@]*:)[^\s@/]+(?=@)")
_SHORTEST = 8
"""A shorter secret is left alone. It may be an ordinary word, and hiding that word would give it away."""


class Formatter(logging.Formatter):
    """A last guard: whatever a library or a traceback writes, secrets are taken out."""

    def format(self, record: logging.LogRecord) -> str:
        line = super().format(record)
        for pattern in (_TOKEN, _PASSWORD_IN_URL):
            line = pattern.sub(r"\g<before>[hidden]", line)
        secrets = [settings.SECRET_KEY, settings.DISCORD_CLIENT_SECRET, settings.DISCORD_BOT_TOKEN]
        secrets.append(settings.MODEL_API_KEY)
        for database in settings.DATABASES.values():
            secrets.append(str(database.get("PASSWORD", "")))
        for secret in secrets:
            if len(secret) >= _SHORTEST:
                line = line.replace(secret, "[hidden]")
        return line


class OnceAMinute(logging.Filter):
    """For the pool, which reports every failed connection while the bot's database is down."""

    def __init__(self) -> None:
        super().__init__()
        self.last_logged: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        template = str(record.msg)
        if record.created - self.last_logged.get(template, 0) < 60:
            return False
        self.last_logged[template] = record.created
        return True
