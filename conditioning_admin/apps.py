import gc
from importlib import import_module

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

_WITH_RECEIVERS = (
    "accounts.sharing",
    "alerts.events",
    "history.recording",
    "lessons.choosing",
    "review.following",
    "rules.holding",
    "servers.erasure",
)


class ConditioningAdminConfig(AppConfig):
    name = "conditioning_admin"
    verbose_name = _("Conditioning")

    def ready(self) -> None:
        for module in _WITH_RECEIVERS:
            import_module(f"{self.name}.{module}")
        # At Python's own threshold, a third of a large change's time goes on searching its rows for cycles.
        gc.set_threshold(50_000)
