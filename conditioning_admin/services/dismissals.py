"""Hides findings and brings them back. Neither touches the bot's tables."""

from collections.abc import Collection

from conditioning_admin.models.findings import Dismissal


def dismiss(server_id: str, marks: Collection[str]) -> None:
    dismissals = [Dismissal(server_disc_id=server_id, mark=mark) for mark in marks]
    Dismissal.objects.bulk_create(dismissals, ignore_conflicts=True)


def restore(server_id: str, marks: Collection[str]) -> None:
    Dismissal.objects.filter(server_disc_id=server_id, mark__in=marks).delete()
