"""Erases what we keep about a member, persona or server that the bot has deleted.

A manager's /nuke can also keep the server and erase all of its feedback, and `follow` looks for that. Its
sign is that the older feedback is gone, and the server's row of capabilities is new or missing. Every change
looks for that first, so whatever we had stored when we noticed is from before the erasure.
"""

import logging
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import transaction
from django.db.models import Model, Q, QuerySet
from django.dispatch import receiver
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin import signals
from conditioning_admin.alerts.models import Alert, Event, Failure, Webhook
from conditioning_admin.asking.models import Question
from conditioning_admin.bot import refs, sql
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.personas import prompt_personas
from conditioning_admin.bot.rows import among, chunks, delete_among, erase_in_pieces, server_rows
from conditioning_admin.errors import Refused
from conditioning_admin.history import recording
from conditioning_admin.history.models import History, PastRow
from conditioning_admin.installation import status
from conditioning_admin.ledger import models as ledger
from conditioning_admin.ledger.log import record_event, require_writable
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.lessons.models import Wording
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import ALL_SERVERS, ApiKey, Grant, Invitation, Level, MissingServer
from conditioning_admin.review.models import Dismissal, FindingGiver
from conditioning_admin.rules.kinds import RuleKind
from conditioning_admin.rules.models import AlertedRow, Rule, RuleDigest, TrustedMember

logger = logging.getLogger(__name__)

GRACE = timedelta(days=1)
"""Everyone is absent for a while when the bot is restored from a backup."""
MISSING_FOR = timedelta(hours=1)
"""Older bots leave the row missing. So does a restore, for a while."""
_NOTE_EVERY = timedelta(hours=1)
_CREATED = "SELECT server_id, created_at FROM server_capabilities_configs WHERE server_id = ANY(%s)"

# Rows that are erased with whom they refer to, and their columns that hold a reference from `bot.refs`.
ERASABLE: list[tuple[QuerySet[Any], list[str]]] = [
    # The moves of a pending batch are the only evidence of whether it was written, and may be the only copy.
    (ledger.SavedMove.objects.filter(batch__pending=False), ["actor_ref", "batch__change__server_ref"]),
    (ledger.SavedFlag.objects.filter(batch__pending=False), ["owner_ref", "batch__change__server_ref"]),
    (ledger.Notice.objects.all(), ["actor_ref"]),
    (ledger.HeldRow.objects.all(), ["actor_ref", "server_ref"]),
    (ledger.Approval.objects.all(), ["actor_ref", "server_ref"]),
    # The worker moves or ends a pin as soon as its row is gone, unless the whole server is.
    (ledger.Pin.objects.all(), ["server_ref"]),
    (Alert.objects.all(), ["actor_ref", "server_ref"]),
    (FindingGiver.objects.all(), ["actor_ref"]),
    (PastRow.objects.all(), ["actor_ref"]),
    (History.objects.all(), ["server_ref"]),
    # A hold stays, to say that it cannot work, and so does trust that can find its member again.
    (TrustedMember.objects.filter(member_digest=""), ["actor_ref"]),
    (ledger.CapabilitiesRow.objects.all(), ["server_ref"]),
]

_SET_UP_BY_PEOPLE: list[type[Model]] = [Grant, Invitation, ApiKey, Rule, Webhook]
# What outlasts a server's absence, with the test for those that have yet to be suspended.
_SUSPENDED_INSTEAD: dict[type[Model], Q] = {
    Rule: Q(is_on=True),
    Webhook: Q(is_dead=False),
    TrustedMember: Q(pk__in=[]),
    Wording: Q(pk__in=[]),
}


def follow_all() -> None:
    """A job of the worker."""
    known = History.objects.values_list("server_ref", flat=True)
    for server_refs in chunks(
        known.union(ledger.CapabilitiesRow.objects.values_list("server_ref", flat=True))
    ):
        follow(refs.present(server_refs))


@receiver(signals.about_to_write)
def before_a_change(server_ref: str, kind: str | None, **_sent: object) -> None:
    """While we cannot tell an erasure from a restore, nothing that we have kept may go back."""
    follow([server_ref])
    in_doubt = ledger.CapabilitiesRow.objects.filter(pk=server_ref).exclude(gone_since=None)
    if (
        settings.ATTACHED
        and kind in (ledger.Kind.UNDO, ledger.Kind.APPROVE, ledger.Kind.GO_BACK)
        and in_doubt.exists()
    ):
        raise Refused(_("This server's feedback seems to be erased or being restored. Try again in an hour."))


