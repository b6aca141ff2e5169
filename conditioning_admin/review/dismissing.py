"""Dismisses findings, and reopens them."""

from collections.abc import Collection

from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Level
from conditioning_admin.review.models import Dismissal
from conditioning_admin.review.summarising import apply_dismissals


def dismiss(server_id: str, marks: Collection[str], author: Author) -> None:
    """Takes the `marks` of any number of findings."""
    author.require(Level.MODERATOR, server_id)
    dismissals = [Dismissal(server_disc_id=server_id, mark=mark) for mark in marks]
    Dismissal.objects.bulk_create(dismissals, ignore_conflicts=True)
    apply_dismissals(server_id)


def restore(server_id: str, marks: Collection[str], author: Author) -> None:
    author.require(Level.MODERATOR, server_id)
    Dismissal.objects.filter(server_disc_id=server_id, mark__in=marks).delete()
    apply_dismissals(server_id)
