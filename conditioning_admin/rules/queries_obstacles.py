"""Finds the rules that cannot do what they say, so that nobody trusts a dead one."""

from collections.abc import Sequence

from django.conf import settings
from django.utils import timezone

from conditioning_admin.bot import sql
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.history.queries import gaps_between
from conditioning_admin.installation.queries_identity import key_mark
from conditioning_admin.installation.status import worker_is_running
from conditioning_admin.rules.guard_keyword_lists import has_a_mistake
from conditioning_admin.rules.models import Obstacle, Rule
from conditioning_admin.rules.queries import limited_to, persona_refs, present_actors

_CAN_HOLD = """
    SELECT bool_and(has_table_privilege('conditioning_history', privilege))
           AND current_setting('transaction_read_only') = 'off'
    FROM unnest(ARRAY['INSERT', 'UPDATE', 'DELETE']) AS privilege
"""


def obstacles(server: Server, rules: Sequence[Rule]) -> dict[int, Obstacle]:
    """By the rule's id. One that a manager has turned off, or that has ended, has none."""
    found = {rule.pk: Obstacle.SUSPENDED for rule in rules if rule.is_suspended}
    standing = [rule for rule in rules if rule.is_on and not rule.has_ended]
    if not standing:
        return found
    to_holding, to_judging = obstacle_to_holding(), obstacle_to_judging()
    actors = present_actors(rule.subject for rule in standing)
    personas = persona_refs(server) if any(rule.personas for rule in standing) else {}
    for rule in standing:
        if rule.subject and rule.subject not in actors and not rule.member_digest.startswith(key_mark()):
            found[rule.pk] = Obstacle.MEMBER_GONE
        elif rule.personas and personas.keys().isdisjoint(limited_to(server, rule, personas)):
            found[rule.pk] = Obstacle.PERSONA_GONE
        elif obstacle := (to_holding if rule.holds else None) or to_judging:
            found[rule.pk] = obstacle
        elif rule.is_failing:
            found[rule.pk] = Obstacle.FAILING
        elif rule.words and has_a_mistake(rule.words):
            found[rule.pk] = Obstacle.BAD_KEYWORD
    return found


def obstacle_to_holding() -> Obstacle | None:
    if settings.READ_ONLY:
        return Obstacle.READ_ONLY
    if settings.ATTACHED and not sql.fetch(_CAN_HOLD, [])[0][0]:
        return Obstacle.CANNOT_WRITE
    return None


def obstacle_to_judging() -> Obstacle | None:
    """Standalone, a gesture is judged as it is recorded."""
    now = timezone.now()
    if settings.ATTACHED and (not worker_is_running() or gaps_between(now, now)):
        return Obstacle.NOT_WATCHING
    return None
