from typing import Any

from django.conf import settings
from django.db.models import Model


class BotRouter:
    """Sends the mirror models to the bot's database, when there is one."""

    def db_for_read(self, model: type[Model], **hints: Any) -> str:
        return settings.BOT_ALIAS if getattr(model, "belongs_to_bot", False) else "default"

    db_for_write = db_for_read

    def allow_relation(self, one: Model, other: Model, **hints: Any) -> bool:
        return self.db_for_read(one.__class__) == self.db_for_read(other.__class__)

    def allow_migrate(self, db: str, app_label: str, **hints: Any) -> bool:
        return db == "default"
