"""Ends what we keep for a server that is gone, so that a new server with that id gets none unasked."""

import logging
from datetime import datetime
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import transaction
from django.db.models import Model, Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin.alerts.models import Alert, Failure, Webhook
from conditioning_admin.bot import refs
from conditioning_admin.bot.models import Server
from conditioning_admin.bot.rows import chunks, delete_among, server_rows
from conditioning_admin.errors import Refused
from conditioning_admin.installation import status
from conditioning_admin.ledger.log import record_event, require_writable
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Change, Kind
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.models import ALL_SERVERS, ApiKey, Grant, Invitation, Level, MissingServer
from conditioning_admin.rules.models import Rule, TrustedMember
from conditioning_admin.servers import erasure

logger = logging.getLogger(__name__)

_SET_UP_BY_PEOPLE: list[type[Model]] = [Grant, Invitation, ApiKey, Rule, Webhook]
# What outlasts a server's absence, with the test for those that have yet to be suspended.
_SUSPENDED_INSTEAD: dict[type[Model], Q] = {
    Rule: Q(is_on=True),
    Webhook: Q(is_dead=False),
    TrustedMember: Q(pk__in=[]),
}


@transaction.atomic
def delete_server(server: Server, author: Author) -> None:
    """Deletes a standalone server with `erase_server`, and leaves one line in the log that says who did."""
    author.require(Level.OPERATOR, server.server_disc_id)
    require_writable()
    summary = line("deleted_server", rows=server_rows(server).count())
    erase_server(server)
    record_event(server.server_disc_id, Kind.SERVER, author, summary)


@transaction.atomic
def erase_server(server: Server) -> None:
    """Deletes a standalone server and all that is its own. That includes its log: the id can be reused."""
    if settings.ATTACHED:
        raise Refused(_("Servers belong to the attached bot, so they cannot be deleted here."))
    erasure.erase_now(refs.ref_of(server))
    for table in _tables_by_server():
        table._base_manager.filter(server_disc_id=server.server_disc_id).delete()
    Change.objects.filter(server_disc_id=server.server_disc_id).delete()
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
    for chunk in chunks(list(missing)):
        present = Server.objects.filter(server_disc_id__in=chunk)
        missing -= set(present.values_list("server_disc_id", flat=True))

    missing_since: dict[str, datetime] = dict(MissingServer.objects.values_list("server_disc_id", "since"))
    delete_among(MissingServer.objects.all(), missing_since.keys() - missing, "server_disc_id")
    for server_id in sorted(missing):
        if server_id not in missing_since:
            MissingServer.objects.get_or_create(server_disc_id=server_id)
            logger.warning(
                "Server %s is missing. Unless it returns within a day, its access and keys end.", server_id
            )
        elif timezone.now() - missing_since[server_id] >= erasure.GRACE:
            _end_missing_server(server_id)


@transaction.atomic
def _end_missing_server(server_id: str) -> None:
    deleted, _by_model = MissingServer.objects.filter(server_disc_id=server_id).delete()
    if not deleted:
        return  # Another process has just done it.
    if any(_to_be_ended(table).filter(server_disc_id=server_id).exists() for table in _SET_UP_BY_PEOPLE):
        record_event(server_id, Kind.SERVER, Author.worker(), line("suspended_missing_server"))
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
        if has_the_id and model not in (Server, Change):
            tables.append(model)
    return tables


def _to_be_ended(table: type[Model]) -> QuerySet[Any]:
    return table._base_manager.filter(_SUSPENDED_INSTEAD.get(table, Q()))
