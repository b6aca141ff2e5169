"""The plans of what a manager does to feedback by hand: prune, remove, copy, reword and teach."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import gettext as _

from conditioning_admin.bot.filters import GroupFilter
from conditioning_admin.bot.models import BotUser, Server, UserPersonalization
from conditioning_admin.bot.personas import Lineage, prompt_personas
from conditioning_admin.bot.rows import (
    Actor,
    load_groups,
    read_by_id,
    rows_by_key,
    rows_in_groups,
    server_rows,
)
from conditioning_admin.bot.slots import slots_of
from conditioning_admin.bot.sql import new_row_time
from conditioning_admin.errors import Invalid, Refused
from conditioning_admin.ledger import pin_list
from conditioning_admin.ledger.book import IfChanged, Plan, Stale, removals
from conditioning_admin.ledger.log import require_writable
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.moves import TABLE, Edit, Move, times_of
from conditioning_admin.ledger.pins import pinned_keys, require_free_slots
from conditioning_admin.ledger.settling import settle
from conditioning_admin.ledger.writing import apply_plan
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import Identity, Level
from conditioning_admin.prompt.gestures import Gesture, first_row, upserted
from conditioning_admin.prompt.pinning import has_pin, is_pinned, is_pinned_group, pinned, with_real_time
from conditioning_admin.prompt.rows import LOCAL_PREFIX, MAX_COUNT, GroupKey, Row, grouped, recency
from conditioning_admin.prompt.text import collapse, is_storable, normalize, trim


def plan_prune(server: Server, keys: Collection[GroupKey]) -> Plan:
    moves = removals(rows_in_groups(server, keys))
    return Plan(server, Kind.PRUNE, line("pruned"), moves, IfChanged.REFUSE_OR_LEAVE)


def plan_prune_rows(server: Server, row_ids: Collection[int]) -> Plan:
    """Leaves what others gave in the same groups."""
    rows = list(read_by_id(server_rows(server), row_ids).values())
    return Plan(server, Kind.PRUNE, line("pruned_rows"), removals(rows), IfChanged.REFUSE_OR_LEAVE)


def plan_prune_matching(lineage: Lineage, group_filter: GroupFilter) -> Plan:
    return plan_prune(lineage.server, group_filter.keys(lineage, slots_of(lineage)))


def plan_copy(source: Lineage, keys: Collection[GroupKey], target: Lineage) -> Plan:
    """The copies arrive as the target's newest groups, in their present order, and with their pins.

    A row that the target has already keeps its count and time, so copying twice doubles nothing.
    """
    if target.persona is None or target.server.pk != source.server.pk:
        raise Invalid(_("Choose a persona of this server to copy to."))
    if target.number == source.number:
        raise Invalid(_("These personas share their feedback, so there is nothing to copy."))
    # A persona cannot reward or punish itself.
    readers = prompt_personas(target.server, persona_lineage_id=target.number)
    reader_ids = {reader.id for reader in readers}
    now = new_row_time()

    source_pins = pinned_keys(source.server)
    copies = []
    to_pin: dict[GroupKey, Row] = {}
    groups = load_groups(source.server, [key for key in keys if key.lineage == source.number])
    for position, group in enumerate(groups):
        time = now - timedelta(milliseconds=position)
        for row in group.rows:
            if row.persona_id in reader_ids:
                continue
            copy = row._replace(id=None, lineage=target.number, created_at=now, updated_at=time)
            copies.append(copy)
            if is_pinned_group(group) or group.key in source_pins:
                to_pin.setdefault(copy.group_key, copy)
    require_free_slots(target, to_pin)
    # Ids break ties in time, so the row that gives a group its wording is added last.
    copies.reverse()
    moves = _copying_moves(target.server, copies, to_pin)
    return Plan(target.server, Kind.COPY, line("copied", persona=target.persona.name), moves, IfChanged.LEAVE)


def _copying_moves(server: Server, copies: Sequence[Row], to_pin: Mapping[GroupKey, Row]) -> list[Move]:
    """A group that is pinned in the target already keeps that pin, which an undo then leaves alone."""
    existing = rows_by_key(server, [row.key for row in copies])
    in_groups_to_pin = pin_list.with_pins(server, rows_in_groups(server, to_pin.keys()))
    pinned_already = {row.group_key for row in in_groups_to_pin if has_pin(row)}
    gets_a_pin = {row.key for key, row in to_pin.items() if key not in pinned_already}
    moves = []
    for row in copies:
        before = existing.get(row.key)
        if row.key in gets_a_pin:
            moves.append(Move.of(before, pinned(before or row)))
        elif before is None:
            moves.append(Move.of(None, row))
    return moves


def plan_reword(
    lineage: Lineage, key: GroupKey, reason: str, new_foods: Mapping[str, str] | None = None
) -> Plan:
    """Keeps the group's slot, counts and pin, and merges it into one that has that wording already.

    Each row keeps its own food, unless `new_foods` has a correction for that food.
    """
    reason = _checked(collapse(reason), _("Give a reason. To take the group out, prune it."))
    corrections = {old: _checked(trim(new), _("Give a food.")) for old, new in (new_foods or {}).items()}
    new_key = key._replace(normalized=normalize(reason))
    rows = rows_in_groups(lineage.server, {key, new_key})
    rows = pin_list.with_pins(lineage.server, rows)
    own_rows = [row for row in rows if row.group_key == key]
    if not own_rows:
        return Plan(lineage.server, Kind.REWORD, line("reworded"), [])

    existing_ids = {row.key: row.id for row in rows if row.group_key == new_key}
    reworded = []
    for row in rows:
        if row.food and row.group_key == key:
            row = row._replace(food=corrections.get(collapse(row.food), row.food))
        row = row._replace(normalized=new_key.normalized, reason=reason)
        reworded.append(row._replace(id=existing_ids.get(row.key, row.id)))
    moves = _replacement_moves(rows, _one_for_each_actor(reworded))
    return Plan(lineage.server, Kind.REWORD, line("reworded", rows=len(own_rows)), moves)


def _one_for_each_actor(rows: Iterable[Row]) -> list[Row]:
    """Adds up each actor's rows in one group, and returns them newest first. A pin moves to the newest."""
    given = list(rows)
    by_actor = grouped(
        (row.key, row) for row in sorted(map(with_real_time, given), key=recency, reverse=True)
    )
    combined = []
    for own_rows in by_actor.values():
        created_at = min((row.created_at for row in own_rows if row.created_at), default=None)
        combined.append(own_rows[0]._replace(times=sum(row.times for row in own_rows), created_at=created_at))
    if any(is_pinned(row.updated_at) for row in given):
        combined[0] = pinned(combined[0])
    return combined


