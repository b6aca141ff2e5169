from django.db.models import QuerySet

from conditioning_admin.models.accounts import Invitation


def open_invitations(server_disc_id: str) -> QuerySet[Invitation]:
    """Those that can still be accepted, newest first."""
    return Invitation.unexpired(server_disc_id=server_disc_id).select_related("invited_by").order_by("-pk")
