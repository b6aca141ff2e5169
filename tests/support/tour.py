"""Every page and fragment that a GET can fetch, taken from the URL configuration."""

from django.urls import URLPattern, get_resolver, reverse

from conditioning_admin.bot.rows import Actor
from conditioning_admin.ledger.models import Change
from tests.support import bot


def every_page(client, server, persona):
    """The response at each address. The server needs at least one row and one change."""
    row = bot.lineage(persona).rows.latest("pk")
    values = {
        "server_id": server.server_disc_id,
        "persona_id": persona.pk,
        "where": f"personas/{persona.pk}",
        "actor": Actor(row.user_id, row.actor_persona_id),
        "row_id": row.pk,
        "change_id": Change.objects.filter(server_disc_id=server.server_disc_id).latest("pk").pk,
    }
    urls = [
        reverse(pattern.name, kwargs={name: values[name] for name in pattern.pattern.converters})
        for pattern in get_resolver("conditioning_admin.urls").url_patterns
        if isinstance(pattern, URLPattern) and pattern.pattern.converters.keys() <= values.keys()
    ]
    responses = {url: client.get(url) for url in urls}
    return {url: response for url, response in responses.items() if response.status_code == 200}
