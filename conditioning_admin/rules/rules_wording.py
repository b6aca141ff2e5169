"""Each kind of rule in words."""

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from conditioning_admin.rules.guard_rules import RuleKind
from conditioning_admin.rules.models import Rule

PURPOSES = {
    RuleKind.MEMBER: gettext_lazy("Everything from one member or persona, for a while or until lifted."),
    RuleKind.BANNED: gettext_lazy("Feedback from anyone on the bot's blacklist for this server."),
    RuleKind.WORDS: gettext_lazy("A reason or food with one of your keywords, written as in AutoMod."),
    RuleKind.PRUNED: gettext_lazy("A reason that was pruned with “keep it out”, whoever posts it again."),
    RuleKind.SUSPICIOUS: gettext_lazy("Text that leaves its slot, poses as the system or hides characters."),
    RuleKind.SLOT_LIMIT: gettext_lazy("Feedback that would give one member too many slots to themselves."),
    RuleKind.APPROVAL: gettext_lazy("Every reason or food that is new, until a manager approves it."),
}

_HOLDS = {
    RuleKind.MEMBER: gettext_lazy("When %(member)s gives feedback, hold it."),
    RuleKind.BANNED: gettext_lazy("When feedback is from a member whom the bot has banned, hold it."),
    RuleKind.WORDS: gettext_lazy("When a reason or food has one of these keywords, hold it."),
    RuleKind.PRUNED: gettext_lazy("When a reason that is kept out is posted again, hold it."),
    RuleKind.SUSPICIOUS: gettext_lazy(
        "When text leaves its slot, poses as the system or hides characters, hold it."
    ),
    RuleKind.APPROVAL: gettext_lazy("When a reason or food is new, hold it until a manager approves."),
}
_ALERTS = {
    RuleKind.MEMBER: gettext_lazy("When %(member)s gives feedback, only alert us."),
    RuleKind.BANNED: gettext_lazy("When feedback is from a member whom the bot has banned, only alert us."),
    RuleKind.WORDS: gettext_lazy("When a reason or food has one of these keywords, only alert us."),
    RuleKind.PRUNED: gettext_lazy("When a reason that is kept out is posted again, only alert us."),
    RuleKind.SUSPICIOUS: gettext_lazy(
        "When text leaves its slot, poses as the system or hides characters, only alert us."
    ),
    RuleKind.APPROVAL: gettext_lazy("When a reason or food is new, only alert us."),
}


def sentence(rule: Rule) -> str:
    """What the rule does, in one sentence. For a rule about a member, the caller fills in `%(member)s`."""
    kind = RuleKind(rule.kind)
    if kind is RuleKind.SLOT_LIMIT:
        return _slot_limit_sentence(rule.limit or 0, rule.holds)
    if rule.holds:
        return str(_HOLDS[kind])
    return str(_ALERTS[kind])


def saved_message(rule: Rule) -> str:
    if not rule.is_on:
        return _("Rule saved. It is turned off.")
    return _("Rule saved. It judges what arrives from now on.")


def _slot_limit_sentence(limit: int, holds: bool) -> str:
    if holds:
        text = ngettext(
            "When feedback would leave a member alone in more than %(limit)s slot of a section, hold it.",
            "When feedback would leave a member alone in more than %(limit)s slots of a section, hold it.",
            limit,
        )
    else:
        text = ngettext(
            "When feedback leaves a member alone in more than %(limit)s slot of a section, only alert us.",
            "When feedback leaves a member alone in more than %(limit)s slots of a section, only alert us.",
            limit,
        )
    return text % {"limit": limit}