def follow(server_refs: Collection[str]) -> None:
    if not settings.ATTACHED:
        return
    server_ids = {ref: refs.parse(ref)[1] for ref in server_refs}
    created = dict(sql.execute(_CREATED, [list(server_ids.values())]))
    known = ledger.CapabilitiesRow.objects.in_bulk(server_refs)
    now = sql.bot_now()
    lately = now - _NOTE_EVERY
    to_note = []
    for ref, server_id in server_ids.items():
        last, created_at = known.get(ref), created.get(server_id)
        if last and (created_at is None or created_at > last.created_at):
            _follow_replacement(last, created_at)
        elif last and created_at == last.created_at and not last.gone_since and last.seen_at > lately:
            continue
        if created_at:
            to_note.append(ledger.CapabilitiesRow(ref, created_at, now))
    columns = ["created_at", "seen_at", "gone_since"]
    ledger.CapabilitiesRow.objects.bulk_create(
        to_note, update_conflicts=True, unique_fields=["server_ref"], update_fields=columns
    )


def _follow_replacement(last: ledger.CapabilitiesRow, created_at: datetime | None) -> None:
    """`created_at` is that of the new row, if there is one."""
    stored = ledger.CapabilitiesRow.objects.filter(pk=last.pk, created_at=last.created_at)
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
                _erase_copies(server, noticed_at)


def _erase_copies(server: Server, before: datetime) -> None:
    server_ref, server_id = refs.ref_of(server), server.server_disc_id
    changes = ledger.Change.objects.filter(server_ref=server_ref, created_at__lt=before)
    changes.update(is_erased=True)
    for words in (
        ledger.SavedMove.objects.filter(batch__change__in=changes),
        ledger.SavedFlag.objects.filter(batch__change__in=changes),
        ledger.HeldRow.objects.filter(server_ref=server_ref, held_at__lt=before),
        ledger.Pin.objects.filter(server_ref=server_ref, created_at__lt=before),
        Alert.objects.filter(Q(created_at__lt=before) | Q(event=Event.PIN_ENDED), server_ref=server_ref),
        ledger.Notice.objects.filter(~Q(rows=""), server_disc_id=server_id, at__lt=before),
        ledger.Approval.objects.filter(server_ref=server_ref),
        Question.objects.filter(server_disc_id=server_id),
        Dismissal.objects.filter(server_disc_id=server_id),
        AlertedRow.objects.filter(rule__server_disc_id=server_id),
        RuleDigest.objects.filter(rule__server_disc_id=server_id, rule__kind=RuleKind.APPROVAL),
        History.objects.filter(server_ref=server_ref),
    ):
        words.delete()
    History.objects.create(server_ref=server_ref, server_disc_id=server_id)
    ledger.Notice.objects.bulk_create(
        ledger.Notice(server_disc_id=server_id, lineage=one.lineage) for one in prompt_personas(server)
    )
    record_event(server_id, ledger.Kind.SERVER, Author.worker(), line("nuked"), server_ref=server_ref)


def erase_now(ref: str, only: Server | None = None) -> None:
    """Erases everything that refers to this member, persona or server, without the day of grace."""
    # Anyone may be named in an answer.
    Question.objects.filter(Q(server_disc_id=only.server_disc_id) if only else Q()).delete()
    # History cannot be worked out from notices that are gone.
    waiting = ledger.Notice.objects.filter(Q(actor_ref=ref) | Q(batch__moves__actor_ref=ref))
    server_ids = set(waiting.values_list("server_disc_id", flat=True))
    for server in Server.objects.filter(server_disc_id__in=server_ids):
        recording.catch_up(server)
    for rows, columns in ERASABLE:
        for column in columns:
            erase_in_pieces(rows.filter(**{column: ref}))


def note_absences() -> None:
    """Records since when the bot has lacked someone whom we refer to, and forgets those who are back."""
    referred_to: set[str] = set()
    for rows, columns in ERASABLE:
        for column in columns:
            referred_to.update(filter(None, rows.order_by().values_list(column, flat=True).distinct()))
    absent = referred_to - refs.present(referred_to)
    noted = set(ledger.Absence.objects.values_list("ref", flat=True))

    delete_among(ledger.Absence.objects.all(), noted - absent, "ref")
    ledger.Absence.objects.bulk_create(
        [ledger.Absence(ref=ref) for ref in absent - noted], ignore_conflicts=True
    )


