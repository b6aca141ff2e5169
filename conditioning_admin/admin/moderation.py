"""The activity log, pins, held feedback and rules. They are changed on pages that show the diff."""

from collections.abc import Sequence
from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from conditioning_admin.admin import names
from conditioning_admin.admin.site import NamingAdmin, as_text, site
from conditioning_admin.bot import refs
from conditioning_admin.bot.models import BotUser, Persona
from conditioning_admin.bot.personas import names_by_lineage
from conditioning_admin.ledger.log_lines import worded_name
from conditioning_admin.ledger.models import Change, HeldRow, Pin
from conditioning_admin.permissions.models import ALL_SERVERS
from conditioning_admin.rules.models import KIND_NAMES, Rule

_MOST_MATCHING_MEMBERS = 500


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
    route: str
    """The server's page on which one of these is changed."""

    @admin.display(description=_("edit"))
    def page(self, obj: Any) -> str:
        return format_html('<a href="{}">{}</a>', reverse(self.route, args=[obj.server_disc_id]), _("Open"))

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


@admin.register(Pin, site=site)
class PinAdmin(FeedbackAdmin):
    route = "server"
    list_display = ("pinned_reason", "action", "read_by", "actor", "server_named", "created_at", "page")
    fields = [*list_display, "kind"]
    list_filter = ["kind"]
    search_fields = ["normalized", "server_disc_id"]

    @admin.display(description=_("reason"))
    def pinned_reason(self, pin: Pin) -> str:
        return self.words(pin, pin.normalized)


@admin.register(HeldRow, site=site)
class HeldRowAdmin(FeedbackAdmin):
    route = "held"
    list_display = ("held_reason", "actor", "times", "read_by", "server_named", "rule", "held_at", "page")
    fields = [*list_display, "kind", "action", "held_food"]
    list_filter = ["kind", "held_at"]
    search_fields = ["reason", "food", "server_disc_id"]

    @admin.display(description=_("reason"))
    def held_reason(self, row: HeldRow) -> str:
        return self.words(row, row.reason)

    @admin.display(description=_("food"))
    def held_food(self, row: HeldRow) -> str:
        return self.words(row, row.food)

    @admin.display(description=_("rule"), ordering="rule_kind")
    def rule(self, row: HeldRow) -> str:
        return str(KIND_NAMES.get(row.rule_kind, row.rule_kind))


@admin.register(Rule, site=site)
class RuleAdmin(ModerationAdmin):
    route = "rules"
    list_display = ("kind", "server_named", "is_on", "action", "member", "caught", "page")
    fields = [*list_display, "words", "allow", "limit", "until", "created_at", "last_caught_at"]
    list_filter = ["kind", "is_on"]
    search_fields = ["words", "server_disc_id"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Rule]:
        """The operator's own have a page of their own."""
        return super().get_queryset(request).exclude(server_disc_id=ALL_SERVERS)

    @admin.display(description=_("member"))
    def member(self, rule: Any) -> str:
        return as_text(rule.actor_name)
