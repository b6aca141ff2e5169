"""Grants and revokes access to a server."""

from django.db import transaction
from django.utils.translation import gettext as _

from conditioning_admin.levels import Level
from conditioning_admin.log_lines import NO_ACCESS, line
from conditioning_admin.models.access import Grant, Role
from conditioning_admin.models.changes import Kind
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.changes.journal import record_event


def holder_of(grant: Grant) -> str:
    return Author.of(grant.account).name if grant.account else _("Discord user %s") % grant.user_disc_id


def record_grant(grant: Grant, author: Author, old_role: str | None = None) -> None:
    summary = line("granted", holder=holder_of(grant))
    record_event(grant.server_disc_id, Kind.ACCESS, author, summary, old_role or NO_ACCESS, grant.role)


@transaction.atomic
def share(server_disc_id: str, user_disc_id: str, author: Author) -> bool:
    """Lets a Discord user look. False if they have a grant already."""
    author.require(Level.MANAGER, server_disc_id)
    grant, is_new = Grant.objects.get_or_create(
        server_disc_id=server_disc_id, user_disc_id=user_disc_id, defaults={"role": Role.VIEWER}
    )
    if is_new:
        record_grant(grant, author)
    return is_new


@transaction.atomic
def revoke(grant: Grant, author: Author) -> None:
    is_shared_by_a_manager = grant.role == Role.VIEWER and bool(grant.user_disc_id)
    author.require(Level.MANAGER if is_shared_by_a_manager else Level.OPERATOR, grant.server_disc_id)
    if Grant.objects.filter(pk=grant.pk).delete()[0]:
        summary = line("revoked", holder=holder_of(grant))
        record_event(grant.server_disc_id, Kind.ACCESS, author, summary, grant.role, NO_ACCESS)
