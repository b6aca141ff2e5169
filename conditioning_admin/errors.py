from django.db import OperationalError
from django.utils.translation import gettext_lazy


class Refused(Exception):
    """Nothing was done, and the message tells a person why."""

    status = 409


class Invalid(Refused):
    status = 400


class InvalidField(Invalid):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"“{field}”: {problem}")
        self.field = field
        self.problem = problem


class Forbidden(Refused):
    status = 403


class Busy(Refused):
    """Someone else has a lock. The same request may well succeed in a moment."""


class DiscordUnavailable(Refused):
    status = 503


class SignInAgain(Exception):
    """The Discord sign-in has ended, or Discord has rejected its token."""


class BotDatabaseError(OperationalError):
    """The bot's database is down, locked or not as expected."""


class BotSchemaError(BotDatabaseError):
    """The bot's database answers, but lacks a table, column or permission."""

    advice = gettext_lazy(
        "A table, column or permission is missing. The dashboard's log names it, so tell the operator."
    )


def first_line(error: Exception) -> str:
    """The part of an error that is safe to log. The rest can quote a statement, with a member's words."""
    return str(error).partition("\n")[0]
