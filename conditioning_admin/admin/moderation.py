"""The activity log, pins, held feedback and rules. They have no forms, and actions call the services."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from django.conf import settings
from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from conditioning_admin.admin import names
from conditioning_admin.admin.site import NamingAdmin, as_text, author_of, site
from conditioning_admin.bot import refs
from conditioning_admin.bot.models import BotUser, Persona, Server
from conditioning_admin.bot.personas import Lineage, names_by_lineage
from conditioning_admin.errors import Refused
from conditioning_admin.ledger import pins
from conditioning_admin.ledger.book import Plan
from conditioning_admin.ledger.log_lines import worded_name
from conditioning_admin.ledger.models import Change, HeldRow, Pin
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.permissions.models import ALL_SERVERS
from conditioning_admin.rules.holding import plan_approve, plan_discard
from conditioning_admin.rules.models import KIND_NAMES, Rule
from conditioning_admin.rules.services import set_rule_on

_MOST_MATCHING_MEMBERS = 500
_Planner = Callable[[Server, list[Any]], list[Plan]]


@admin.register(Change, site=site)
class ChangeAdmin(NamingAdmin):
    """Shows changes but not their rows, since only the activity log checks what may still be shown."""

    list_display = ("id", "created_at", "server_named", "author", "source", "what")
    fields = [*list_display, "kind", "before", "after", "planned", "skipped", "finished_at", "stopped_at"]
    list_filter = ["kind", "source", "created_at"]
    search_fields = ["server_disc_id", "author_name", "summary"]

    @admin.display(description=_("author"), ordering="author_name")
    def author(self, change: Change) -> str:
        return as_text(worded_name(change.author_name))

    @admin.display(description=_("summary"))
    def what(self, change: Change) -> str:
        return as_text(change.text)


class ModerationAdmin(NamingAdmin):
    """For a table that names its server by Discord id, and a member or persona by its `actor_ref`."""

    ordering = ["-pk"]

    def has_write_permission(self, request: HttpRequest) -> bool:
        """What the actions ask for, with `permissions=["write"]`."""
        return not settings.READ_ONLY

    def add_names(self, objs: Sequence[Any]) -> None:
        """`actor_name` is None once the bot has deleted the member or persona."""
        super().add_names(objs)
        actors = refs.present_actors(obj.actor_ref for obj in objs)
        members = BotUser.objects.in_bulk({actor.user_id for actor in actors.values()} - {None})
        personas = Persona.objects.in_bulk({actor.persona_id for actor in actors.values()} - {None})
        member_names = names.MemberNames(list(members.values()))
        for obj in objs:
            actor = actors.get(obj.actor_ref)
            obj.actor_name = None
            if actor and actor.user_id in members:
                obj.actor_name = member_names.on_server(members[actor.user_id], obj.server_disc_id)
            elif actor and actor.persona_id in personas:
                obj.actor_name = personas[actor.persona_id].persona_nickname

    def matching_by_name(self, term: str) -> Q:
        members = names.members_matching(term, "iexact")[:_MOST_MATCHING_MEMBERS]
        return super().matching_by_name(term) | Q(actor_ref__in=[refs.ref_of(member) for member in members])

    def by_server(self, request: HttpRequest, queryset: QuerySet[Any]) -> list[tuple[Server, list[Any]]]:
        """The chosen objects with their servers. Those of a server that is missing are reported instead."""
        chosen = defaultdict(list)
        for obj in queryset:
            chosen[obj.server_disc_id].append(obj)
        found = []
        for server_id, objs in chosen.items():
            if server := Server.objects.filter(server_disc_id=server_id).first():
                found.append((server, objs))
            else:
                messages.warning(request, _("The bot no longer has the server %(id)s.") % {"id": server_id})
        return found


class FeedbackAdmin(ModerationAdmin):
    """For a table that keeps a member's words for one lineage."""

    def add_names(self, objs: Sequence[Any]) -> None:
        super().add_names(objs)
        present = refs.present(obj.server_ref for obj in objs)
        server_pks = {server_ref: refs.parse(server_ref)[1] for server_ref in present}
        readers = names_by_lineage(list(server_pks.values()))
        for obj in objs:
            obj.lineage_name = None
            if server_pk := server_pks.get(obj.server_ref):
                obj.lineage_name = names.lineage_label(readers[server_pk, obj.lineage], obj.lineage)

    def words(self, obj: Any, text: str | None) -> str:
        """A reason or a food to show. As on the pages, it is hidden once the bot deletes whoever gave it."""
        if obj.actor_name is None:
            return str(_("Hidden, since whoever gave it is gone"))
        return as_text(text)

    def apply_on_each_server(self, request: HttpRequest, queryset: QuerySet[Any], plan_for: _Planner) -> None:
        for server, objs in self.by_server(request, queryset):
            try:
                for plan in plan_for(server, objs):
                    self._apply(request, plan)
            except Refused as refusal:
                messages.error(request, str(refusal))

    def _apply(self, request: HttpRequest, plan: Plan) -> None:
        change = apply_plan(plan, author_of(request)).change
        if change is None:
            messages.info(request, _("There was nothing left to change."))
            return
        url = reverse("activity", args=[change.server_disc_id])
        link_text = _("Undo it in History")
        messages.success(request, format_html('{}. <a href="{}">{}</a>', change.text, url, link_text))


