"""How the first operator gets in, with no default password."""

from itertools import count

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db.models import QuerySet


def _operators() -> QuerySet[User]:
    return User.objects.filter(is_superuser=True, is_active=True).order_by("pk")


def an_operator_has_signed_in() -> bool:
    return _operators().filter(last_login__isnull=False).exists()


def first_operator() -> User:
    """Made if there is none. An account that only happens to be named `operator` is never promoted."""
    fields = {"is_superuser": True, "is_staff": True, "password": make_password(None)}
    names = ("operator" if number == 1 else f"operator{number}" for number in count(1))
    while not (found := _operators().first()):
        User.objects.get_or_create(username=next(names), defaults=fields)
    return found
