"""A manager's /nuke can keep the server and erase all of its feedback. What we hold of that goes too.

Its sign is that the older feedback is gone, and the server's row of capabilities is new or missing. Every
change looks for that first, so whatever we had stored when we noticed is from before the erasure.
"""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin.alerts.models import Alert, Event
from conditioning_admin.bot import queries_clock, refs, sql
from conditioning_admin.bot.models_bot import Server
from conditioning_admin.bot.personas import learners
from conditioning_admin.bot.rows import chunks, server_rows
from conditioning_admin.errors import Refused
from conditioning_admin.history.models import History
from conditioning_admin.ledger.changes_log import record_event
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Change, Kind, SavedFlag, SavedMove
from conditioning_admin.ledger.models_held import Approval, HeldRow
from conditioning_admin.ledger.models_pins import Pin
from conditioning_admin.permissions.authors import Author
from conditioning_admin.review.models_findings import Dismissal
from conditioning_admin.rules.guard_rules import RuleKind
from conditioning_admin.rules.models import AlertedRow, RuleDigest
from conditioning_admin.rules.models_watching import CapabilitiesRow, Notice

MISSING_FOR = timedelta(hours=1)
"""Older bots leave the row missing. So does a restore, for a while."""
_NOTE_EVERY = timedelta(hours=1)
_CREATED = "SELECT server_id, created_at FROM server_capabilities_configs WHERE server_id = ANY(%s)"


def follow_all() -> None:
    """A job of the worker."""
    known = History.objects.values_list("server_ref", flat=True)
    for server_refs in chunks(known.union(CapabilitiesRow.objects.values_list("server_ref", flat=True))):
        follow(refs.present(server_refs))


def before_a_change(change: Change) -> None:
    """While we cannot tell an erasure from a restore, nothing that we have kept may go back."""
    follow([change.server_ref])
    in_doubt = CapabilitiesRow.objects.filter(pk=change.server_ref).exclude(gone_since=None)
    if settings.ATTACHED and change.kind in (Kind.UNDO, Kind.APPROVE, Kind.GO_BACK) and in_doubt.exists():
        raise Refused(_("This server's feedback seems to be erased or being restored. Try again in an hour."))


def follow(server_refs: Collection[str]) -> None:
    if not settings.ATTACHED:
        return
    server_ids = {ref: refs.parse(ref)[1] for ref in server_refs}
    created = dict(sql.fetch(_CREATED, [list(server_ids.values())]))
    known = CapabilitiesRow.objects.in_bulk(server_refs)
    now = queries_clock.bot_now()
    to_note = []
    for ref, server_id in server_ids.items():
        last, created_at = known.get(ref), created.get(server_id)
        if last and (created_at is None or created_at > last.created_at):
            _follow_replacement(last, created_at)
        elif (
            last
            and created_at == last.created_at
            and not last.gone_since
            and now - last.seen_at < _NOTE_EVERY
        ):
            continue
        if created_at:
            to_note.append(CapabilitiesRow(ref, created_at, now))
    columns = ["created_at", "seen_at", "gone_since"]
    CapabilitiesRow.objects.bulk_create(
        to_note, update_conflicts=True, unique_fields=["server_ref"], update_fields=columns
    )


def _follow_replacement(last: CapabilitiesRow, created_at: datetime | None) -> None:
    """`created_at` is that of the new row, if there is one."""
    stored = CapabilitiesRow.objects.filter(pk=last.pk, created_at=last.created_at)
    server = Server.objects.filter(pk=refs.parse(last.server_ref)[1]).first()
    if server is None or refs.ref_of(server) != last.server_ref:
        return
    erased_by = created_at if created_at and not last.gone_since else last.seen_at
    older = server_rows(server).filter(created_at__lt=erased_by)
    noticed_at = last.gone_since or timezone.now()
    if older.exists():
        stored.delete()
    elif created_at is None and timezone.now() - noticed_at < MISSING_FOR:
        stored.filter(gone_since=None).update(gone_since=noticed_at)
    else:
        with transaction.atomic():
            is_ours_to_do, _by_model = stored.delete()
            if is_ours_to_do:
                _erase(server, noticed_at)


def _erase(server: Server, before: datetime) -> None:
    server_ref, server_id = refs.ref_of(server), server.server_disc_id
    changes = Change.objects.filter(server_ref=server_ref, created_at__lt=before)
    changes.update(is_erased=True)
    for words in (
        SavedMove.objects.filter(batch__change__in=changes),
        SavedFlag.objects.filter(batch__change__in=changes),
        HeldRow.objects.filter(server_ref=server_ref, held_at__lt=before),
        Pin.objects.filter(server_ref=server_ref, created_at__lt=before),
        Alert.objects.filter(Q(created_at__lt=before) | Q(event=Event.PIN_ENDED), server_ref=server_ref),
        Notice.objects.filter(~Q(rows=""), server_disc_id=server_id, at__lt=before),
        Approval.objects.filter(server_ref=server_ref),
        Dismissal.objects.filter(server_disc_id=server_id),
        AlertedRow.objects.filter(rule__server_disc_id=server_id),
        RuleDigest.objects.filter(rule__server_disc_id=server_id, rule__kind=RuleKind.APPROVAL),
        History.objects.filter(server_ref=server_ref),
    ):
        words.delete()
    History.objects.create(server_ref=server_ref, server_disc_id=server_id)
    Notice.objects.bulk_create(
        Notice(server_disc_id=server_id, lineage=one.lineage) for one in learners(server)
    )
    record_event(server_id, Kind.SERVER, Author.worker(), line("nuked"), server_ref=server_ref)
