"""The bot's conditioning rows. Every edit and deletion is a change, which is logged and can be undone."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.contrib.admin.widgets import AdminTextInputWidget
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.formats import localize
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from conditioning_admin.admin import names
from conditioning_admin.admin.site import ModelForm, RecordedAdmin, as_text, author_of, site
from conditioning_admin.bot.models import ConditioningRow, Persona, Server
from conditioning_admin.bot.personas import Lineage, names_by_lineage
from conditioning_admin.bot.rows import ROW_COLUMNS, ids_by_key, read_bare_rows, real_updated_at
from conditioning_admin.bot.settings import persona_models, turn_facts
from conditioning_admin.errors import Refused
from conditioning_admin.feedback.editing import gesture_choices
from conditioning_admin.installation.secrets import digest
from conditioning_admin.ledger import pin_list
from conditioning_admin.ledger.book import IfChanged, PartlyDone, Plan, removals
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Kind
from conditioning_admin.ledger.moves import TABLE, Edit, Move
from conditioning_admin.ledger.pins import require_free_slots
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.pages.labels import spelled_out
from conditioning_admin.prompt import gestures
from conditioning_admin.prompt.bot_rules import Action, ActionText
from conditioning_admin.prompt.gestures import GestureError, Party
from conditioning_admin.prompt.pinning import has_pin, is_pinned, real_time, with_real_time
from conditioning_admin.prompt.rows import MAX_COUNT, GroupKey, Row
from conditioning_admin.prompt.text import normalize, trim
from conditioning_admin.rules.queries import is_banned

_LISTED_FOR_DELETION = 100
_MOST_MATCHING_IDS = 500


def _row_of(instance: ConditioningRow) -> Row:
    return Row(*(getattr(instance, column) for column in ROW_COLUMNS))


class RowTextField(forms.CharField):
    widget = AdminTextInputWidget

    def __init__(self, **kwargs: Any) -> None:
        # Python's idea of whitespace is not the bot's.
        super().__init__(required=False, strip=False, **kwargs)

    def has_changed(self, initial: Any, data: Any) -> bool:
        """A browser drops line breaks from a one-line box, which is no edit."""
        stored = initial or ""
        return (data or "") not in (stored, stored.replace("\r", "").replace("\n", ""))


class RowForm(ModelForm):
    """What is entered is checked as in the playground. What the row held already is kept, however odd."""

    persona = names.ChoiceByName(
        Persona.objects.all(),
        label=_("Persona"),
        help_text=_("Whose prompt the feedback is for. Search by its name, its server's, or both."),
        required=False,
        widget=names.Chooser(ConditioningRow._meta.get_field("actor_persona"), site),
    )
    action_key = forms.ChoiceField(label=_("Action"))
    reason_text = RowTextField(label=_("Reason"))
    action_text = RowTextField(label=_("Food"))
    count = forms.IntegerField(label=_("Count"), min_value=1, max_value=MAX_COUNT, initial=1)
    version = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.before: Row | None = None
        if self.instance.pk:
            # Dated ahead if it is pinned, even when the bot's repeat has just reset its time.
            self.before = pin_list.with_pins(self.instance.server, [_row_of(self.instance)])[0]
            readers = self.instance.server.personas.filter(persona_lineage_id=self.before.lineage)
            self.initial["persona"] = readers.order_by("pk").values_list("pk", flat=True).first()
        self.initial["version"] = digest(self.before)

        # `clean` fills these in from the persona and the action.
        for name in ("server", "persona_lineage_id", "conditioning_type"):
            if name in self.fields:
                self.fields[name].required = False
        self._offer_actions()

    def _offer_actions(self) -> None:
        choices: list[Any] = [("", "---------"), *gesture_choices()]
        field = self.fields["action_key"]
        assert isinstance(field, forms.ChoiceField)
        if self.before and self.before.action not in settings.RULES.actions:
            choices.append((_("As it is stored"), [(self.before.action, spelled_out(self.before.action))]))
            field.required = bool(self.before.action)
        field.choices = choices

    def clean(self) -> dict[str, Any]:
        super().clean()
        if self.cleaned_data.get("version") not in (None, "", digest(self.before)):
            self.add_error(None, _("This row has changed since you opened it. Open it again."))
        self._settle_type()
        if self.errors.keys().isdisjoint(["persona", "server", "persona_lineage_id"]):
            self._settle_server_and_lineage()
        self._settle_reason()
        if self.errors.keys().isdisjoint(["action_key", "action_text"]):
            self._settle_food()
        if not self.errors:
            self._check_parties()
        if not self.errors:
            self._check_room_for_pin()
        return self.cleaned_data

    def _is_new(self, *fields: str) -> bool:
        return self.before is None or any(field in self.changed_data for field in fields)

    @contextmanager
    def _refusing(self, field: str | None) -> Iterator[None]:
        """Shows the playground's refusal at a field."""
        try:
            yield
        except GestureError as error:
            self.add_error(field, error.message(gettext))

    def _settle_reason(self) -> None:
        values = self.cleaned_data
        if self.before and not self._is_new("reason_text"):
            values["reason_text"] = self.before.reason
        elif "reason_text" in values:
            with self._refusing("reason_text"):
                values["reason_text"] = reason = gestures.clean_reason(values["reason_text"], settings.RULES)
                self.instance.reason_normalized = normalize(reason)
                if not reason and has_pin(self.before):
                    message = _("This row is pinned, and the bot never sends one with no reason.")
                    self.add_error("reason_text", message)

    def _settle_food(self) -> None:
        values = self.cleaned_data
        if self.before and not self._is_new("action_key", "action_text"):
            values["action_text"] = self.before.food
            return
        key, typed = values["action_key"], trim(values["action_text"])
        # A stored action that the bot does not know has no rule about food.
        action = settings.RULES.actions.get(key, Action(key, "", key, ActionText.OPTIONAL))
        with self._refusing("action_text"):
            values["action_text"] = gestures.clean_food(typed, action, settings.RULES)
            if typed and action.text is ActionText.IGNORED:
                self.add_error("action_text", _("The action %(action)s takes no food.") % {"action": key})

    def _check_parties(self) -> None:
        values = self.cleaned_data
        is_moved = self._is_new("persona", "persona_lineage_id")
        if not is_moved and not self._is_new("user", "actor_persona"):
            return
        if is_moved and settings.ATTACHED:
            # An action that the bot does not know would break its panel for one more persona.
            with self._refusing("action_key"):
                gestures.find_action(values["action_key"], settings.RULES)
        if bool(values["user"]) == bool(values["actor_persona"]):
            return  # The table's own constraint says so.

        server = self.instance.server if self.before else values["server"]
        if values["user"]:
            actor = Party("", member_id=values["user"].user_disc_id)
        else:
            actor = Party("", persona_id=values["actor_persona"].pk)
        readers = server.personas.filter(persona_lineage_id=values["persona_lineage_id"]).order_by("pk")
        target = values["persona"] if values["persona"] in readers else readers.first()
        model = persona_models(server).get(actor.persona_id or 0)
        turn = turn_facts(server, member_id=actor.member_id).with_model(model)
        with self._refusing(None):
            if target:
                gestures.check_target(actor, Party("", persona_id=target.pk))
            gestures.check_actor(actor, turn, banned=is_banned(server, actor.member_id))

    def _settle_type(self) -> None:
        """An empty type becomes the action's own."""
        if self.has_error("action_key") or self.has_error("conditioning_type"):
            return
        kind = self.cleaned_data["conditioning_type"]
        action = settings.RULES.actions.get(self.cleaned_data["action_key"])
        was_edited = "action_key" in self.changed_data or "conditioning_type" in self.changed_data
        if not kind and action:
            self.cleaned_data["conditioning_type"] = action.kind
        elif not kind:
            self.add_error("conditioning_type", _("The bot does not know this action, so choose its type."))
        elif action and kind != action.kind and was_edited:
            message = _("The type of %(action)s is %(type)s.") % {"action": action.key, "type": action.kind}
            self.add_error("conditioning_type", message)

    def _settle_server_and_lineage(self) -> None:
        """Takes the server and lineage from the persona, unless only a lineage was entered or changed."""
        values = self.cleaned_data
        persona, number = values["persona"], values["persona_lineage_id"]
        server = self.instance.server if self.before else values.get("server")
        has_new_number = number is not None and "persona_lineage_id" in self.changed_data

        if persona and ("persona" in self.changed_data or number is None):
            if server and server.pk != persona.server_id:
                self.add_error("persona", _("This persona belongs to another server."))
                return
            if has_new_number and number != persona.persona_lineage_id:
                self.add_error("persona_lineage_id", _("That is not this persona's lineage. Leave it empty."))
                return
            server = persona.server
            values["persona_lineage_id"] = persona.persona_lineage_id
        elif server is None or number is None:
            self.add_error("persona", _("Choose the persona that this feedback is for."))
            return
        elif has_new_number:
            self._check_lineage(server, number)

        if not self.before:
            values["server"] = server
        actor = values.get("actor_persona")
        if actor and "actor_persona" in self.changed_data and actor.server_id != server.pk:
            self.add_error("actor_persona", _("This persona belongs to another server."))

    def _check_lineage(self, server: Server, number: int) -> None:
        """A lineage that no persona reads is allowed only if it has rows already."""
        if (
            server.personas.filter(persona_lineage_id=number).exists()
            or Lineage(server, number).rows.exists()
        ):
            return
        message = _("No persona on this server has the lineage %(number)s. Choose a persona above instead.")
        self.add_error("persona_lineage_id", message % {"number": number})

    def _check_room_for_pin(self) -> None:
        """A pinned row takes its pin along to another persona or section."""
        if self.before is None or not has_pin(self.before):
            return
        values = self.cleaned_data
        lineage, kind = values["persona_lineage_id"], values["conditioning_type"]
        if lineage == self.before.lineage and kind == self.before.kind:
            return
        key = GroupKey(lineage, kind, values["action_key"], self.instance.reason_normalized)
        try:
            require_free_slots(Lineage(self.instance.server, lineage), [key])
        except Refused as refusal:
            self.add_error(None, str(refusal))

    def _get_validation_exclusions(self) -> set[str]:
        """Django skips a unique key that has a column which is not on the form, or was left empty on it."""
        excluded: set[str] = super()._get_validation_exclusions()  # type: ignore[misc]
        if self.errors:
            return excluded
        return excluded - {"server", "reason_normalized", "user", "actor_persona"}


