from django import template
from django.db.models import QuerySet

from conditioning_admin.models.accounts import Invitation
from conditioning_admin.services import demo

register = template.Library()
register.filter("is_demo", demo.is_demo)


@register.filter
def open_invitations(server_disc_id: str) -> QuerySet[Invitation]:
    return Invitation.unexpired(server_disc_id=server_disc_id).select_related("invited_by").order_by("-pk")
