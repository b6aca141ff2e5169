"""The invitations that can still be accepted."""

from django.db.models import QuerySet

from conditioning_admin.permissions.models_accounts import Invitation


def live_invitations() -> QuerySet[Invitation]:
    """An invitation lapses when it expires, and when whoever made it is no longer an operator."""
    return Invitation.unexpired(invited_by__is_superuser=True, invited_by__is_active=True)


def open_invitations(server_disc_id: str) -> QuerySet[Invitation]:
    """A server's live invitations, newest first."""
    invitations = live_invitations().filter(server_disc_id=server_disc_id)
    return invitations.select_related("invited_by").order_by("-pk")
