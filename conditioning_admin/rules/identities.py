"""Keeps rules and trust with the same member and the same feedback, whatever ids the bot gives them."""

from collections.abc import Mapping

from django.db.models import Q

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import BotUser, Server
from conditioning_admin.bot.rows import Actor, chunks
from conditioning_admin.installation import status
from conditioning_admin.installation.secrets import key_mark, member_digest
from conditioning_admin.rules.models import Rule, TrustedMember
from conditioning_admin.rules.queries import lineages_of

_NAMING_A_MEMBER = (Rule, TrustedMember)


def recognise(server: Server, member_ids: Mapping[int, str]) -> None:
    """Points holds and trust at these users, if they are members who have come back with a new serial id."""
    user_ids = {member_digest(server.server_disc_id, member_id): pk for pk, member_id in member_ids.items()}
    for model in _NAMING_A_MEMBER:
        for digests in chunks(user_ids):
            theirs = model.objects.filter(server_disc_id=server.server_disc_id, member_digest__in=digests)
            for pk, actor_ref, digest in theirs.values_list("pk", "actor_ref", "member_digest"):
                current = refs.current_refs(BotUser, [user_ids[digest]]).get(user_ids[digest], actor_ref)
                if current != actor_ref:
                    model.objects.filter(pk=pk).update(actor_ref=current)


def recognised_ref(server: Server, actor: Actor) -> str:
    """The reference by which any hold or trust of this actor names them. Empty if they are gone."""
    recognise(server, dict(BotUser.objects.filter(pk=actor.user_id or 0).values_list("pk", "user_disc_id")))
    return refs.ref_of_actor(actor) or ""


def digest_for(server_disc_id: str, actor_ref: str) -> str:
    """Empty unless the reference is to a member whom the bot has."""
    user = BotUser.objects.filter(pk=refs.actor_of(actor_ref).user_id or 0).first()
    if user is None or refs.ref_of(user) != actor_ref:
        return ""
    return member_digest(server_disc_id, user.user_disc_id)


def note_lineages(server: Server, rule: Rule) -> None:
    """Call this on a saved rule whose personas may have changed."""
    found = lineages_of(server, rule, refs.persona_refs(server)), refs.ref_of(server)
    if rule.personas and found != (rule.lineages, rule.server_ref):
        rule.lineages, rule.server_ref = found
        stored = Rule.objects.filter(pk=rule.pk, personas=rule.personas)
        stored.update(lineages=rule.lineages, server_ref=rule.server_ref)


def renew() -> None:
    """A job of the worker. A persona can change its lineage, and the operator can change SECRET_KEY."""
    if status.is_without_its_bot():
        return
    outdated = Q(actor_ref__startswith="user:") & ~Q(member_digest__startswith=key_mark())
    for model in _NAMING_A_MEMBER:
        naming = model.objects.filter(outdated)
        for pk, server_id, actor_ref in naming.values_list("pk", "server_disc_id", "actor_ref"):
            if digest := digest_for(server_id, actor_ref):
                model.objects.filter(pk=pk).update(member_digest=digest)
    for rule in Rule.objects.exclude(personas=[]):
        if server := Server.objects.filter(server_disc_id=rule.server_disc_id).first():
            note_lineages(server, rule)
