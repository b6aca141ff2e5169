"""Each kind of change in one line, as a manager would make it."""

from conditioning_admin.bot.models import ConditioningRow
from conditioning_admin.bot.rows import read_rows
from conditioning_admin.feedback import plans
from conditioning_admin.ledger import pins
from conditioning_admin.ledger.book import IfChanged, Plan, removals
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import HeldRow, Kind
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.bot_rules import BOT_ACTIONS
from conditioning_admin.prompt.gestures import Gesture, Party
from conditioning_admin.prompt.rows import Row
from conditioning_admin.prompt.text import normalize
from conditioning_admin.rules import holding
from tests.support import bot

A_ROW = Row(None, 0, "reward", "hug", "", "", None, 1, None, None, None, None)


def applied(plan, author=None):
    return apply_plan(plan, author or Author.shell()).change


def rows(persona, reason=None):
    found = read_rows(bot.lineage(persona).rows.order_by("pk"))
    return [row for row in found if reason is None or row.normalized == normalize(reason)]


def keys(persona, *reasons):
    return {row.group_key for reason in reasons for row in rows(persona, reason)}


def prune(persona, *reasons):
    return applied(plans.plan_prune(bot.lineage(persona).server, keys(persona, *reasons)))


def merge(persona, into, other):
    """A rewording into a wording that exists."""
    return reword(persona, other, into)


def teach(persona, member, reason, **options):
    actor, target = Party("", member_id=member.user_disc_id), Party("", persona_id=persona.pk)
    gesture = Gesture(actor, target, BOT_ACTIONS["hug"], reason)
    return applied(plans.plan_gesture(bot.lineage(persona), gesture, member.pk, None, **options))


def reword(persona, reason, new_reason, new_foods=None):
    [key] = keys(persona, reason)
    return applied(plans.plan_reword(bot.lineage(persona), key, new_reason, new_foods))


def pin(persona, *reasons):
    return applied(pins.plan_pin(bot.lineage(persona), keys(persona, *reasons)))


def unpin(persona, *reasons):
    return applied(pins.plan_unpin(bot.lineage(persona), keys(persona, *reasons)))


def plan_hold(persona, reason=None):
    catches = [holding.Catch(row, None, "words") for row in rows(persona, reason)]
    return holding.plan_hold(bot.lineage(persona).server, catches)


def hold(persona, reason=None, author=None):
    return applied(plan_hold(persona, reason), author)


def approve(persona, **conditions):
    return applied(holding.plan_approve(bot.lineage(persona).server, HeldRow.objects.filter(**conditions)))


def discard(persona, **conditions):
    return applied(holding.plan_discard(bot.lineage(persona).server, HeldRow.objects.filter(**conditions)))


def counts():
    return {row["reason_text"]: row["count"] for row in bot.all_rows()}


def held_counts():
    return dict(HeldRow.objects.values_list("reason", "times"))


def total():
    return sum(row["count"] for row in bot.all_rows())


def backup():
    return list(bot.table(ConditioningRow).all())


def restore(saved):
    """Only the data, which we cannot see."""
    bot.table(ConditioningRow).all().delete()
    bot.table(ConditioningRow).bulk_create(saved)


def plan_actor_removal(server, actor, within):
    """As the page plans it."""
    rows = read_rows(within.filter(actor.rows, server_id=server.pk))
    return Plan(server, Kind.REMOVE_ACTOR, line("removed_member"), removals(rows), IfChanged.FOLLOW)
