"""Judges a gesture and saves it the way the bot does: one upsert."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django import db
from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.db.models.functions import Least, Now
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin.errors import Refused
from conditioning_admin.models.api import GestureReceipt
from conditioning_admin.models.bot import Server
from conditioning_admin.prompt.gestures import Gesture, first_row, judge
from conditioning_admin.prompt.rows import MAX_COUNT, Row
from conditioning_admin.prompt.tool import ToolFacts
from conditioning_admin.queries import refs
from conditioning_admin.queries.filters import Actor
from conditioning_admin.queries.rows import in_groups, server_rows
from conditioning_admin.services.changes import tables
from conditioning_admin.services.changes.journal import is_contention, require_writable
from conditioning_admin.services.gestures.receipts import Claim, StillWriting, confirm

_PATIENCE_SECONDS = 3


class KeyReused(Refused):
    """The idempotency key belongs to another request."""


class Busy(Refused):
    """Nothing was written, and the same request may well succeed in a moment."""


@dataclass(frozen=True)
class Attempt:
    server: Server
    gesture: Gesture
    facts: ToolFacts
    """The actor's."""
    blocked: bool
    lineage: int | None
    """The target's, if it is a persona."""
    find_user: Callable[[], int | None]
    """The acting member's user id. Called in the row's transaction, so that it may create them."""


def record_gesture(attempt: Attempt, claim: Claim) -> tuple[GestureReceipt, bool]:
    """Also says whether this was a retry, which wrote nothing. Call it outside any transaction."""
    require_writable()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            return _record(attempt, claim)
        except StillWriting:
            pass
        except db.Error as error:
            if not (isinstance(error, db.IntegrityError) or is_contention(error)):
                raise
        if time.monotonic() > deadline:
            raise Busy(_("The bot is busy with these rows. Try again in a moment."))
        time.sleep(random.uniform(0.01, 0.05))


def _record(attempt: Attempt, claim: Claim) -> tuple[GestureReceipt, bool]:
    holders = claim.holders()
    for earlier in holders:
        if claim.retry_digest and earlier.retry_digest == claim.retry_digest:
            if earlier.request_digest != claim.request_digest:
                raise KeyReused(_("This key was used for a different gesture. Give each one its own."))
            return earlier, True
    outcome = judge(attempt.gesture, attempt.facts, blocked=attempt.blocked, tool_used=bool(holders))
    receipt = GestureReceipt(outcome=outcome)
    with transaction.atomic(settings.BOT_ALIAS, durable=True):
        if outcome.is_saved:
            assert attempt.lineage is not None
            row = first_row(attempt.gesture, attempt.lineage, attempt.find_user(), timezone.now())
            receipt.row_id, receipt.times = _upsert(attempt.server, row)
        claim.take(receipt)
    confirm(receipt)
    return receipt, False


def _upsert(server: Server, row: Row) -> tuple[int, int]:
    """The row's id and count."""
    tables.hold_parents(server, [row])
    if not (refs.present([refs.ref_of(server)]) and refs.actor_refs([row])):
        raise Refused(_("The server or the actor has just been deleted."))
    # The bot's own rows go by its database's clock, and time decides the order of the prompt.
    now: Any = Now() if settings.ATTACHED else row.updated_at
    newest = {"reason_text": row.reason, "action_text": row.food, "updated_at": now}
    same_key = server_rows(server).filter(in_groups([row.group_key]), Actor(row.user_id, row.persona_id).rows)
    if not same_key.update(count=Least(F("count"), MAX_COUNT - 1) + 1, **newest):
        same_key.create(
            server_id=server.pk,
            persona_lineage_id=row.lineage,
            conditioning_type=row.kind,
            action_key=row.action,
            reason_normalized=row.normalized,
            user_id=row.user_id,
            actor_persona_id=row.persona_id,
            created_at=now,
            **newest,
        )
    return same_key.values_list("pk", "count").get()