def _replacement_moves(old_rows: Iterable[Row], new_rows: Iterable[Row]) -> list[Move]:
    """The moves that turn each actor's old rows into their one new row."""
    by_actor = grouped((Actor.of(row), row) for row in old_rows)
    moves = []
    for new in new_rows:
        if new.times > MAX_COUNT:
            raise Refused(_("Together, these groups have a higher count than the bot can store."))
        own_rows = by_actor[Actor.of(new)]
        joined = next((row for row in own_rows if row.key == new.key), None)
        if own_rows == [joined] and not Edit(joined, new).changes_nothing:
            moves.append(Move.of(joined, new))
        for row in own_rows:
            if row.key != new.key:
                given = Edit(joined, new._replace(times=times_of(joined) + row.times))
                moves.append(Move(TABLE, TABLE, row.times, Edit(row, None), given))
                joined = given.after
    return moves


def _checked(text: str, if_empty: str) -> str:
    if not text:
        raise Invalid(if_empty)
    if len(text) > settings.RULES.max_length:
        message = _("That is %(length)s characters long, and the limit is %(limit)s.")
        raise Invalid(message % {"length": len(text), "limit": settings.RULES.max_length})
    if not is_storable(text):
        raise Invalid(_("This holds a NUL or half of a surrogate pair, which cannot be stored."))
    return text


@dataclass(frozen=True)
class Teacher:
    """The member that an account is. It has no `user_id` until the bot, or a first lesson, makes one."""

    account: User
    member_id: str
    user_id: int | None
    stored_name: str | None

    @classmethod
    def of(cls, account: User) -> "Teacher":
        linked = Identity.objects.filter(account=account).values_list("user_disc_id", flat=True).first()
        member_id = linked or f"{LOCAL_PREFIX}{account.pk}"
        known = BotUser.objects.filter(user_disc_id=member_id)
        found = known.values_list("pk", "personalization__user_nickname").first()
        user_id, name = found or (None, Author.of(account).name)
        return cls(account, member_id, user_id, name)

    @property
    def is_linked(self) -> bool:
        return not self.member_id.startswith(LOCAL_PREFIX)

    @property
    def obstacle(self) -> str:
        """Why they cannot teach. An attached bot's users are its own to create."""
        if not settings.ATTACHED or self.user_id is not None:
            return ""
        if self.is_linked:
            return _("The bot does not know your Discord account yet. Talk to it once, then try again.")
        if settings.DISCORD_CLIENT_ID:
            return _(
                "Adding feedback needs your Discord identity. Sign in with Discord, "
                "or ask an operator to link your Discord id to this account."
            )
        return _(
            "Adding feedback needs your Discord identity. "
            "Ask an operator to link your Discord id to this account."
        )