def erase_long_absent() -> None:
    long_absent = ledger.Absence.objects.filter(since__lte=timezone.now() - GRACE)
    if not long_absent.exists():
        return
    for rows, columns in ERASABLE:
        for column in columns:
            erase_in_pieces(rows.filter(**{f"{column}__in": long_absent.values("ref")}))
    long_absent.delete()


@transaction.atomic
def delete_server(server: Server, author: Author) -> None:
    """Deletes a standalone server with `erase_server`, and leaves one line in the log that says who did."""
    author.require(Level.OPERATOR, server.server_disc_id)
    require_writable()
    summary = line("deleted_server", rows=server_rows(server).count())
    erase_server(server)
    record_event(server.server_disc_id, ledger.Kind.SERVER, author, summary)


@transaction.atomic
def erase_server(server: Server) -> None:
    """Deletes a standalone server and all that is its own. That includes its log: the id can be reused."""
    if settings.ATTACHED:
        raise Refused(_("Servers belong to the attached bot, so they cannot be deleted here."))
    erase_now(refs.ref_of(server), server)
    for table in _tables_by_server():
        table._base_manager.filter(server_disc_id=server.server_disc_id).delete()
    ledger.Change.objects.filter(server_disc_id=server.server_disc_id).delete()
    Server.objects.filter(pk=server.pk).delete()


def end_missing_servers() -> None:
    """A job of the worker. A server that is missing for a day loses all but its log, rules and webhook.

    Those two are suspended. A server that returns sooner, as after a reset or a restore, keeps everything.
    """
    if status.is_without_its_bot():
        return
    missing: set[str] = set()
    for table in _tables_by_server():
        missing.update(_to_be_ended(table).order_by().values_list("server_disc_id", flat=True).distinct())
    missing.discard(ALL_SERVERS)
    missing -= set(among(Server.objects.values_list("server_disc_id", flat=True), missing, "server_disc_id"))

    missing_since: dict[str, datetime] = dict(MissingServer.objects.values_list("server_disc_id", "since"))
    delete_among(MissingServer.objects.all(), missing_since.keys() - missing, "server_disc_id")
    for server_id in sorted(missing):
        if server_id not in missing_since:
            MissingServer.objects.get_or_create(server_disc_id=server_id)
            logger.warning(
                "Server %s is missing. Unless it returns within a day, its access and keys end.", server_id
            )
        elif timezone.now() - missing_since[server_id] >= GRACE:
            _end_missing_server(server_id)


@transaction.atomic
def _end_missing_server(server_id: str) -> None:
    deleted, _by_model = MissingServer.objects.filter(server_disc_id=server_id).delete()
    if not deleted:
        return  # Another process has just done it.
    if any(_to_be_ended(table).filter(server_disc_id=server_id).exists() for table in _SET_UP_BY_PEOPLE):
        record_event(server_id, ledger.Kind.SERVER, Author.worker(), line("suspended_missing_server"))
    for table in _tables_by_server():
        if table not in _SUSPENDED_INSTEAD:
            _to_be_ended(table).filter(server_disc_id=server_id).delete()
    _to_be_ended(Rule).filter(server_disc_id=server_id).update(is_on=False, is_suspended=True)
    _to_be_ended(Webhook).filter(server_disc_id=server_id).update(is_dead=True, failure=Failure.SUSPENDED)
    Alert.objects.filter(webhook__server_disc_id=server_id).delete()
    logger.warning("Server %s has been missing for a day, so its access and keys have ended.", server_id)


def _tables_by_server() -> list[type[Model]]:
    """Our tables that name a server by its Discord id, but for the log. A new one is found by itself."""
    tables = []
    for model in apps.get_app_config("conditioning_admin").get_models():
        has_the_id = any(field.name == "server_disc_id" for field in model._meta.fields)
        if has_the_id and model not in (Server, ledger.Change):
            tables.append(model)
    return tables


def _to_be_ended(table: type[Model]) -> QuerySet[Any]:
    return table._base_manager.filter(_SUSPENDED_INSTEAD.get(table, Q()))
