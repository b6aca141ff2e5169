"""A persona's reward and punish switches, and a server's capabilities."""

from collections.abc import Iterable, Sequence

from django.utils.translation import gettext as _

from conditioning_admin.models.bot import Persona, Server
from conditioning_admin.models.bot_settings import PersonaConfig
from conditioning_admin.models.changes import Change, Entry, Kind
from conditioning_admin.prompt.rules import REWARD
from conditioning_admin.prompt.slots import Learner
from conditioning_admin.queries import refs
from conditioning_admin.queries.capabilities import Capability
from conditioning_admin.services.changes.authors import Author
from conditioning_admin.services.changes.flags import Flag, notify_bot
from conditioning_admin.services.changes.journal import Journal, new_change


def set_switch(
    server: Server, learners: Sequence[Learner], kind: str, enabled: bool, author: Author
) -> Change | None:
    """None when every one of them was set that way already."""
    what = _("Rewards") if kind == REWARD else _("Punishments")

    def label(name: str) -> str:
        return _("%(what)s for %(persona)s") % {"what": what, "persona": name}

    owners = refs.current_refs(Persona, (learner.id for learner in learners))
    table, column = PersonaConfig._meta.db_table, f"{kind}_conditioning_enabled"
    flags = [
        Flag(owners[one.id], table, column, True, label(one.name)) for one in learners if one.id in owners
    ]
    subject = label(learners[0].name if len(learners) == 1 else _("all personas"))
    return _set(server, Kind.SWITCH, subject, flags, enabled, author, (learner.name for learner in learners))


def set_capability(server: Server, capability: Capability, enabled: bool, author: Author) -> Change | None:
    flag = Flag(
        refs.ref_of(server), capability.table, capability.column, capability.default, capability.label
    )
    return _set(server, Kind.CAPABILITY, capability.label, [flag], enabled, author)


def _set(
    server: Server,
    kind: Kind,
    subject: str,
    flags: list[Flag],
    enabled: bool,
    author: Author,
    persona_names: Iterable[str] = (),
) -> Change | None:
    before, after = (_("off"), _("on")) if enabled else (_("on"), _("off"))
    change = new_change(
        server.server_disc_id,
        kind,
        author,
        _("%(subject)s switched %(state)s") % {"subject": subject, "state": after},
        server_ref=refs.ref_of(server),
        before=before,
        after=after,
    )

    def write(batch: Sequence[Flag]) -> list[Entry]:
        different = [flag for flag in batch if flag.read(lock=True) != enabled]
        present = refs.present(flag.owner for flag in different)
        different = [flag for flag in different if flag.owner in present]
        for flag in different:
            flag.write(enabled)
        if different:
            notify_bot(server.server_disc_id)
        return [flag.entry(not enabled, enabled) for flag in different]

    journal = Journal(change, persona_names)
    journal.run(flags, write)
    return change if journal.written else None
