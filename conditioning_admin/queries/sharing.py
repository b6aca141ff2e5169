"""Who holds a server's grants, and which of its API keys they made."""

from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db.models import QuerySet

from conditioning_admin.models.access import Grant, Identity
from conditioning_admin.models.api import ApiKey


@dataclass(frozen=True)
class Holder:
    grant: Grant
    account: User | None
    """None for a Discord user who has yet to sign in."""
    keys: list[ApiKey]
    """The server's keys that they made, and that still work."""

    @property
    def name(self) -> str:
        return account_name(self.account) if self.account else ""

    @property
    def is_disabled(self) -> bool:
        return self.account is not None and not self.account.is_active


def holders(grants: QuerySet[Grant]) -> list[Holder]:
    """One for each grant, managers first."""
    found = list(grants.select_related("account").order_by("role", "pk"))
    identities = Identity.objects.filter(signs_in=True, user_disc_id__in=grants.values("user_disc_id"))
    signed_in = {}
    for identity in identities.select_related("account"):
        signed_in[identity.user_disc_id] = identity.account
    working = ApiKey.objects.filter(server_disc_id__in=grants.values("server_disc_id"), revoked_at=None)
    keys = list(working.order_by("pk"))

    result = []
    for grant in found:
        account = grant.account or signed_in.get(grant.user_disc_id)
        own_keys = []
        for key in keys:
            if account and key.server_disc_id == grant.server_disc_id and was_made_by(key, account):
                own_keys.append(key)
        result.append(Holder(grant, account, own_keys))
    return result


def working_keys_of(account: User) -> list[ApiKey]:
    """The keys that the account made, for any server or for all, and that are not revoked."""
    working = ApiKey.objects.filter(revoked_at=None).order_by("pk")
    return [key for key in working if was_made_by(key, account)]


def was_made_by(key: ApiKey, account: User) -> bool:
    if key.maker_id is None:
        # Release 1.0.0 kept only the name.
        return key.maker_name == account_name(account)
    return key.maker_id == account.pk


def account_name(account: User) -> str:
    """What the log and the pages call an account."""
    return account.get_full_name() or account.get_username()
