"""A manager's own gesture, recorded as a change."""

import hashlib
from dataclasses import dataclass

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import gettext as _

from conditioning_admin.bot.models import UserPersonalization
from conditioning_admin.bot.models_bot import BotUser
from conditioning_admin.bot.personas import Lineage
from conditioning_admin.bot.queries_clock import new_row_time
from conditioning_admin.bot.rows import rows_by_key
from conditioning_admin.errors import Invalid, Refused
from conditioning_admin.ledger.changes_applying import apply_plan
from conditioning_admin.ledger.changes_log import require_writable
from conditioning_admin.ledger.changes_plans import Plan, Stale
from conditioning_admin.ledger.changes_settling import settle
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.ledger.moves import Move
from conditioning_admin.ledger.pins import require_free_slots
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.levels import Level
from conditioning_admin.permissions.models import Identity
from conditioning_admin.prompt.gestures import Gesture, first_row, upserted
from conditioning_admin.prompt.pinning import has_pin, pinned
from conditioning_admin.prompt.rows import LOCAL_PREFIX, MAX_COUNT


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
        if found is None:
            return cls(account, member_id, None, Author.of(account).name)
        user_id, name = found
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
                "Teaching needs your Discord identity. Sign in with Discord, "
                "or ask an operator to link your Discord id to this account."
            )
        return _(
            "Teaching needs your Discord identity. Ask an operator to link your Discord id to this account."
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
    line_kind = "taught_and_pinned" if pin else "taught"
    summary = line(line_kind, action=gesture.action.key)
    return Plan(target.server, Kind.TEACH, summary, [Move.of(existing, row)])


def teach(target: Lineage, gesture: Gesture, teacher: Teacher, press: str, *, pin: bool = False) -> Change:
    """Records the gesture as a change. `press` is the same for a double click, which then counts once."""
    require_writable()
    author = Author.of(teacher.account)
    author.require(Level.MANAGER, target.server.server_disc_id)
    if teacher.obstacle:
        raise Refused(teacher.obstacle)
    if gesture.actor.member_id != teacher.member_id:
        raise Refused(_("You can teach only in your own name."))
    user_id = teacher.user_id or _create_member(teacher)
    plan = plan_gesture(target, gesture, user_id, teacher.stored_name, pin=pin)
    [move] = plan.moves
    this_press = repr((press, move.row.key, gesture.food))
    token = hashlib.sha256(this_press.encode()).hexdigest()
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
