from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ConditioningAdminConfig(AppConfig):
    name = "conditioning_admin"
    verbose_name = _("Conditioning")
