"""A server's rules, and what stands against each of its members."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import Q, QuerySet
from django.utils import timezone

from conditioning_admin.bot import queries_clock, refs
from conditioning_admin.bot.filters import Actor
from conditioning_admin.bot.models import PersonalizationBlacklist, PersonaUserBlock
from conditioning_admin.bot.models_bot import BotUser, Persona, Server
from conditioning_admin.bot.queries_nicknames import privacy_of
from conditioning_admin.bot.rows import chunks, read_rows, server_rows
from conditioning_admin.ledger.models import SavedMove
from conditioning_admin.ledger.models_held import HeldRow
from conditioning_admin.prompt.rows import Row
from conditioning_admin.rules.guard_rules import RuleAction, RuleKind, catch_digest
from conditioning_admin.rules.models import AlertedRow, Rule, TrustedMember


@dataclass(frozen=True)
class PersonaBlock:
    """A persona's own mute or block of a member, made in the bot."""

    persona_name: str
    is_mute: bool
    expires_at: datetime


@dataclass
class Standing:
    hold: Rule | None = None
    """Our rule that holds what they send, if it is on and has not ended."""
    is_trusted: bool = False
    is_banned: bool = False
    """They are on the bot's blacklist for this server."""
    blocks: list[PersonaBlock] = field(default_factory=list)


def rules_of(server: Server) -> QuerySet[Rule]:
    return Rule.objects.filter(server_disc_id=server.server_disc_id).order_by("pk")


def in_force(now: datetime) -> Q:
    return Q(is_on=True) & (Q(until=None) | Q(until__gt=now))


def trusted_of(server: Server) -> QuerySet[TrustedMember]:
    return TrustedMember.objects.filter(server_disc_id=server.server_disc_id).order_by("pk")


def alerted_rows(server: Server) -> dict[int, list[Row]]:
    """By rule id, the latest rows that it has caught without holding them, if they are still there."""
    remembered = list(AlertedRow.objects.filter(rule__in=rules_of(server)))
    rows: dict[int | None, Row] = {}
    for row_ids in chunks({alerted.row_id for alerted in remembered}):
        for stored in read_rows(server_rows(server).filter(pk__in=row_ids)):
            rows[stored.id] = stored

    by_rule = defaultdict(list)
    for alerted in remembered:
        row = rows.get(alerted.row_id)
        if row and catch_digest(row) == alerted.digest:
            by_rule[alerted.rule_id].append(row)
    return dict(by_rule)


def present_actors(subjects: Iterable[str]) -> dict[str, Actor]:
    """Each reference's actor, leaving out anyone whom the bot has deleted or whose id is now another's."""
    not_blank = [subject for subject in subjects if subject]
    return {subject: refs.actor_of(subject) for subject in refs.present(not_blank)}


def persona_refs(server: Server) -> dict[str, Persona]:
    personas = Persona.objects.filter(server_id=server.pk).order_by("is_alter", "pk")
    return {refs.ref_of(persona): persona for persona in personas}


def lineages_of(server: Server, rule: Rule, personas: Mapping[str, Persona]) -> dict[str, int]:
    """The lineage that each of the rule's personas reads, or read before it was deleted."""
    known = rule.lineages if rule.server_ref == refs.ref_of(server) else {}
    known = known | {ref: persona.persona_lineage_id for ref, persona in personas.items()}
    return {ref: known[ref] for ref in rule.personas if ref in known}


def limited_to(server: Server, rule: Rule, personas: Mapping[str, Persona]) -> list[str]:
    """The rule's personas. One that has been deleted gives way to any that read the same feedback."""
    lineages = lineages_of(server, rule, personas)
    found: set[str] = set()
    for ref in rule.personas:
        heirs = [other for other, heir in personas.items() if heir.persona_lineage_id == lineages.get(ref)]
        found.update([ref] if ref in personas or not heirs else heirs)
    return sorted(found)


def known_here(server: Server, actors: Iterable[Actor]) -> set[Actor]:
    """Those who are the server's personas, or have feedback here that is present, held or saved for undo."""
    wanted = set(actors)
    user_ids = [actor.user_id for actor in wanted if actor.user_id]
    with_rows = server_rows(server).filter(user_id__in=user_ids).values_list("user_id", flat=True).distinct()
    known = {Actor(user_id, None) for user_id in with_rows}
    for persona in persona_refs(server).values():
        known.add(Actor(None, persona.pk))

    other_ids = [actor.user_id for actor in wanted - known if actor.user_id]
    others = refs.current_refs(BotUser, other_ids).values()
    held = HeldRow.objects.filter(server_disc_id=server.server_disc_id, subject__in=others)
    saved = SavedMove.objects.filter(batch__change__server_disc_id=server.server_disc_id, subject__in=others)
    for records in (held, saved):
        for subject in records.values_list("subject", flat=True).distinct():
            known.add(refs.actor_of(subject))
    return wanted & known


def banned_among(server: Server, member_ids: Iterable[str | None]) -> set[str]:
    banned: set[str] = set()
    wanted = {member_id for member_id in member_ids if member_id}
    for chunk in chunks(wanted):
        listed = PersonalizationBlacklist.objects.filter(server_id=server.pk, user_disc_id__in=chunk)
        banned.update(listed.values_list("user_disc_id", flat=True))
    return banned


def is_banned(server: Server, member_id: str | None) -> bool:
    """Whether the bot refuses this member's commands on this server."""
    return member_id in privacy_of(server).blacklisted_ids


def standing_of(server: Server, actor: Actor) -> Standing:
    return standings(server, [actor])[actor]


def standings(server: Server, actors: Collection[Actor]) -> dict[Actor, Standing]:
    """Each actor's hold, trust, ban and blocks, in as few queries for a page of members as for one."""
    found = {actor: Standing() for actor in actors}
    now = timezone.now()

    holds = list(rules_of(server).filter(in_force(now), kind=RuleKind.MEMBER, action=RuleAction.HOLD))
    trusted = list(trusted_of(server).values_list("subject", flat=True))
    held = [rule.subject for rule in holds]
    present = present_actors(held + trusted)
    for rule in holds:
        actor = present.get(rule.subject)
        if actor in found:
            found[actor].hold = rule
    for subject in trusted:
        actor = present.get(subject)
        if actor in found:
            found[actor].is_trusted = True

    user_ids = [actor.user_id for actor in actors if actor.user_id]
    by_member_id = {}
    for user in BotUser.objects.filter(pk__in=user_ids):
        by_member_id[user.user_disc_id] = found[Actor(user.pk, None)]
    for member_id in banned_among(server, by_member_id):
        by_member_id[member_id].is_banned = True
    blocks = PersonaUserBlock.objects.filter(
        server_id=server.pk, user_disc_id__in=by_member_id, expires_at__gt=queries_clock.bot_now()
    ).order_by("persona_id")
    columns = ("user_disc_id", "persona__persona_nickname", "block_type", "expires_at")
    for member_id, persona_name, block_type, expires_at in blocks.values_list(*columns):
        block = PersonaBlock(persona_name, is_mute=block_type == "mute", expires_at=expires_at)
        by_member_id[member_id].blocks.append(block)
    return found
