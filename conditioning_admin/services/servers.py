from django.utils.translation import gettext as _

from conditioning_admin.models.access import ServerProfile
from conditioning_admin.models.changes import Kind
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.changes.journal import record_event


def rename(server_disc_id: str, display_name: str, author: Author) -> ServerProfile:
    """An empty name goes back to Discord's, or to the id."""
    profile, _is_new = ServerProfile.objects.get_or_create(server_disc_id=server_disc_id)
    if profile.display_name != display_name:
        old_name, profile.display_name = profile.name, display_name
        profile.save(update_fields=["display_name"])
        record_event(server_disc_id, Kind.SERVER, author, _("Renamed the server"), old_name, profile.name)
    return profile
