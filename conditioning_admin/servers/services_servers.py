"""A server's name and icon, as its managers or Discord give them."""

from collections.abc import Sequence

from conditioning_admin.discord.objects import Guild
from conditioning_admin.ledger.changes_log import record_event
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Kind
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.levels import Level
from conditioning_admin.permissions.models import ServerProfile
from conditioning_admin.rules.models_watching import Notice

_LONGEST_NAME = 200


def rename(server_disc_id: str, display_name: str, author: Author) -> ServerProfile:
    """An empty name goes back to Discord's, or to the id."""
    author.require(Level.MANAGER, server_disc_id)
    profile, _is_new = ServerProfile.objects.get_or_create(server_disc_id=server_disc_id)
    if profile.display_name != display_name:
        old_name = profile.name
        profile.display_name = display_name
        profile.save(update_fields=["display_name"])
        record_event(server_disc_id, Kind.SERVER, author, line("renamed_server"), old_name, profile.name)
    return profile


def remember_guilds(guilds: Sequence[Guild]) -> None:
    """Keeps Discord's names and icons, and writes only those that changed."""
    guild_ids = [guild.id for guild in guilds]
    profiles = ServerProfile.objects.filter(server_disc_id__in=guild_ids)
    known = set(profiles.values_list("server_disc_id", "discord_name", "icon_url"))
    for guild in guilds:
        name = guild.name[:_LONGEST_NAME]
        if (guild.id, name, guild.icon_url) not in known:
            fields = {"discord_name": name, "icon_url": guild.icon_url}
            ServerProfile.objects.update_or_create(server_disc_id=guild.id, defaults=fields)
            Notice.objects.create(server_disc_id=guild.id)
