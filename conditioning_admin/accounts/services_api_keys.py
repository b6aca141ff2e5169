"""Makes, finds and revokes API keys."""

import secrets

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin.errors import Refused
from conditioning_admin.installation.digests import digest_of_secret
from conditioning_admin.ledger.changes_log import record_event
from conditioning_admin.ledger.log_lines import line
from conditioning_admin.ledger.models import Kind
from conditioning_admin.permissions.authors import Author
from conditioning_admin.permissions.levels import Level
from conditioning_admin.permissions.queries import with_state
from conditioning_admin.permissions.queries_sharing import sponsorship
from conditioning_admin.playground.models import ApiKey

INSTANCE_WIDE = ""
"""In place of a server's id."""


def keys_of(server_disc_id: str) -> QuerySet[ApiKey]:
    return ApiKey.objects.filter(server_disc_id=server_disc_id).order_by("-pk")


def find_key(secret: str) -> ApiKey | None:
    """It may be suspended."""
    found = with_state(ApiKey.objects.filter(digest=digest_of_secret(secret), revoked_at=None))
    # An instance-wide key is only for a standalone dashboard.
    if not found or (found[0].is_instance_wide and settings.ATTACHED):
        return None
    return found[0]


def make_key(server_disc_id: str, name: str, writes: bool, author: Author) -> tuple[ApiKey, str]:
    """The key's record, and its secret, which is stored nowhere."""
    author.require(Level.MANAGER, server_disc_id)
    is_operator = author.level_on(server_disc_id) == Level.OPERATOR
    if server_disc_id == INSTANCE_WIDE and settings.ATTACHED:
        raise Refused(_("Servers and personas belong to the attached bot, so there is no instance-wide key."))
    if writes and settings.ATTACHED and not is_operator:
        raise Refused(_("A write key can record feedback in any member's name, so ask an operator for one."))
    secret = f"cak_{secrets.token_urlsafe(32)}"
    with transaction.atomic():
        key = ApiKey.objects.create(
            server_disc_id=server_disc_id,
            name=name,
            digest=digest_of_secret(secret),
            writes=writes,
            maker_name=author.name,
            made_by_operator=is_operator,
            **sponsorship(author.sponsor),
        )
        line_kind = "made_write_key" if writes else "made_read_key"
        summary = line(line_kind, key=str(key))
        record_event(server_disc_id, Kind.API_KEY, author, summary)
    return key, secret


def revoke_key(key: ApiKey, author: Author) -> None:
    author.require(Level.MANAGER, key.server_disc_id)
    live = ApiKey.objects.filter(pk=key.pk, revoked_at=None)
    with transaction.atomic():
        if live.update(revoked_at=timezone.now(), revoker_name=author.name):
            record_event(key.server_disc_id, Kind.API_KEY, author, line("revoked_key", key=str(key)))
