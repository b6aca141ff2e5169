"""The form that makes or changes a rule, with what that rule would catch now."""

import time
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, cast

from django import forms
from django.db.models import Max
from django.http import QueryDict
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.refs import persona_refs, present_actors
from conditioning_admin.bot.rows import Actor, latest_member_ids
from conditioning_admin.discord.models import ServerProfile
from conditioning_admin.discord.names import Person, ServerNames, people
from conditioning_admin.errors import InvalidField
from conditioning_admin.ledger.book import Plan
from conditioning_admin.ledger.diffs import prompt_diffs
from conditioning_admin.ledger.models import Kind
from conditioning_admin.pages.cards import cards_for
from conditioning_admin.pages.forms import ActorField, TextField
from conditioning_admin.pages.labels import spelled_out
from conditioning_admin.prompt.rows import group_rows
from conditioning_admin.rules.judging import MOST_ROWS, preview
from conditioning_admin.rules.keywords import as_typed, split_list
from conditioning_admin.rules.kinds import PURPOSES, RuleAction, RuleKind
from conditioning_admin.rules.models import KIND_NAMES, Rule
from conditioning_admin.rules.queries import known_here, limited_to
from conditioning_admin.rules.services import SENSIBLE_SLOT_LIMIT, RuleDraft, unsaved_rule, usual_best_limit

HOLD_CHOICES = {
    "day": _("For a day"),
    "week": _("For a week"),
    "lifted": _("Until it is lifted"),
}
_HOLD_OR_SAME = {"same": _("As it is now"), **HOLD_CHOICES}
_HOLD_LENGTHS = {"day": timedelta(days=1), "week": timedelta(days=7)}
_LIST_BOX = forms.Textarea({"rows": 3, "spellcheck": "false"})
_MEMBERS_OFFERED = 100
_GROUPS_SHOWN = 10
_GROUPS_OF_A_SERVER = 3
_SECONDS_FOR_ALL_SERVERS = 3


def end_of_hold(choice: str) -> datetime | None:
    return timezone.now() + _HOLD_LENGTHS[choice] if choice in _HOLD_LENGTHS else None


def member_choices(server_names: ServerNames, also: Actor | None = None) -> dict[str, Person]:
    """By the value that a menu posts: the members who gave feedback lately, then the server's personas."""
    server = server_names.server
    actors = [Actor(user_id, None) for user_id in latest_member_ids(server, _MEMBERS_OFFERED)]
    actors += [Actor(None, persona.pk) for persona in persona_refs(server).values()]
    if also is not None and known_here(server, [also]):
        actors.insert(0, also)
    named = people(server_names, actors)
    return {str(actor): named[actor] for actor in actors if actor in named}


class RuleForm(forms.Form):
    action = forms.ChoiceField(
        label=_("What to do"),
        required=False,
        choices={RuleAction.HOLD.value: _("Hold it"), RuleAction.ALERT.value: _("Only alert us")},
    )
    personas = forms.TypedMultipleChoiceField(
        label=_("Personas"), required=False, coerce=int, widget=forms.CheckboxSelectMultiple
    )
    actor = ActorField(label=_("Member"), required=False)
    hold = forms.ChoiceField(label=_("How long"), required=False, choices=_HOLD_OR_SAME)
    words = TextField(label=_("Keywords"), required=False, widget=_LIST_BOX)
    allow = TextField(label=_("Allowed phrases"), required=False, widget=_LIST_BOX)
    limit = forms.IntegerField(label=_("Slots"), required=False)
    may_opt_out = forms.BooleanField(label=_("A server's managers may turn it off there"), required=False)