def plan_gesture(
    target: Lineage, gesture: Gesture, user_id: int | None, stored_name: str | None, *, pin: bool = False
) -> Plan:
    """Adds the gesture's row, or one to its count, as the bot would.

    A member who is not a user yet has no `user_id`, and that plan is only to look at.
    """
    row = first_row(gesture, target.number, user_id, new_row_time())._replace(actor_name=stored_name)
    existing = None
    if user_id is not None or gesture.actor.is_persona:
        existing = rows_by_key(target.server, [row.key]).get(row.key)
    if existing and existing.times >= MAX_COUNT:
        raise Refused(_("This feedback has the highest count that the bot can store."))
    row = upserted(existing, row)
    if pin and not gesture.reason:
        raise Invalid(_("The bot never sends a group that has no reason, so it cannot be pinned."))
    if pin:
        require_free_slots(target, [row.group_key])
    if pin or has_pin(existing):
        row = pinned(row)
    return Plan(target.server, Kind.TEACH, _taught(gesture, pin=pin), [Move.of(existing, row)])


def _plan_gestures(
    gestures: Sequence[tuple[Lineage, Gesture]], user_id: int, stored_name: str | None, *, pin: bool
) -> Plan:
    moves: list[Move] = []
    for target, gesture in gestures:
        try:
            plan = plan_gesture(target, gesture, user_id, stored_name, pin=pin)
        except Refused as refusal:
            if len(gestures) == 1:
                raise
            raise refused_for(gesture, str(refusal)) from refusal
        moves += plan.moves
    return Plan(plan.server, Kind.TEACH, _taught(gesture, pin=pin), moves)


def _taught(gesture: Gesture, *, pin: bool) -> str:
    return line("taught_and_pinned" if pin else "taught", action=gesture.action.key)


def refused_for(gesture: Gesture, cause: str) -> Refused:
    """Says which of several personas stands in the way."""
    message = _("Nothing was added, because of %(persona)s. %(cause)s")
    return Refused(message % {"persona": gesture.target.name, "cause": cause})


def teach(
    gestures: Sequence[tuple[Lineage, Gesture]], teacher: Teacher, press: str, *, pin: bool = False
) -> Change:
    """Records a gesture for each of some lineages of one server, as one change.

    `press` is the same for a double click, which then counts once.
    """
    target, gesture = gestures[0]
    require_writable()
    author = Author.of(teacher.account)
    author.require(Level.MANAGER, target.server.server_disc_id)
    if teacher.obstacle:
        raise Refused(teacher.obstacle)
    if any(one.actor.member_id != teacher.member_id for _lineage, one in gestures):
        raise Refused(_("You can add feedback only in your own name."))
    user_id = teacher.user_id or _create_member(teacher)
    plan = _plan_gestures(gestures, user_id, teacher.stored_name, pin=pin)
    keys = [move.row.key for move in plan.moves]
    token = hashlib.sha256(repr((press, *keys, gesture.food)).encode()).hexdigest()
    with_token = Change.objects.filter(server_disc_id=target.server.server_disc_id, progress_token=token)
    # A press that failed between the two databases' commits has left a record too, but no written batch.
    done = with_token.filter(batches__pending=False, undos=None)
    # Asked after planning: an earlier press has either left its record by now, or will make this plan stale.
    settle(target.server.server_disc_id)
    if not done.exists():
        try:
            apply_plan(plan, author, progress_token=token)
        except Stale:
            settle(target.server.server_disc_id)
            if not done.exists():
                raise
    # This press's batch is still pending if our database was too busy to mark it as written.
    change = with_token.filter(batches__isnull=False, undos=None).order_by("pk").last()
    if change is None:
        raise Refused(_("The bot has just deleted your member, so nothing was added."))
    return change


@transaction.atomic
def _create_member(teacher: Teacher) -> int:
    user, _is_new = BotUser.objects.get_or_create(user_disc_id=teacher.member_id)
    UserPersonalization.objects.get_or_create(user=user, defaults={"user_nickname": teacher.stored_name})
    return user.pk
