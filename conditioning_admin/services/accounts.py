"""What holds for an account's name and password, on whichever page they are chosen."""

import re

from axes.utils import reset as forget_wrong_passwords
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from conditioning_admin.models.access import Identity
from conditioning_admin.models.accounts import SignInLink
from conditioning_admin.spelling import spelled_out

_STARTS_LIKE_AN_EMAIL_ADDRESS = re.compile(r"[A-Za-z0-9]")


def signs_in_with_discord(account: User) -> bool:
    return Identity.objects.filter(account=account, signs_in=True).exists()


def validate_name(name: str) -> None:
    """Refuses a name that could pass for a Discord user's, which the activity log writes as `@alice`."""
    if "@" in name and not _STARTS_LIKE_AN_EMAIL_ADDRESS.match(name):
        raise ValidationError(_("A name that starts with @ means a Discord user here. Leave out the @."))
    if spelled_out(name) != name:
        raise ValidationError(_("This name has a character that cannot be seen."))


def note_new_password(account: User) -> None:
    """Ends the account's lock-outs, and the sign-in links that were printed for it."""
    SignInLink.objects.filter(account=account).delete()
    forget_wrong_passwords(username=account.username)
