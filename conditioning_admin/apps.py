import gc

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ConditioningAdminConfig(AppConfig):
    name = "conditioning_admin"
    verbose_name = _("Conditioning")

    def ready(self) -> None:
        # By default, the collector walks a large plan's rows again and again: a quarter of a prune's time.
        gc.set_threshold(50_000, 20, 20)
