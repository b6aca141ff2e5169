"""How the first operator gets in, with no default password."""

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db.models import QuerySet

from conditioning_admin.accounts.services import is_taken


def active_operators() -> QuerySet[User]:
    return User.objects.filter(is_superuser=True, is_active=True).order_by("pk")


def an_operator_has_a_password() -> bool:
    with_a_password = active_operators().exclude(password="")
    return any(account.has_usable_password() for account in with_a_password)


def first_operator() -> User:
    """The oldest active operator, who is created if there is none.

    An account that only happens to be named `operator` is never promoted: the new one gets a number instead.
    """
    fields = {"is_superuser": True, "is_staff": True, "password": make_password(None)}
    name = "operator"
    number = 1
    while (found := active_operators().first()) is None:
        if not is_taken(name):
            User.objects.get_or_create(username=name, defaults=fields)
        number += 1
        name = f"operator{number}"
    return found
