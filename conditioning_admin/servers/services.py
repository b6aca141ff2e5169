"""What a manager sets for a server: its name, its capabilities and its personas' switches."""

from collections.abc import Iterable, Sequence

from django.conf import settings
from django.utils import translation

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Persona, PersonaConfig, Server
from conditioning_admin.bot.settings import LACKS_GRANT, Capability, lacks_grant
from conditioning_admin.discord.models import ServerProfile
from conditioning_admin.errors import Refused
from conditioning_admin.ledger.flags import Flag, lineages_of, notify_bot
from conditioning_admin.ledger.log import Written, new_change, record_event
from conditioning_admin.ledger.log_lines import line, state_of
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.writing import Journal
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Level
from conditioning_admin.prompt.bot_rules import REWARD
from conditioning_admin.prompt.slots import PromptPersona

# Discord will not reach these ids until the 2080s, so they are nobody's.
DEMO_SERVER_ID = "9000000000000000000"


def is_demo(server_disc_id: str) -> bool:
    return server_disc_id == DEMO_SERVER_ID and not settings.ATTACHED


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


def set_switch(
    server: Server, prompt_personas: Sequence[PromptPersona], kind: str, enabled: bool, author: Author
) -> Change | None:
    """Turns the personas' rewards or punishments on or off. None if all were set that way already."""
    author.require(Level.MANAGER, server.server_disc_id)
    owners = refs.current_refs(Persona, [persona.id for persona in prompt_personas])
    section = "Rewards" if kind == REWARD else "Punishments"
    table, column = PersonaConfig._meta.db_table, f"{kind}_conditioning_enabled"
    flags = [
        Flag(owners[persona.id], table, column, default=True, label=f"{section} for {persona.name}")
        for persona in prompt_personas
        if persona.id in owners
    ]
    if len(prompt_personas) == 1:
        summary = line(f"{kind}_{state_of(enabled)}", persona=prompt_personas[0].name)
    else:
        summary = line(f"all_{kind}_{state_of(enabled)}")
    persona_names = [persona.name for persona in prompt_personas]
    return _set_flags(server, Kind.SWITCH, summary, flags, enabled, author, persona_names)


def set_capability(server: Server, capability: Capability, enabled: bool, author: Author) -> Change | None:
    with translation.override(None):
        label = capability.label
    flag = Flag(refs.ref_of(server), capability.table, capability.column, capability.default, label)
    author.require(flag.level_needed, server.server_disc_id)
    if lacks_grant(capability):
        raise Refused(str(LACKS_GRANT))
    summary = line(f"capability_{state_of(enabled)}", label=label)
    return _set_flags(server, Kind.CAPABILITY, summary, [flag], enabled, author)


def _set_flags(
    server: Server,
    kind: Kind,
    summary: str,
    flags: list[Flag],
    enabled: bool,
    author: Author,
    persona_names: Iterable[str] = (),
) -> Change | None:
    before, after = state_of(not enabled), state_of(enabled)
    server_ref = refs.ref_of(server)
    change = new_change(
        server.server_disc_id, kind, author, summary, server_ref=server_ref, before=before, after=after
    )

    def write(batch: Sequence[Flag]) -> Written:
        different = [flag for flag in batch if flag.read(lock=True) != enabled]
        present = refs.present(flag.owner_ref for flag in different)
        saved = []
        for flag in different:
            if flag.owner_ref in present:
                flag.write(enabled)
                saved.append(flag.saved(enabled))
        if saved:
            notify_bot(server.server_disc_id)
        return Written(len(saved), flags=saved)

    journal = Journal(change, persona_names, lineages_of(server))
    journal.run(flags, write)
    return change if journal.written else None
