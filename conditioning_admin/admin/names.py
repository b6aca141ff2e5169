"""What the admin calls servers, members and personas, and how it finds and chooses them by those names.

Names and the bot's tables can be in different databases, so they are read for a whole page at once.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.admin import AdminSite
from django.contrib.admin.views.autocomplete import AutocompleteJsonView
from django.contrib.admin.widgets import AutocompleteSelect
from django.contrib.auth.models import User
from django.db.models import Model, Q, QuerySet
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy as _

from conditioning_admin.bot.models import BotUser, Persona, SentName, Server, UserPersonalization
from conditioning_admin.bot.rows import any_of, chunks
from conditioning_admin.discord.models import DiscordAnswer, ServerProfile
from conditioning_admin.discord.names import KEPT_FOR
from conditioning_admin.pages.labels import spelled_out
from conditioning_admin.permissions.queries import account_name
from conditioning_admin.prompt.text import is_storable

# A search matches at most this many names from our own database, since they go to the bot's as a list.
_MOST_MATCHES = 500
_MEMBERS_PER_QUERY = 100
_MOST_DIGITS_IN_A_SERIAL_ID = 10


def server_names(server_disc_ids: Iterable[str]) -> dict[str, str]:
    """By Discord id. A server that has no name goes by that id."""
    profiles = ServerProfile.of_each(list(server_disc_ids))
    return {key: profile.display_name or profile.discord_name or key for key, profile in profiles.items()}


def server_labels(server_disc_ids: Iterable[str]) -> dict[str, str]:
    """Like `server_names`, with the id after each name."""
    named = server_names(server_disc_ids)
    return {server_id: _with_id(name, server_id) for server_id, name in named.items()}


def _with_id(name: str, discord_id: str) -> str:
    return discord_id if name in ("", discord_id) else f"{name} ({discord_id})"


class MemberNames:
    """Some members' shared nicknames, and what each server calls them."""

    def __init__(self, members: Collection[BotUser]) -> None:
        stored = UserPersonalization.objects.filter(user__in=members)
        self._nicknames = dict(stored.values_list("user_id", "user_nickname"))
        self.on_servers: dict[str, dict[str, str]] = defaultdict(dict)
        """By the Discord ids of the member and then of the server."""
        for chunk in chunks(members, _MEMBERS_PER_QUERY):
            about_each = [Q(question__endswith=f":{member.user_disc_id}") for member in chunk]
            for cached in _cached_members().filter(any_of(about_each)):
                _kind, server_id, member_id = cached.question.split(":")
                if cached.answer:
                    self.on_servers[member_id][server_id] = cached.answer["name"]
        if not settings.ATTACHED:
            for sent in SentName.objects.filter(user__in=members).select_related("server", "user"):
                self.on_servers[sent.user.user_disc_id][sent.server.server_disc_id] = sent.name

    def on_server(self, member: BotUser, server_disc_id: str) -> str:
        """That server's name for them and then the nickname, or failing both their id."""
        names = [self.on_servers[member.user_disc_id].get(server_disc_id), self._nicknames.get(member.pk)]
        return _joined(names) or member.user_disc_id

    def label(self, member: BotUser) -> str:
        """Every name that they have, and their id."""
        names = [self._nicknames.get(member.pk), *self.on_servers[member.user_disc_id].values()]
        return _with_id(_joined(names), member.user_disc_id)


def _joined(names: Iterable[str | None]) -> str:
    distinct = dict.fromkeys(name for name in names if name)
    return " / ".join(distinct)


def _cached_members() -> QuerySet[DiscordAnswer]:
    kept = DiscordAnswer.objects.filter(asked_at__gte=timezone.now() - KEPT_FOR)
    return kept.filter(question__startswith="member:")


def lineage_label(readers: list[str], lineage: int) -> str:
    """`readers` are the names of the personas that read it."""
    if readers:
        return ", ".join(readers)
    return _("No persona (lineage %(number)s)") % {"number": lineage}


def labels_of(choices: Sequence[Any]) -> list[str]:
    """What a menu calls each choice. They are servers, members, personas or accounts, all of one kind."""
    if not choices:
        return []
    if isinstance(choices[0], Server):
        labels = server_labels(server.server_disc_id for server in choices)
        return [labels[server.server_disc_id] for server in choices]
    if isinstance(choices[0], BotUser):
        member_names = MemberNames(choices)
        return [member_names.label(member) for member in choices]
    if isinstance(choices[0], Persona):
        servers = Server.objects.in_bulk({persona.server_id for persona in choices})
        names = server_names(server.server_disc_id for server in servers.values())
        return [f"{persona} · {names[servers[persona.server_id].server_disc_id]}" for persona in choices]
    return [account_name(account) for account in choices]


