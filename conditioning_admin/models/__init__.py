"""`bot` and `bot_settings` mirror the bot's tables. The other modules are our own."""

from conditioning_admin.models import (
    access,
    accounts,
    alerts,
    api,
    bot,
    bot_settings,
    changes,
    discord,
    findings,
    held,
    pins,
    rules,
    uploads,
    visits,
    watching,
    worker,
)

__all__ = [
    "access",
    "accounts",
    "alerts",
    "api",
    "bot",
    "bot_settings",
    "changes",
    "discord",
    "findings",
    "held",
    "pins",
    "rules",
    "uploads",
    "visits",
    "watching",
    "worker",
]
