"""A persona's Lessons page, what is posted from it, and the one tap that turns the rule on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from conditioning_admin.bot.personas import Lineage, prompt_personas
from conditioning_admin.bot.refs import persona_refs
from conditioning_admin.bot.rows import group_keys
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.errors import Invalid
from conditioning_admin.ledger.book import Plan
from conditioning_admin.ledger.diffs import prompt_diffs
from conditioning_admin.ledger.models import Kind
from conditioning_admin.lessons import services
from conditioning_admin.lessons.choice import Lesson, Verdict, unfit
from conditioning_admin.lessons.queries import Limits, Wordings, read_lessons
from conditioning_admin.pages import confirming
from conditioning_admin.pages.responses import page_number, posted_numbers, redirect_back
from conditioning_admin.permissions import access
from conditioning_admin.permissions.access import Need, Request
from conditioning_admin.permissions.authors import Author
from conditioning_admin.prompt.bot_rules import KINDS
from conditioning_admin.prompt.folding import comparable
from conditioning_admin.prompt.pinning import is_chosen_group, is_pinned_group
from conditioning_admin.prompt.rows import Group
from conditioning_admin.prompt.slots import Slots
from conditioning_admin.rules import services as rule_services
from conditioning_admin.rules.kinds import RuleKind
from conditioning_admin.rules.models import Rule
from conditioning_admin.rules.queries import limited_to, rules_of

_IN_A_SECTION = 20
_WORDINGS_LISTED = 8
_LEFT_OUT = {
    Verdict.CHOSEN: gettext_lazy("About to be chosen"),
    Verdict.PINNED: gettext_lazy("Pushed out"),
    Verdict.FILLER: gettext_lazy("Filler is never chosen"),
    Verdict.NO_MEMBERS: gettext_lazy("Only personas gave it"),
    Verdict.ONLY_NEWCOMERS: gettext_lazy("Only new members gave it"),
    Verdict.DISPUTED: gettext_lazy("Members disagree"),
    Verdict.SUSPICIOUS: gettext_lazy("Suspicious text is never chosen"),
    Verdict.ALONE: gettext_lazy("It needs a second member"),
    Verdict.OUTRANKED: gettext_lazy("No slot is left for it"),
}


@dataclass(frozen=True)
class LessonCard:
    lesson: Lesson
    sent: Group | None
    """The first of its groups that is in the prompt."""
    standing: str
    """Why it is in the prompt, or why not."""

    @property
    def shown(self) -> Group:
        return self.sent or self.lesson.groups[0]

    @property
    def wordings(self) -> list[Group]:
        return self.lesson.groups[:_WORDINGS_LISTED]

    @property
    def is_combined(self) -> bool:
        return len({comparable(group.first.reason) for group in self.lesson.readings}) > 1

    @property
    def newcomers(self) -> int:
        return len(self.lesson.members.intersection(self.lesson.community.newcomers))


def summary_of(lineage: Lineage, slots: Slots, wordings: Wordings, limits: Limits) -> dict[str, Any]:
    """What `lessons/lessons.html#summary` shows."""
    return {
        "line_count": len(slots.sent),
        "lesson_count": wordings.lesson_count(slots.sent),
        "best": limits.best.get(lineage.number),
    }


def lessons(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id)
    shows_filler = request.GET.get("show") == "filler"
    slots, wordings, limits = slots_of(lineage), Wordings(lineage.server), Limits(lineage.server)
    found, groups = read_lessons(lineage)
    verdicts = limits.verdicts(lineage.number, found, groups) if lineage.number in limits.best else None
    listed = [lesson for lesson in found if lesson.is_filler == shows_filler]

    by_kind = {kind: [lesson for lesson in listed if lesson.kind == kind] for kind in KINDS}
    page = Paginator(max(by_kind.values(), key=len), _IN_A_SECTION).get_page(page_number(request))
    start = (page.number - 1) * _IN_A_SECTION
    sections = {
        kind: [_card(lesson, slots, verdicts) for lesson in own[start : start + _IN_A_SECTION]]
        for kind, own in by_kind.items()
    }
    personas = prompt_personas(lineage.server)
    context = summary_of(lineage, slots, wordings, limits) | {
        "lineage": lineage,
        "personas": personas,
        "shows_filler": shows_filler,
        "sections": sections,
        "page": page,
        "can_copy": any(persona.lineage != lineage.number for persona in personas),
    }
    return render(request, "lessons/lessons.html", context)


def _card(lesson: Lesson, slots: Slots, verdicts: dict[Lesson, Verdict] | None) -> LessonCard:
    """`verdicts` is None while the rule is off."""
    own = {group.key for group in lesson.readings}
    sent = next((group for group in slots.section(lesson.kind) if group.key in own), None)
    if sent and is_pinned_group(sent):
        return LessonCard(lesson, sent, _("In the prompt: pinned"))
    if sent:
        return LessonCard(
            lesson, sent, _("In the prompt: chosen") if is_chosen_group(sent) else _("In the prompt: newest")
        )
    if not slots.is_on(lesson.kind):
        return LessonCard(lesson, None, _("Switched off"))
    if verdicts is None:
        return LessonCard(lesson, None, _("Pushed out"))
    return LessonCard(lesson, None, str(_LEFT_OUT[unfit(lesson) or verdicts.get(lesson, Verdict.OUTRANKED)]))


def edit(request: Request, server_id: str, persona_id: int, act: str) -> HttpResponse:
    """Each lesson is named by a row of one of its groups."""
    lineage = access.persona(request, server_id, persona_id, Need.MANAGE)
    if not posted_numbers(request, "group"):
        return redirect_back(request, _("No groups were selected, so nothing changed."), level=messages.INFO)
    keys = group_keys(lineage.rows.filter(pk__in=posted_numbers(request, "group")[:500]))
    found, groups = read_lessons(lineage)
    chosen = [lesson for lesson in found if any(group.key in keys for group in lesson.readings)]
    if not chosen:
        return redirect_back(request, _("That group is no longer here."), level=messages.INFO)
    picked = next(group for group in groups if group.key in keys)
    return redirect_back(request, _edit(lineage, act, chosen, picked, request.author))


def _edit(lineage: Lineage, act: str, chosen: Sequence[Lesson], picked: Group, author: Author) -> str:
    if act == "filler":
        services.mark(lineage, chosen, True, author)
        return _("Marked as filler, for every persona. It is listed under Filler.")
    if act == "lesson":
        services.mark(lineage, chosen, False, author)
        return _("Marked as a lesson, for every persona.")
    if act == "split":
        services.split(lineage, chosen[0], author)
        return _("Each wording is a lesson of its own again.")
    if act == "wording":
        services.pick(lineage, chosen[0], picked, author)
        return _("When the rule chooses this lesson, it sends this wording.")
    if len(chosen) < 2:
        raise Invalid(_("Select at least two lessons to combine."))
    services.combine(lineage, chosen, author)
    return _("Combined. Later feedback in any of these wordings counts for this lesson.")


def turn_on(request: Request, server_id: str, persona_id: int) -> HttpResponse:
    lineage = access.persona(request, server_id, persona_id, Need.WRITE)
    server = lineage.server
    if lineage.number in Limits(server).best:
        return redirect_back(request, _("The rule is on."), level=messages.INFO)
    # One rule covers all the personas that are turned on this way, since a server can have few of a kind.
    rules = list(rules_of(server).filter(kind=RuleKind.BEST))
    rule = next((one for one in rules if one.is_on and one.personas), None)
    its_own = next((one for one in rules if _persona_ids(lineage, one) == [persona_id]), None)
    persona_ids = [persona_id, *(_persona_ids(lineage, rule) if rule and not its_own else [])]
    rule = its_own or rule
    draft = rule_services.RuleDraft(
        RuleKind.BEST, persona_ids=persona_ids, limit=rule.limit if rule else None
    )
    if confirming.is_confirmed(request):
        if rule:
            rule_services.change_rule(server, rule, draft, request.author)
            rule_services.set_rule_on(server, rule, True, request.author)
        else:
            rule_services.make_rule(server, draft, request.author)
        message = _("The best lessons now get the slots. You can turn that off under Rules.")
        return redirect_back(request, f"{message} {confirming.describe_prompts(request, server)}".strip())

    plan = Plan(server, Kind.RULE, "", [])
    diffs = prompt_diffs(plan, rule=rule_services.unsaved_rule(server, draft))
    notes = [
        _("This changes only the order. Turning the rule off leaves all feedback as if it had never run.")
    ]
    if not diffs:
        notes.append(_("The prompt stays as it is."))
    button = _("Give the slots to the best lessons")
    return confirming.show_confirmation(request, plan, button, "", None, "", notes, diffs=diffs)


def _persona_ids(lineage: Lineage, rule: Rule) -> list[int]:
    personas = persona_refs(lineage.server)
    return [personas[ref].pk for ref in limited_to(lineage.server, rule, personas) if ref in personas]
