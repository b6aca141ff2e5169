import gc

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ConditioningAdminConfig(AppConfig):
    name = "conditioning_admin"
    verbose_name = _("Conditioning")

    def ready(self) -> None:
        # Imported here, since they need the models. Queries may not import what calls Discord themselves.
        from conditioning_admin.accounts import sharing
        from conditioning_admin.discord import lookups, names

        names.set_waiting_fetcher(lookups.fetch_wanted)
        sharing.connect()
        # At Python's own threshold, a third of a large change's time goes on searching its rows for cycles.
        gc.set_threshold(50_000)
