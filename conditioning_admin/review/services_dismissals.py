"""Hides findings and brings them back. Neither touches the bot's tables."""

from collections.abc import Collection

from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.levels import Level
from conditioning_admin.review.models_findings import Dismissal
from conditioning_admin.review.summarising import apply_dismissals


def dismiss(server_id: str, marks: Collection[str], author: Author | None = None) -> None:
    """Takes the `marks` of any number of findings. With no `author`, it acts as the command line does."""
    (author or Author.shell()).require(Level.MANAGER, server_id)
    dismissals = [Dismissal(server_disc_id=server_id, mark=mark) for mark in marks]
    Dismissal.objects.bulk_create(dismissals, ignore_conflicts=True)
    apply_dismissals(server_id)


def restore(server_id: str, marks: Collection[str], author: Author | None = None) -> None:
    (author or Author.shell()).require(Level.MANAGER, server_id)
    Dismissal.objects.filter(server_disc_id=server_id, mark__in=marks).delete()
    apply_dismissals(server_id)
