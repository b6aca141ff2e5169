"""The worker's look at the bot, and ours at the past."""

from conditioning_admin.bot.rows import group_keys
from conditioning_admin.feedback.plans import plan_prune
from conditioning_admin.history.models import Version
from conditioning_admin.history.queries import prompt_at
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.block import build_block
from conditioning_admin.review import following
from conditioning_admin.rules import watching
from tests.support import bot


def work():
    watching.watch()
    watching.note_watching()
    watching.compare()
    following.pass_on()


def raw_block_at(persona, moment):
    return build_block(prompt_at(bot.lineage(persona), moment).slots).text


def newest():
    following.pass_on()
    return Version.objects.latest("pk")


def steps_of(version):
    return sorted(step for step, _kind, _row_id in version.steps)


def keys_of(persona, *reasons):
    return group_keys(bot.lineage(persona).rows.filter(reason_text__in=reasons))


def apply(plan):
    return apply_plan(plan, Author.shell()).change


def prune(persona, *reasons):
    return apply(plan_prune(bot.lineage(persona).server, keys_of(persona, *reasons)))