@admin.register(Pin, site=site)
class PinAdmin(FeedbackAdmin):
    list_display = ("pinned_reason", "action", "read_by", "actor", "server_named", "created_at")
    fields = [*list_display, "kind"]
    list_filter = ["kind"]
    search_fields = ["normalized", "server_disc_id"]
    actions = ["unpin"]

    @admin.display(description=_("reason"))
    def pinned_reason(self, pin: Pin) -> str:
        return self.words(pin, pin.normalized)

    @admin.action(description=_("Unpin"), permissions=["write"])
    def unpin(self, request: HttpRequest, queryset: QuerySet[Pin]) -> None:
        self.apply_on_each_server(request, queryset, _plans_to_unpin)


def _plans_to_unpin(server: Server, chosen: list[Pin]) -> list[Plan]:
    keys_by_lineage = defaultdict(set)
    for pin in chosen:
        keys_by_lineage[pin.lineage].add(pin.group_key)
    return [pins.plan_unpin(Lineage(server, number), keys) for number, keys in keys_by_lineage.items()]


@admin.register(HeldRow, site=site)
class HeldRowAdmin(FeedbackAdmin):
    list_display = ("held_reason", "action", "actor", "times", "read_by", "server_named", "rule", "held_at")
    fields = [*list_display, "kind", "held_food"]
    list_filter = ["kind", "held_at"]
    search_fields = ["reason", "food", "server_disc_id"]
    actions = ["approve", "discard"]

    @admin.display(description=_("reason"))
    def held_reason(self, row: HeldRow) -> str:
        return self.words(row, row.reason)

    @admin.display(description=_("food"))
    def held_food(self, row: HeldRow) -> str:
        return self.words(row, row.food)

    @admin.display(description=_("rule"), ordering="rule_kind")
    def rule(self, row: HeldRow) -> str:
        return str(KIND_NAMES.get(row.rule_kind, row.rule_kind))

    @admin.action(description=_("Approve"), permissions=["write"])
    def approve(self, request: HttpRequest, queryset: QuerySet[HeldRow]) -> None:
        self.apply_on_each_server(request, queryset, lambda server, rows: [plan_approve(server, rows)])

    @admin.action(description=_("Discard"), permissions=["write"])
    def discard(self, request: HttpRequest, queryset: QuerySet[HeldRow]) -> None:
        self.apply_on_each_server(request, queryset, lambda server, rows: [plan_discard(server, rows)])


@admin.register(Rule, site=site)
class RuleAdmin(ModerationAdmin):
    list_display = ("kind", "server_named", "is_on", "action", "member", "caught", "page")
    fields = [*list_display, "words", "allow", "limit", "until", "created_at", "last_caught_at"]
    list_filter = ["kind", "is_on"]
    search_fields = ["words", "server_disc_id"]
    actions = ["turn_on", "turn_off"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Rule]:
        """The operator's own have a page of their own."""
        return super().get_queryset(request).exclude(server_disc_id=ALL_SERVERS)

    @admin.display(description=_("member"))
    def member(self, rule: Any) -> str:
        return as_text(rule.actor_name)

    @admin.display(description=_("edit"))
    def page(self, rule: Rule) -> str:
        url = reverse("rules", args=[rule.server_disc_id])
        return format_html('<a href="{}">{}</a>', url, _("Rules page"))

    @admin.action(description=_("Turn on"), permissions=["write"])
    def turn_on(self, request: HttpRequest, queryset: QuerySet[Rule]) -> None:
        count = self._set_on(request, queryset.filter(is_on=False), True)
        message = ngettext("Turned on %(count)d rule.", "Turned on %(count)d rules.", count)
        messages.success(request, message % {"count": count})

    @admin.action(description=_("Turn off"), permissions=["write"])
    def turn_off(self, request: HttpRequest, queryset: QuerySet[Rule]) -> None:
        count = self._set_on(request, queryset.filter(is_on=True), False)
        message = ngettext("Turned off %(count)d rule.", "Turned off %(count)d rules.", count)
        messages.success(request, message % {"count": count})

    def _set_on(self, request: HttpRequest, queryset: QuerySet[Rule], is_on: bool) -> int:
        by_server = self.by_server(request, queryset)
        for server, chosen in by_server:
            for rule in chosen:
                set_rule_on(server, rule, is_on, author_of(request))
        return sum(len(chosen) for _server, chosen in by_server)
