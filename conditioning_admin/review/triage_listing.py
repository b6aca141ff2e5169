"""Keeps one summary for each of the bot's servers, and none for a server that has gone."""

from collections.abc import Collection, Iterable

from conditioning_admin.bot import refs
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.rows import chunks
from conditioning_admin.review.models import ServerSummary
from conditioning_admin.review.summaries import (
    listed_servers,
    names_in,
    persona_names_of,
    profiles_of,
    sort_name_of,
)

# More than one, since a server can be committed after one with a higher id.
_NEWEST_COMPARED = 20


def match_the_bot() -> None:
    """Compares every server. One that has been deleted and made again gets a fresh summary."""
    # Ours are read first, so that a server which another process lists meanwhile is not taken to be gone.
    known = dict(ServerSummary.objects.values_list("server_disc_id", "server_ref"))
    unlisted = []
    for server in listed_servers().order_by("pk"):
        if known.get(server.server_disc_id) == refs.ref_of(server):
            del known[server.server_disc_id]
        else:
            unlisted.append(server)
    for gone in chunks(known, 500):
        ServerSummary.objects.filter(server_disc_id__in=gone).delete()
    for servers in chunks(unlisted, 500):
        _add(servers)


def list_new_servers(among: Collection[str] | None) -> None:
    """Lets a page list a server before the worker has met it. It compares only the newest of `among`."""
    servers = listed_servers()
    if among is not None:
        servers = servers.filter(server_disc_id__in=among)
    newest = _refs_by_id(servers.order_by("-pk")[:_NEWEST_COMPARED])
    known = ServerSummary.objects.filter(server_disc_id__in=newest)
    if dict(known.values_list("server_disc_id", "server_ref")) != newest:
        match_the_bot()


def all_exist(summaries: Iterable[ServerSummary]) -> bool:
    known = {summary.server_disc_id: summary.server_ref for summary in summaries}
    servers = listed_servers().filter(server_disc_id__in=known)
    return known == _refs_by_id(servers)


def _refs_by_id(servers: Iterable[Server]) -> dict[str, str]:
    return {server.server_disc_id: refs.ref_of(server) for server in servers}


def summary_of(server: Server) -> ServerSummary:
    """Lists the server first, if need be."""
    summaries = ServerSummary.objects.filter(server_disc_id=server.server_disc_id)
    summary = summaries.first()
    if summary is not None and summary.server_ref == refs.ref_of(server):
        return summary
    summaries.exclude(server_ref=refs.ref_of(server)).delete()
    _add([server])
    return summaries.get()


def _add(servers: Collection[Server]) -> None:
    profiles = profiles_of([server.server_disc_id for server in servers])
    persona_names = persona_names_of([server.pk for server in servers])
    summaries = []
    for server in servers:
        summaries.append(
            ServerSummary(
                server_disc_id=server.server_disc_id,
                server_ref=refs.ref_of(server),
                sort_name=sort_name_of(profiles[server.server_disc_id]),
                names=names_in(profiles[server.server_disc_id]),
                persona_names=persona_names[server.pk],
            )
        )
    ServerSummary.objects.bulk_create(summaries, ignore_conflicts=True)
