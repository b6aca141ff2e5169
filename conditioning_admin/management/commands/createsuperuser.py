from django.contrib.auth.management.commands import createsuperuser
from django.core.exceptions import ValidationError

from conditioning_admin.accounts.services import validate_name


class Command(createsuperuser.Command):
    def _validate_username(self, username: str, verbose_field_name: str, database: str) -> str | None:
        """Django's command has no public hook for this. Returns what is wrong with the name."""
        problem: str | None = super()._validate_username(username, verbose_field_name, database)  # type: ignore[misc]
        if problem:
            return problem
        try:
            validate_name(username)
        except ValidationError as refusal:
            return refusal.messages[0]
        return None
