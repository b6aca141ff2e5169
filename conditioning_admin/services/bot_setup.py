"""Standalone, a bot declares its servers and personas. Declaring one again changes nothing."""

from django.db import transaction
from django.utils.translation import gettext as _

from conditioning_admin.errors import Refused
from conditioning_admin.log_lines import line
from conditioning_admin.models.access import ServerProfile
from conditioning_admin.models.bot import Persona, Server
from conditioning_admin.models.changes import Kind
from conditioning_admin.prompt.slots import Learner
from conditioning_admin.queries.personas import learners, match_name
from conditioning_admin.queries.rows import server_rows
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.changes.journal import record_event, require_writable


def ensure_server(server_id: str, name: str | None, author: Author) -> tuple[ServerProfile, bool]:
    """Also says whether it is new. A name that its managers chose stays in front of the bot's."""
    require_writable()
    with transaction.atomic():
        is_new = Server.objects.get_or_create(server_disc_id=server_id)[1]
        profile, _is_new = ServerProfile.objects.update_or_create(
            server_disc_id=server_id, defaults={"discord_name": name} if name else {}
        )
        if is_new:
            record_event(server_id, Kind.SERVER, author, line("added_server"))
    return profile, is_new


def ensure_persona(server: Server, name: str, lineage: int | None, author: Author) -> tuple[Learner, bool]:
    """Also says whether it is new. The server's first persona is its main one."""
    require_writable()
    with transaction.atomic():
        Server.objects.select_for_update().filter(pk=server.pk).first()
        others = learners(server)
        if existing := match_name(others, name):
            if lineage not in (None, existing.lineage):
                raise Refused(_("That persona exists already, with the lineage %s.") % existing.lineage)
            return existing, False
        made = Persona.objects.create(
            server=server,
            persona_nickname=name,
            is_alter=server.personas.filter(is_alter=False).exists(),
            persona_lineage_id=_unused_lineage(server, others) if lineage is None else lineage,
        )
        record_event(server.server_disc_id, Kind.SERVER, author, line("added_persona", persona=name))
    return Learner(made.pk, name, made.persona_lineage_id), True


def _unused_lineage(server: Server, personas: list[Learner]) -> int:
    """Nor one that orphaned rows have: the new persona would inherit them."""
    used = {persona.lineage for persona in personas}
    used.update(server_rows(server).values_list("persona_lineage_id", flat=True).distinct())
    return next(number for number in range(1, len(used) + 2) if number not in used)
