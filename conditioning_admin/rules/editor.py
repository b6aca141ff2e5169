"""The form that makes or changes a rule, with what that rule would catch now."""

from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, cast

from django import forms
from django.http import QueryDict
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.refs import persona_refs, present_actors
from conditioning_admin.bot.rows import Actor, latest_member_ids
from conditioning_admin.discord.names import Person, ServerNames, people
from conditioning_admin.errors import InvalidField
from conditioning_admin.pages.cards import cards_for
from conditioning_admin.pages.forms import ActorField, TextField
from conditioning_admin.pages.labels import spelled_out
from conditioning_admin.prompt.rows import group_rows
from conditioning_admin.rules.judging import MOST_ROWS, preview
from conditioning_admin.rules.keywords import as_typed, split_list
from conditioning_admin.rules.kinds import RuleAction, RuleKind
from conditioning_admin.rules.models import KIND_NAMES, Rule
from conditioning_admin.rules.queries import known_here, limited_to
from conditioning_admin.rules.services import SENSIBLE_SLOT_LIMIT, RuleDraft, unsaved_rule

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


HOLD_CHOICES = {
    "day": gettext_lazy("For a day"),
    "week": gettext_lazy("For a week"),
    "lifted": gettext_lazy("Until it is lifted"),
}
_HOLD_LENGTHS = {"day": timedelta(days=1), "week": timedelta(days=7)}
_MEMBERS_OFFERED = 100
_GROUPS_SHOWN = 10


def end_of_hold(choice: str) -> datetime | None:
    if choice in _HOLD_LENGTHS:
        return timezone.now() + _HOLD_LENGTHS[choice]
    return None


def member_choices(server_names: ServerNames, also: Actor | None = None) -> dict[str, Person]:
    """By the value that a menu posts: the members who gave feedback lately, then the server's personas."""
    server = server_names.server
    actors = []
    for user_id in latest_member_ids(server, _MEMBERS_OFFERED):
        actors.append(Actor(user_id=user_id, persona_id=None))
    for persona in persona_refs(server).values():
        actors.append(Actor(user_id=None, persona_id=persona.pk))
    if also is not None and known_here(server, [also]):
        actors.insert(0, also)
    named = people(server_names, actors)
    choices = {}
    for actor in actors:
        if actor in named:
            choices[str(actor)] = named[actor]
    return choices


class KindForm(forms.Form):
    kind = forms.ChoiceField(choices=KIND_NAMES)


class RuleForm(forms.Form):
    action = forms.ChoiceField(
        label=gettext_lazy("What to do"),
        required=False,
        choices={
            RuleAction.HOLD.value: gettext_lazy("Hold it"),
            RuleAction.ALERT.value: gettext_lazy("Only alert us"),
        },
    )
    personas = forms.TypedMultipleChoiceField(
        label=gettext_lazy("Personas"), required=False, coerce=int, widget=forms.CheckboxSelectMultiple
    )
    actor = ActorField(label=gettext_lazy("Member"), required=False)
    hold = forms.ChoiceField(
        label=gettext_lazy("How long"),
        required=False,
        choices={"same": gettext_lazy("As it is now"), **HOLD_CHOICES},
    )
    words = TextField(
        label=gettext_lazy("Keywords"),
        required=False,
        widget=forms.Textarea({"rows": 4, "spellcheck": "false"}),
    )
    allow = TextField(
        label=gettext_lazy("Allowed phrases"),
        required=False,
        widget=forms.Textarea({"rows": 2, "spellcheck": "false"}),
    )
    limit = forms.IntegerField(label=gettext_lazy("Most slots for one member"), required=False)

    def __init__(self, values: QueryDict, persona_names: dict[int, str]) -> None:
        super().__init__(values)
        cast(forms.ChoiceField, self.fields["personas"]).choices = persona_names

    def clean_words(self) -> list[str]:
        return split_list(self.cleaned_data["words"])

    def clean_allow(self) -> list[str]:
        return split_list(self.cleaned_data["allow"], phrases=True)


