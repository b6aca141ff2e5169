"""An operator's one-use invitation to a server."""

from collections.abc import Callable

from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import gettext as _

from conditioning_admin.errors import Refused
from conditioning_admin.installation.digests import digest_of_secret
from conditioning_admin.ledger.changes_log import record_event
from conditioning_admin.ledger.log_lines import NO_ACCESS, line
from conditioning_admin.ledger.models import Kind
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.levels import Level
from conditioning_admin.permissions.models import Grant, Identity, Role
from conditioning_admin.permissions.models_accounts import Invitation
from conditioning_admin.permissions.queries import in_force
from conditioning_admin.permissions.queries_invitations import live_invitations
from conditioning_admin.permissions.queries_sharing import sponsorship


@transaction.atomic
def invite(server_disc_id: str, role: Role, author: Author, user_disc_id: str = "", note: str = "") -> str:
    """Returns the link's token, which cannot be had again."""
    author.require(Level.OPERATOR, server_disc_id)
    token = Invitation.issue(
        server_disc_id=server_disc_id,
        role=role,
        invited_by=author.account,
        user_disc_id=user_disc_id,
        note=note,
    )
    record_event(server_disc_id, Kind.ACCESS, author, line(f"invited_{role}"))
    return token


def find(token: str) -> Invitation | None:
    return live_invitations().filter(digest=digest_of_secret(token)).first()


@transaction.atomic
def withdraw(invitation: Invitation, author: Author) -> None:
    author.require(Level.OPERATOR, invitation.server_disc_id)
    if invitation.spend():
        summary = line(f"withdrew_{invitation.role}")
        record_event(invitation.server_disc_id, Kind.ACCESS, author, summary)


@transaction.atomic
def accept(invitation: Invitation, get_account: Callable[[], User]) -> User:
    """If making the account fails, the invitation is not spent. Nobody loses a role by accepting."""
    if not invitation.spend():
        raise Refused(_("This invitation has just been used. Ask the operator for another."))
    account = get_account()
    if invitation.user_disc_id:
        # An account that has a Discord identity already keeps its own.
        Identity.objects.get_or_create(account=account, defaults={"user_disc_id": invitation.user_disc_id})
    server_id = invitation.server_disc_id
    working = in_force(Grant.objects.filter(server_disc_id=server_id, account=account))
    before = working[0].role if working else NO_ACCESS
    after = before
    if before != Role.MANAGER or invitation.role == Role.MANAGER:
        after = invitation.role
        fields = {"role": after, **sponsorship(invitation.invited_by)}
        Grant.objects.update_or_create(server_disc_id=server_id, account=account, defaults=fields)
    summary = line("accepted", inviter=Author.of(invitation.invited_by).name)
    record_event(server_id, Kind.ACCESS, Author.of(account), summary, before, after)
    return account
