"""Who can make or receive a gesture: only a server's own actors, so that nobody else can be looked up."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Exists, F, Max, OuterRef

from conditioning_admin.models.bot import Server
from conditioning_admin.prompt.gestures import Gesture, Party
from conditioning_admin.prompt.mentions import Names, mentioned_ids
from conditioning_admin.prompt.rows import Row
from conditioning_admin.prompt.slots import Learner
from conditioning_admin.queries.names import Directory
from conditioning_admin.queries.nicknames import named_users
from conditioning_admin.queries.rows import server_rows
from conditioning_admin.queries.times import real_updated_at


def persona_party(learner: Learner) -> Party:
    return Party(learner.name, persona_id=learner.id)


def member_party(directory: Directory, member_id: str, stored_name: str | None) -> Party:
    return Party(directory.person(member_id, stored_name).name, member_id=member_id)


def own_users(server: Server, **conditions: Any) -> list[tuple[int, str, str | None]]:
    """The id, member id and stored name of each user whom `conditions` select and who has feedback here."""
    has_row = Exists(server_rows(server).filter(user_id=OuterRef("pk")))
    return named_users(server, has_row, **conditions)


def own_members(directory: Directory, **conditions: Any) -> dict[int, Party]:
    """`own_users`, as parties to a gesture, by serial id."""
    members = {}
    for pk, member_id, name in own_users(directory.server, **conditions):
        members[pk] = member_party(directory, member_id, name)
    return members


def latest_member_ids(server: Server, limit: int) -> list[int]:
    """The serial ids of the members who gave feedback here last, the latest first."""
    from_members = server_rows(server).filter(user__isnull=False)
    by_member = from_members.values("user_id").alias(last=Max(real_updated_at()))
    latest = by_member.order_by(F("last").desc(nulls_last=True), "user_id")
    return list(latest.values_list("user_id", flat=True)[:limit])


class DraftDirectory(Directory):
    """Names for a gesture that is not saved, so that typing a stranger's id does not reveal their name.

    Of the ids typed into the gesture, it names only the two parties and the server's own actors.
    """

    def __init__(self, server: Server, gesture: Gesture, *, wait: bool = False) -> None:
        super().__init__(server, wait=wait)
        typed_members, self._typed_channels = mentioned_ids(f"{gesture.reason} {gesture.food or ''}")
        known = {gesture.actor.member_id, gesture.target.member_id}
        for _pk, member_id, _name in own_users(server, user_disc_id__in=typed_members):
            known.add(member_id)
        self.strangers = typed_members - known

    def names(self, text: str, rows: Iterable[Row] = ()) -> Names:
        members, channels = mentioned_ids(text)
        allowed = [f"<@{member}>" for member in members - self.strangers]
        allowed += [f"<#{channel}>" for channel in channels - self._typed_channels]
        return super().names(" ".join(allowed), rows)