class Editor:
    """A rule's form, and what its page shows around it.

    `values` are what was posted, or what a link prefills. `rule` is the one being changed, if any is.
    """

    def __init__(self, server: Server, kind: RuleKind, values: QueryDict, rule: Rule | None = None) -> None:
        self.server = server
        self.kind = kind
        self.rule = rule
        self.server_names = ServerNames(server)
        self.personas = persona_refs(server)
        names = {persona.pk: spelled_out(persona.persona_nickname) for persona in self.personas.values()}
        self.removed_personas = {}
        for ref in limited_to(server, rule, self.personas) if rule else []:
            if ref not in self.personas:
                _model, persona_id = refs.parse(ref)
                self.removed_personas[persona_id] = ref
                names[persona_id] = str(gettext_lazy("A removed persona"))
        # One that went while the form was open stays ticked, and is refused: no tick would mean everyone.
        for ticked in values.getlist("personas"):
            if ticked.isdecimal() and len(ticked) < 10:
                names.setdefault(int(ticked), str(gettext_lazy("A removed persona")))
        self.form = RuleForm(values, names)
        self.draft = self._checked_draft()

    @classmethod
    def prefilled(cls, server: Server, kind: RuleKind, link: QueryDict) -> "Editor":
        values = link.copy()
        if kind is RuleKind.SLOT_LIMIT:
            values.setdefault("limit", str(SENSIBLE_SLOT_LIMIT))
        editor = cls(server, kind, values)
        for name in ("words", "actor"):
            # A field that nobody has had the chance to fill in is no mistake.
            if not values.get(name):
                editor.form.errors.pop(name, None)
        return editor

    @classmethod
    def of(cls, server: Server, rule: Rule) -> "Editor":
        values = QueryDict(mutable=True)
        values["action"] = rule.action
        values["words"] = as_typed(rule.word_list)
        values["allow"] = as_typed(rule.allow_list, phrases=True)
        values["limit"] = str(rule.limit or "")
        values["hold"] = "same" if rule.until and not rule.has_ended else "lifted"
        for ref in limited_to(server, rule, persona_refs(server)):
            _model, persona_id = refs.parse(ref)
            values.appendlist("personas", str(persona_id))
        return cls(server, RuleKind(rule.kind), values, rule)

    @property
    def name(self) -> str:
        return str(KIND_NAMES[self.kind])

    @property
    def purpose(self) -> str:
        return str(PURPOSES[self.kind])

    @property
    def members(self) -> dict[str, Person]:
        return member_choices(self.server_names, self.form.cleaned_data.get("actor"))

    @property
    def held_member(self) -> Person | None:
        """Whom the rule that is being changed holds, if they are known on this server."""
        if self.rule is None:
            return None
        actor = present_actors([self.rule.actor_ref]).get(self.rule.actor_ref)
        if actor is None or not known_here(self.server, [actor]):
            return None
        return people(self.server_names, [actor]).get(actor)

    @property
    def hold_choices(self) -> dict[str, Any]:
        if self.rule and self.rule.until and not self.rule.has_ended:
            return {"same": gettext_lazy("As it is now"), **HOLD_CHOICES}
        return HOLD_CHOICES

    @cached_property
    def preview(self) -> dict[str, Any] | None:
        """What the rule would catch among present feedback. None until the form is filled in correctly."""
        if self.draft is None:
            return None
        rule = unsaved_rule(self.server, self.draft)
        found = preview(self.server, rule)
        groups = group_rows(verdict.row for verdict in found.verdicts)
        return {
            "rule": rule,
            "count": len(groups),
            "cards": cards_for(groups[:_GROUPS_SHOWN], self.server_names),
            "more": max(len(groups) - _GROUPS_SHOWN, 0),
            "looked_at": None if found.is_complete else MOST_ROWS,
        }

    def refuse(self, error: InvalidField) -> None:
        """Shows the error beside its field, or above the form if there is no such field."""
        field = error.field if error.field in self.form.fields else None
        self.form.add_error(field, error.problem)
        self.draft = None

    def _checked_draft(self) -> RuleDraft | None:
        if not self.form.is_valid():
            return None
        data = self.form.cleaned_data
        draft = RuleDraft(
            kind=self.kind,
            action=RuleAction(data["action"] or RuleAction.HOLD),
            persona_ids=[pk for pk in data["personas"] if pk not in self.removed_personas],
            removed_personas=[ref for pk, ref in self.removed_personas.items() if pk in data["personas"]],
            actor=self._actor(),
            until=self._until(),
            words=data["words"],
            allow=data["allow"],
            limit=data["limit"],
        )
        try:
            unsaved_rule(self.server, draft)
        except InvalidField as error:
            self.refuse(error)
            return None
        return draft

    def _actor(self) -> Actor | None:
        """Whom the rule is to hold. They must be known on this server, so an id cannot look up strangers."""
        if self.rule and self.rule.actor_ref:
            return refs.actor_of(self.rule.actor_ref)
        actor: Actor | None = self.form.cleaned_data["actor"]
        if actor is not None and known_here(self.server, [actor]):
            return actor
        return None

    def _until(self) -> datetime | None:
        choice = self.form.cleaned_data["hold"]
        if self.kind is not RuleKind.MEMBER:
            return None
        if choice == "same" and self.rule:
            return self.rule.until
        return end_of_hold(choice)
