"""The list of servers, and one server's overview."""

from collections import defaultdict
from collections.abc import Collection

from conditioning_admin.bot.models_bot import Persona


def personas_by_server(discord_ids: Collection[str]) -> dict[str, list[tuple[int, str]]]:
    personas = Persona.objects.filter(server__server_disc_id__in=discord_ids).order_by("is_alter", "pk")
    found = defaultdict(list)
    for discord_id, pk, name in personas.values_list("server__server_disc_id", "pk", "persona_nickname"):
        found[discord_id].append((pk, name))
    return found