class Editor:
    """A rule's form, and what its page shows around it.

    `values` are what was posted, or what a link prefills. `rule` is the one being changed, if any is.
    """

    def __init__(self, server: Server, kind: RuleKind, values: QueryDict, rule: Rule | None = None) -> None:
        self.server = server
        self.kind = kind
        self.rule = rule
        self.name, self.purpose = KIND_NAMES[kind], PURPOSES[kind]
        self.hold_choices = _HOLD_OR_SAME if rule and rule.until and not rule.has_ended else HOLD_CHOICES
        self.server_names = ServerNames(server)
        self.personas = persona_refs(server)
        covered = limited_to(server, rule, self.personas) if rule else []
        self.removed_personas = {refs.parse(ref)[1]: ref for ref in covered if ref not in self.personas}

        names = {persona.pk: spelled_out(persona.persona_nickname) for persona in self.personas.values()}
        names |= dict.fromkeys(self.removed_personas, str(_("A deleted persona")))
        # One that went while the form was open stays ticked, and is refused: no tick would mean everyone.
        for ticked in values.getlist("personas"):
            if ticked.isdecimal() and len(ticked) < 10:
                names.setdefault(int(ticked), str(_("A deleted persona")))
        self.form = RuleForm(values)
        cast(forms.ChoiceField, self.form.fields["personas"]).choices = names
        self.draft = self._checked_draft()

    @classmethod
    def prefilled(cls, server: Server, kind: RuleKind, link: QueryDict) -> "Editor":
        values = link.copy()
        if kind is RuleKind.SLOT_LIMIT:
            values.setdefault("limit", str(SENSIBLE_SLOT_LIMIT))
        elif kind is RuleKind.BEST:
            values.setdefault("limit", str(usual_best_limit()))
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
        values["may_opt_out"] = str(rule.may_opt_out)
        values["hold"] = "same" if rule.until and not rule.has_ended else "lifted"
        covered = limited_to(server, rule, persona_refs(server))
        values.setlist("personas", [str(refs.parse(ref)[1]) for ref in covered])
        return cls(server, RuleKind(rule.kind), values, rule)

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

    @cached_property
    def preview(self) -> dict[str, Any] | None:
        """What the rule would catch among present feedback. None until the form is filled in correctly."""
        if self.draft is None:
            return None
        rule = unsaved_rule(self.server, self.draft)
        if rule.chooses:
            rule.pk = self.rule.pk if self.rule else None
            return {"diffs": prompt_diffs(Plan(self.server, Kind.RULE, "", []), self.server_names, rule)}
        if rule.is_for_all_servers:
            return _across_servers(rule)
        return _catches(self.server_names, rule, _GROUPS_SHOWN)

    def refuse(self, error: InvalidField) -> None:
        """Shows the error beside its field, or above the form if there is no such field."""
        self.form.add_error(error.field if error.field in self.form.fields else None, error.problem)
        self.draft = None

    def _checked_draft(self) -> RuleDraft | None:
        if not self.form.is_valid():
            return None
        data = self.form.cleaned_data
        actor = data["actor"]
        if self.rule and self.rule.actor_ref:
            actor = refs.actor_of(self.rule.actor_ref)
        elif actor and not known_here(self.server, [actor]):
            actor = None  # Or an id could look up strangers.
        until = self.rule.until if self.rule and data["hold"] == "same" else end_of_hold(data["hold"])
        draft = RuleDraft(
            kind=self.kind,
            action=RuleAction(data["action"] or RuleAction.HOLD),
            persona_ids=[pk for pk in data["personas"] if pk not in self.removed_personas],
            removed_personas=[ref for pk, ref in self.removed_personas.items() if pk in data["personas"]],
            actor=actor,
            until=until if self.kind in (RuleKind.MEMBER, RuleKind.NEWCOMER) else None,
            words=split_list(data["words"]),
            allow=split_list(data["allow"], phrases=True),
            limit=data["limit"],
            may_opt_out=data["may_opt_out"],
        )
        try:
            unsaved_rule(self.server, draft)
        except InvalidField as error:
            self.refuse(error)
            return None
        return draft


def _catches(server_names: ServerNames, rule: Rule, most_shown: int) -> dict[str, Any]:
    found = preview(server_names.server, rule)
    groups = group_rows(verdict.row for verdict in found.verdicts)
    return {
        "rule": rule,
        "count": len(groups),
        "cards": cards_for(groups[:most_shown], server_names),
        "more": max(len(groups) - most_shown, 0),
        "looked_at": None if found.is_complete else MOST_ROWS,
    }


def _across_servers(rule: Rule) -> dict[str, Any]:
    """Goes through the servers that have feedback, the latest first, for as long as a page can wait."""
    deadline = time.monotonic() + _SECONDS_FOR_ALL_SERVERS
    servers = Server.objects.exclude(is_dm_channel=True)
    with_feedback = servers.alias(latest=Max("rows__pk")).filter(latest__gt=0).order_by("-latest")
    checked: list[dict[str, Any]] = []
    for server in with_feedback:
        checked.append(
            _catches(ServerNames(server), rule, _GROUPS_OF_A_SERVER) | {"id": server.server_disc_id}
        )
        if time.monotonic() > deadline:
            break
    caught = sorted((one for one in checked if one["count"]), key=lambda one: -one["count"])
    return {
        "rule": rule,
        "count": sum(one["count"] for one in caught),
        "servers": [one | {"profile": ServerProfile.of(one["id"])} for one in caught[:_GROUPS_SHOWN]],
        "server_count": len(caught),
        "unchecked": len(with_feedback) - len(checked),
        "looked_at": MOST_ROWS if any(one["looked_at"] for one in checked) else None,
    }
