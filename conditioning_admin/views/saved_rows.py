"""A change's entries, as far as they may still be shown."""

from dataclasses import dataclass

from conditioning_admin.models.bot import Server
from conditioning_admin.models.changes import Entry
from conditioning_admin.prompt.rows import Row
from conditioning_admin.queries import refs
from conditioning_admin.queries.members import people
from conditioning_admin.queries.names import Directory, Person
from conditioning_admin.services.changes import flags
from conditioning_admin.services.changes.entries import edit_of


@dataclass(frozen=True)
class SavedRow:
    """With no person, the actor or server is gone, and so are their words."""

    change_id: int
    person: Person | None = None
    before: Row | None = None
    after: Row | None = None


def saved_rows(server_disc_id: str, entries: list[Entry]) -> tuple[list[SavedRow], Directory | None]:
    """The entries come with their batch and change."""
    entries = [one for one in entries if (one.before or one.after) and not flags.is_flag(one)]
    server = Server.objects.filter(server_disc_id=server_disc_id).first()
    directory = Directory(server) if server else None
    present = refs.present(entry.subject for entry in entries)
    named = people(directory, map(refs.actor_of, present)) if directory else {}
    found = []
    for entry in entries:
        change = entry.batch.change
        if (
            server
            and change.server_ref == refs.ref_of(server)
            and entry.subject in present
            and not change.has_expired
        ):
            found.append(SavedRow(change.pk, named.get(refs.actor_of(entry.subject)), *edit_of(entry)))
        else:
            found.append(SavedRow(change.pk))
    return found, directory
