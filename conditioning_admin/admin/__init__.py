"""Django admin, for operators. Importing a module registers its models with `site.site`."""

from conditioning_admin.admin import accounts, moderation, rows, servers

__all__ = ["accounts", "moderation", "rows", "servers"]
