"""What holds for an account's name and password, on whichever page they are chosen."""

import re
from unicodedata import normalize

from axes.utils import reset as forget_wrong_passwords
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from conditioning_admin.pages.labels import spelled_out
from conditioning_admin.permissions.models import Identity, SignInLink

_STARTS_LIKE_AN_EMAIL_ADDRESS = re.compile(r"[A-Za-z0-9]")


def signs_in_with_discord(account: User) -> bool:
    return Identity.objects.filter(account=account, signs_in=True).exists()


def validate_name(name: str, account: User | None = None) -> None:
    """Refuses a name that could pass for someone else's. `account` is the one that is being renamed.

    In a transaction, nobody else can take the name until that ends.
    """
    if "@" in name and not _STARTS_LIKE_AN_EMAIL_ADDRESS.match(name):
        raise ValidationError(_("A name that starts with @ means a Discord user here. Leave out the @."))
    if spelled_out(name) != name:
        raise ValidationError(_("This name has a character that cannot be seen."))
    with transaction.atomic():
        # Everyone who names an account takes turns at the oldest one's lock.
        User.objects.select_for_update(no_key=True).order_by("pk").first()
        if name and _is_taken(name, account):
            raise ValidationError(_("Someone here goes by that name already."))


def _is_taken(name: str, but_by: User | None = None) -> bool:
    """Compared here, since SQLite folds only ASCII. The log shows a first name in place of a username."""
    others = User.objects.exclude(pk=but_by.pk) if but_by else User.objects.all()
    wanted = _folded(name)
    taken = others.values_list("username", "first_name")
    return any(wanted in (_folded(username), _folded(first_name)) for username, first_name in taken)


def _folded(name: str) -> str:
    """Unicode's compatibility caseless match, which normalises again after each folding."""
    folded = normalize("NFD", name).casefold()
    return normalize("NFKD", normalize("NFKD", folded).casefold())


def note_new_password(account: User) -> None:
    """Ends the account's lock-outs, and the sign-in links that were printed for it."""
    SignInLink.objects.filter(account=account).delete()
    forget_wrong_passwords(username=account.username)


def active_operators() -> QuerySet[User]:
    return User.objects.filter(is_superuser=True, is_active=True).order_by("pk")


def an_operator_has_a_password() -> bool:
    return any(account.has_usable_password() for account in active_operators().exclude(password=""))


def first_operator() -> User:
    """The oldest active operator, who is created if there is none.

    An account that only happens to be named `operator` is never promoted: the new one gets a number instead.
    """
    fields = {"is_superuser": True, "is_staff": True, "password": make_password(None)}
    name = "operator"
    number = 1
    while (found := active_operators().first()) is None:
        if not _is_taken(name):
            User.objects.get_or_create(username=name, defaults=fields)
        number += 1
        name = f"operator{number}"
    return found
