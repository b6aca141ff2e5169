"""Who holds a server's grants, and what people are called."""

from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet

from conditioning_admin.permissions.models import Grant, Identity
from conditioning_admin.permissions.queries import with_state


@dataclass(frozen=True)
class Holder:
    grant: Grant
    account: User | None
    """None for a Discord user who has yet to sign in."""

    @property
    def name(self) -> str:
        return account_name(self.account) if self.account else ""

    @property
    def is_disabled(self) -> bool:
        return self.account is not None and not self.account.is_active


def holders(grants: QuerySet[Grant]) -> list[Holder]:
    """One for each grant, managers first."""
    found = with_state(grants.select_related("account").order_by("role", "pk"))
    identities = Identity.objects.filter(signs_in=True, user_disc_id__in=grants.values("user_disc_id"))
    signed_in = {}
    for identity in identities.select_related("account"):
        signed_in[identity.user_disc_id] = identity.account
    return [Holder(grant, grant.account or signed_in.get(grant.user_disc_id)) for grant in found]


def sponsorship(account: User | None) -> dict[str, Any]:
    """The fields of a grant, key or webhook that rests on this account, or on nobody."""
    if account is None:
        return {"sponsor": None, "sponsor_name": ""}
    return {"sponsor": account, "sponsor_name": account_name(account)}


def account_name(account: User) -> str:
    """What the log and the pages call an account."""
    return account.get_full_name() or account.get_username()
