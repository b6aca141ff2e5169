"""Who can make or receive a gesture: only a server's own actors, so that nobody else can be looked up."""

from collections.abc import Collection, Iterable
from typing import Any

from django.db.models import Exists, OuterRef

from conditioning_admin.bot import sql
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.rows import named_users, server_rows, stored_name_sql
from conditioning_admin.discord.names import ServerNames
from conditioning_admin.prompt.gestures import Gesture, Party
from conditioning_admin.prompt.mentions import Names, mentioned_ids
from conditioning_admin.prompt.rows import Row
from conditioning_admin.prompt.slots import PromptPersona

# Every gesture asks these, and the ORM takes longer to compile them than the database to run them.
_USER_ID = "SELECT user_id FROM users WHERE user_disc_id = %s"
_OWN_NAMES = """
    SELECT user_disc_id, {name} FROM users
    WHERE user_disc_id IN ({member_ids})
      AND EXISTS (SELECT 1 FROM conditioning_history WHERE server_id = %s AND user_id = users.user_id)
"""


def persona_party(persona: PromptPersona) -> Party:
    return Party(persona.name, persona_id=persona.id)


def member_party(server_names: ServerNames, member_id: str, stored_name: str | None) -> Party:
    return Party(server_names.person(member_id, stored_name).name, member_id=member_id)


def user_id_of(member_id: str) -> int | None:
    found = sql.execute(_USER_ID, [member_id])
    return found[0][0] if found else None


def own_users(server: Server, **conditions: Any) -> list[tuple[int, str, str | None]]:
    """The id, member id and stored name of each user whom `conditions` select and who has feedback here."""
    has_row = Exists(server_rows(server).filter(user_id=OuterRef("pk")))
    return named_users(server, has_row, **conditions)


def own_names(server: Server, member_ids: Collection[str]) -> dict[str, str | None]:
    """The stored name of each of these members who has feedback here."""
    if not member_ids:
        return {}
    name = stored_name_sql(str(server.pk), "users.user_id")
    statement = _OWN_NAMES.format(name=name, member_ids=sql.placeholders_for(member_ids))
    return dict(sql.execute(statement, [*member_ids, server.pk]))


def own_members(server_names: ServerNames, **conditions: Any) -> dict[int, Party]:
    """`own_users`, as parties to a gesture, by serial id."""
    users = own_users(server_names.server, **conditions)
    return {pk: member_party(server_names, member_id, name) for pk, member_id, name in users}


class DraftNames(ServerNames):
    """Names for a gesture that is not saved, so that typing a stranger's id does not reveal their name.

    Of the two parties and the ids typed into the gesture, it names only the server's own actors.
    """

    def __init__(self, server: Server, gesture: Gesture) -> None:
        super().__init__(server)
        member_ids, self._typed_channels = mentioned_ids(f"{gesture.reason} {gesture.food or ''}")
        member_ids |= {party.member_id for party in (gesture.actor, gesture.target) if party.member_id}
        own = own_names(server, member_ids)
        self.learn_members(own)
        self.strangers = member_ids - own.keys()

    def names(self, text: str, rows: Iterable[Row] = ()) -> Names:
        members, channels = mentioned_ids(text)
        allowed = [f"<@{member}>" for member in members - self.strangers]
        allowed += [f"<#{channel}>" for channel in channels - self._typed_channels]
        return super().names(" ".join(allowed), rows)
