"""What the admin calls servers, members and personas, and how it finds them by those names.

Names and the bot's tables can be in different databases, so they are read for a whole page at once.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin.bot.models import BotUser, Persona, SentName, Server, UserPersonalization
from conditioning_admin.bot.personas import names_by_lineage
from conditioning_admin.bot.rows import any_of, chunks
from conditioning_admin.discord import names
from conditioning_admin.discord.models import DiscordAnswer, ServerProfile
from conditioning_admin.permissions.queries import account_name

# A search matches at most this many names from our own database, since they go to the bot's as a list.
_MOST_MATCHES = 500
_MEMBERS_PER_QUERY = 100


def server_names(server_disc_ids: Iterable[str]) -> dict[str, str]:
    """By Discord id. A server that has no name goes by that id."""
    names = {server_id: server_id for server_id in server_disc_ids}
    for chunk in chunks(names):
        for profile in ServerProfile.objects.filter(server_disc_id__in=chunk):
            if name := profile.display_name or profile.discord_name:
                names[profile.server_disc_id] = name
    return names


def server_labels(server_disc_ids: Iterable[str]) -> dict[str, str]:
    """Like `server_names`, with the id after each name."""
    labels = {}
    for server_id, name in server_names(server_disc_ids).items():
        labels[server_id] = _with_id(name, server_id)
    return labels


def _with_id(name: str, discord_id: str) -> str:
    if not name or name == discord_id:
        return discord_id
    return f"{name} ({discord_id})"


class MemberNames:
    """Some members' shared nicknames, and what each server calls them."""

    def __init__(self, members: Collection[BotUser]) -> None:
        stored = UserPersonalization.objects.filter(user__in=members)
        self._nicknames = dict(stored.values_list("user_id", "user_nickname"))
        self._by_server: dict[str, dict[str, str]] = defaultdict(dict)
        self._read_names_from_discord(members)
        if not settings.ATTACHED:
            self._read_sent_names(members)

    def _read_names_from_discord(self, members: Collection[BotUser]) -> None:
        for chunk in chunks(members, _MEMBERS_PER_QUERY):
            about_each = [Q(question__endswith=f":{member.user_disc_id}") for member in chunk]
            for cached in _cached_members().filter(any_of(about_each)):
                _kind, server_id, member_id = cached.question.split(":")
                if cached.answer:
                    self._by_server[member_id][server_id] = cached.answer["name"]

    def _read_sent_names(self, members: Collection[BotUser]) -> None:
        for sent in SentName.objects.filter(user__in=members).select_related("server", "user"):
            self._by_server[sent.user.user_disc_id][sent.server.server_disc_id] = sent.name

    def on_servers(self, member: BotUser) -> dict[str, str]:
        """By each server's Discord id."""
        return self._by_server[member.user_disc_id]

    def on_server(self, member: BotUser, server_disc_id: str) -> str:
        """That server's name for them and then the nickname, or failing both their id."""
        names = [self.on_servers(member).get(server_disc_id), self._nicknames.get(member.pk)]
        return _joined(names) or member.user_disc_id

    def label(self, member: BotUser) -> str:
        """Every name that they have, and their id."""
        names = [self._nicknames.get(member.pk), *self.on_servers(member).values()]
        return _with_id(_joined(names), member.user_disc_id)


def _joined(names: Iterable[str | None]) -> str:
    distinct = []
    for name in names:
        if name and name not in distinct:
            distinct.append(name)
    return " / ".join(distinct)


def _cached_members() -> QuerySet[DiscordAnswer]:
    kept = DiscordAnswer.objects.filter(asked_at__gte=timezone.now() - names.KEPT_FOR)
    return kept.filter(question__startswith="member:")


class LineageNames:
    """The personas that read each lineage of some servers."""

    def __init__(self, server_pks: Collection[int]) -> None:
        self._readers = names_by_lineage(server_pks)

    def label(self, server_pk: int, lineage: int) -> str:
        if readers := self._readers[server_pk, lineage]:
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
        return _persona_labels(choices)
    return [account_name(account) for account in choices]


def _persona_labels(personas: Sequence[Persona]) -> list[str]:
    """Each persona's name, and then its server's."""
    server_pks = {persona.server_id for persona in personas}
    servers = Server.objects.in_bulk(server_pks)
    names = server_names(server.server_disc_id for server in servers.values())
    labels = []
    for persona in personas:
        server = servers[persona.server_id]
        labels.append(f"{persona} · {names[server.server_disc_id]}")
    return labels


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
    member_ids = []
    for question in in_discord.values_list("question", flat=True)[:_MOST_MATCHES]:
        _kind, _server_id, member_id = question.split(":")
        member_ids.append(member_id)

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
