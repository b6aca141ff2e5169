"""Rules, the bot's gestures as they are made now, and the worker's look at them."""

from django.conf import settings
from django.utils import timezone

from conditioning_admin.bot.models import ConditioningRow, PersonalizationBlacklist
from conditioning_admin.bot.rows import Actor
from conditioning_admin.ledger.models import HeldRow
from conditioning_admin.permissions.authors import Author
from conditioning_admin.rules.kinds import RuleKind
from conditioning_admin.rules.services import RuleDraft, make_rule
from tests.support import bot

_UPSERT = bot.UPSERT.replace("user_id)", "user_id, action_text)", 1).replace("%s)", "%s, %s)")


def add_rule(server, kind, **fields):
    return make_rule(server, RuleDraft(RuleKind(kind), **fields), Author.shell())


def as_actor(member):
    return Actor(member.pk, None)


def gives(target, member, reason, action="hug", food=None):
    """The bot's own upsert, dated now."""
    started = timezone.now()
    values = bot.upsert_values(target, member, reason, action)
    bot.sql(_UPSERT, [*values, food])
    if not settings.ATTACHED:
        # SQLite's own clock stops at milliseconds, which could put the row before a rule made just now.
        row = bot.table(ConditioningRow).filter(
            persona_lineage_id=values[1], action_key=action, reason_normalized=values[5], user=member
        )
        row.filter(server_id=target.server_id).update(updated_at=started)
        row.filter(server_id=target.server_id, count=1).update(created_at=started)


def ban(server, member):
    bot.create(PersonalizationBlacklist, server=server, user_disc_id=member.user_disc_id)


def held_reasons():
    return sorted(HeldRow.objects.values_list("reason", flat=True))


def hold_member(server, actor, until, author):
    return make_rule(server, RuleDraft(RuleKind.MEMBER, actor=actor, until=until), author)