class ActionFilter(admin.SimpleListFilter):
    """Offers the known actions. Django's own filter would read the whole table to find its choices."""

    title = _("action")
    parameter_name = "action"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[str, str]]:
        return [(key, key) for key in settings.RULES.actions]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if self.value() in settings.RULES.actions:
            return queryset.filter(action_key=self.value())
        return queryset


class RealTimeFilter(admin.DateFieldListFilter):
    """Django's filter for `updated_at`, applied to the time that a row has without its pin."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.title = _("last given")
        used = self.used_parameters
        self.used_parameters = {name.replace("updated_at", "real_time"): used[name] for name in used}

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> Any:
        return super().queryset(request, queryset.alias(real_time=real_updated_at()))


@admin.register(ConditioningRow, site=site)
class RowAdmin(RecordedAdmin):
    form = RowForm
    server_id_path = "server__server_disc_id"
    list_display = ["__str__", "reason", "actor", "count", "read_by", "server_named", "last_given"]
    list_select_related = ["server", "user", "actor_persona"]
    list_filter = [
        "conditioning_type",
        ActionFilter,
        ("user", admin.EmptyFieldListFilter),
        ("updated_at", RealTimeFilter),
    ]
    readonly_fields = ["read_by", "actor", "server_named", "reason_normalized", "created_at", "last_given"]
    search_fields = ["reason_normalized"]
    search_help_text = _("Part of a reason or a food, or a member's or server's whole name or Discord id.")

    def add_names(self, objs: Sequence[Any]) -> None:
        super().add_names(objs)
        members = names.MemberNames({row.user for row in objs if row.user})
        readers = names_by_lineage({row.server_id for row in objs})
        for row in objs:
            lineage = row.persona_lineage_id
            row.lineage_name = names.lineage_label(readers[row.server_id, lineage], lineage)
            if row.user:
                row.actor_name = members.on_server(row.user, row.server.server_disc_id)
            else:
                row.actor_name = str(row.actor_persona)

    @admin.display(description=_("reason"))
    def reason(self, row: ConditioningRow) -> str:
        return as_text(row.reason_text)

    @admin.display(description=_("last given"), ordering=real_updated_at())
    def last_given(self, row: ConditioningRow) -> str:
        time = real_time(row.updated_at)
        shown = localize(timezone.localtime(time)) if time else self.get_empty_value_display()
        if is_pinned(row.updated_at):
            return _("%(time)s (pinned)") % {"time": shown}
        return shown

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        feedback = ["action_key", "conditioning_type", "reason_text", "action_text", "count"]
        stored = ["server_named", "persona_lineage_id", "reason_normalized", "created_at", "last_given"]
        if not self.is_writable():
            return [(None, {"fields": ["read_by", *feedback, "actor", *stored]})]

        given_by = {"fields": ["user", "actor_persona"], "description": _("Choose one of the two.")}
        fieldsets = [(None, {"fields": ["persona", *feedback, "version"]}), (_("Given by"), given_by)]
        if obj is not None:
            return [*fieldsets, (_("As stored"), {"fields": stored})]
        description = _("Only for feedback whose persona is gone. Otherwise the persona above sets both.")
        lineage = {"fields": ["server", "persona_lineage_id"], "description": description}
        return [*fieldsets, (_("Lineage"), lineage)]

    def formfield_for_choice_field(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "conditioning_type":
            kwargs["choices"] = [("", _("The action's own")), *db_field.choices]
        return super().formfield_for_choice_field(db_field, request, **kwargs)

    def search(self, request: HttpRequest, queryset: QuerySet[Any], term: str) -> QuerySet[Any]:
        # Ids are looked up first: a join in the condition would be made for every row.
        members = list(names.members_matching(term, "iexact")[:_MOST_MATCHING_IDS])
        servers = list(names.servers_matching(term, "iexact")[:_MOST_MATCHING_IDS])
        in_the_text = Q(reason_normalized__contains=normalize(term)) | Q(action_text__icontains=term)
        return queryset.filter(in_the_text | Q(user__in=members) | Q(server__in=servers))

    def save_model(self, request: HttpRequest, obj: ConditioningRow, form: RowForm, change: bool) -> None:
        before = form.before
        after = _row_of(obj)
        if before is None:
            summary = line("added_row")
            moves = [Move.of(None, after)]
        else:
            # The time is not on the form. It carries the row's pin, so the pin is kept too.
            after = after._replace(updated_at=before.updated_at)
            if before == after:
                return
            summary = line("edited_row")
            moves = _edit_moves(before, after)

        outcome = apply_plan(Plan(obj.server, Kind.EDIT, summary, moves), author_of(request))
        if not outcome.change:
            raise Refused(_("The bot no longer has this row's actor."))
        # Django's next page links to the row, whose id may be new.
        if written_ids := ids_by_key(obj.server, [after.key]):
            obj.pk = written_ids[0]

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        count = objs.count() if isinstance(objs, QuerySet) else len(objs)
        listed = [f"{row}: {row.reason_text}" for row in objs[:_LISTED_FOR_DELETION]]
        # No permission is missing, and nothing is protected.
        return listed, {self.opts.verbose_name_plural: count}, set(), []

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        """Makes one change for each server."""
        last_change = None
        written = 0
        for server in list(Server.objects.filter(pk__in=queryset.values("server_id")).order_by("pk")):
            rows = read_bare_rows(queryset.filter(server=server))
            plan = Plan(server, Kind.PRUNE, line("deleted_rows"), removals(rows), IfChanged.FOLLOW)
            try:
                outcome = apply_plan(plan, author_of(request))
            except Refused as refusal:
                if last_change is None:
                    raise
                message = _("The rows of some servers were deleted, and then it stopped. %(cause)s")
                raise PartlyDone(message % {"cause": refusal}, last_change, written) from refusal
            last_change = outcome.change or last_change
            written += len(outcome.removed)


def _edit_moves(before: Row, after: Row) -> list[Move]:
    if before.key == after.key:
        return [Move.of(before, after)]
    if before.user_id == after.user_id and before.persona_id == after.persona_id:
        moved = after._replace(times=before.times)
        moves = [Move(TABLE, TABLE, before.times, Edit(before, None), Edit(None, moved))]
        moves += [Move.of(moved, after)] if moved != after else []
    else:
        moves = [Move.of(before, None), Move.of(None, after)]
    # The row takes its pin along.
    return [Move.of(before, with_real_time(before)), *moves] if has_pin(before) else moves