def server_ids_named(text: str, lookup: str) -> list[str]:
    """`lookup` is `icontains` for part of a name, or `iexact` for a whole one, here and below."""
    has_name = Q(**{f"display_name__{lookup}": text}) | Q(**{f"discord_name__{lookup}": text})
    profiles = ServerProfile.objects.filter(has_name)
    return list(profiles.values_list("server_disc_id", flat=True)[:_MOST_MATCHES])


def servers_matching(text: str, lookup: str) -> QuerySet[Server]:
    has_id = Q(**{f"server_disc_id__{lookup}": text})
    return Server.objects.filter(has_id | Q(server_disc_id__in=server_ids_named(text, lookup)))


def members_matching(text: str, lookup: str) -> QuerySet[BotUser]:
    """By Discord id, by nickname, or by what any server calls them."""
    nicknamed = UserPersonalization.objects.filter(**{f"user_nickname__{lookup}": text})
    in_discord = _cached_members().filter(**{f"answer__name__{lookup}": text})
    questions = in_discord.values_list("question", flat=True)[:_MOST_MATCHES]
    member_ids = [question.rpartition(":")[2] for question in questions]
    wanted = Q(**{f"user_disc_id__{lookup}": text})
    wanted |= Q(pk__in=nicknamed.values("user")) | Q(user_disc_id__in=member_ids)
    if not settings.ATTACHED:
        wanted |= Q(pk__in=SentName.objects.filter(**{f"name__{lookup}": text}).values("user"))
    return BotUser.objects.filter(wanted)


def personas_matching(text: str, lookup: str) -> QuerySet[Persona]:
    return Persona.objects.filter(**{f"persona_nickname__{lookup}": text})


def accounts_matching(text: str, lookup: str) -> QuerySet[User]:
    wanted = Q(**{f"username__{lookup}": text}) | Q(**{f"first_name__{lookup}": text})
    return User.objects.filter(wanted | Q(identity__user_disc_id=text))


FINDERS: dict[type[Model], Any] = {
    Server: servers_matching,
    BotUser: members_matching,
    Persona: personas_matching,
    User: accounts_matching,
}


class Typed(str):
    """What someone typed. It is a name or a Discord id, and never one of the serial ids that a menu posts."""


class SuggestionsView(AutocompleteJsonView):
    """Django's suggestions, under the names that people know."""

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = super().get_context_data(**kwargs)
        choices = list(context["object_list"])
        self.labels = dict(zip(choices, labels_of(choices), strict=True))
        return context

    def serialize_result(self, obj: Model, to_field_name: str) -> dict[str, str]:
        return {"id": str(obj.pk), "text": spelled_out(self.labels[obj])}


class Chooser(AutocompleteSelect):
    """A menu that is searched as you type. Without JavaScript, a box for a whole name or an id joins it."""

    def __init__(self, foreign_key: Any, site: AdminSite) -> None:
        super().__init__(foreign_key, site, attrs={"data-width": "100%"})

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        return format_html(
            '{menu}<noscript><input name="{name}_typed" aria-label="{hint}" placeholder="{hint}"></noscript>',
            menu=super().render(name, value, attrs, renderer),
            name=name,
            hint=_("Name or Discord id"),
        )

    def use_required_attribute(self, initial: Any) -> bool:
        return False

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        if typed := data.get(f"{name}_typed", "").strip():
            return Typed(typed)
        return super().value_from_datadict(data, files, name)


class ChoiceByName(forms.ModelChoiceField):  # type: ignore[type-arg]
    def label_from_instance(self, obj: Model) -> str:
        return spelled_out(labels_of([obj])[0])

    def to_python(self, value: Any) -> Any:
        if value in self.empty_values:
            return None
        matches = self._matches(value)
        if not matches:
            raise forms.ValidationError(_("Nothing here has that name or Discord id."))
        if len(matches) > 1:
            raise forms.ValidationError(_("Several have that name. Choose one from the suggestions."))
        return matches[0]

    def prepare_value(self, value: Any) -> Any:
        """The menu shows its choice by serial id, so a name is looked up when a form is shown again."""
        if not isinstance(value, str) or not value:
            return super().prepare_value(value)
        matches = self._matches(value)
        return matches[0].pk if len(matches) == 1 else None

    def _matches(self, value: Any) -> list[Model]:
        if isinstance(value, Model):
            return [value]
        text = str(value).strip()
        if not is_storable(text):
            return []
        assert self.queryset is not None
        is_serial_id = text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS_IN_A_SERIAL_ID
        if is_serial_id and not isinstance(value, Typed):
            return list(self.queryset.filter(pk=text))
        return list(FINDERS[self.queryset.model](text, "iexact")[:2])

    def has_changed(self, initial: Any, data: Any) -> bool:
        return str(self.prepare_value(initial) or "") != str(self.prepare_value(data) or "")
