"""Django admin, for operators. Importing a module registers its models with `site.site`."""

from conditioning_admin.admin import accounts, flags, moderation, parties, rows

__all__ = ["accounts", "flags", "moderation", "parties", "rows"]
