"""The worker's job that finds what leaves no new time behind: deletions, renames and switches."""

from django.db import transaction

from conditioning_admin.bot.rows import chunks
from conditioning_admin.history.models import History
from conditioning_admin.rules import watching_notices
from conditioning_admin.rules.models_watching import ServerOutline
from conditioning_admin.rules.probes import lineage_outlines
from conditioning_admin.rules.watching import guarded_servers

# Few enough for each statement on the bot's database to stay short.
_SERVERS_AT_ONCE = 100


def compare() -> None:
    """Each minute, for the servers that have a rule, a pin, an alert or a history."""
    guarded = guarded_servers() | set(History.objects.values_list("server_disc_id", flat=True))
    remembered = dict(ServerOutline.objects.values_list("server_disc_id", "lineages"))
    for server_ids in chunks(remembered.keys() - guarded):
        ServerOutline.objects.filter(pk__in=server_ids).delete()

    for server_ids in chunks(sorted(guarded), _SERVERS_AT_ONCE):
        outlines = []
        changed = []
        for server_id, present in lineage_outlines(server_ids).items():
            earlier = remembered.get(server_id, {})
            if present != earlier:
                outlines.append(ServerOutline(server_id, present))
            for lineage in present.keys() | earlier.keys():
                if present.get(lineage) != earlier.get(lineage):
                    changed.append((server_id, int(lineage)))
        if outlines:
            _remember(outlines, changed)


@transaction.atomic
def _remember(outlines: list[ServerOutline], changed: list[tuple[str, int]]) -> None:
    ServerOutline.objects.bulk_create(
        outlines, update_conflicts=True, unique_fields=["server_disc_id"], update_fields=["lineages"]
    )
    watching_notices.note_changes(changed)
