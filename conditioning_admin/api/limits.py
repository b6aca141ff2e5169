"""How much, and how often, a key may ask."""

import math
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import F
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext as _

from conditioning_admin.api.errors import ApiError
from conditioning_admin.permissions.models import ApiKey

MAX_BODY_BYTES = 64 * 1024
_MINUTE = timedelta(minutes=1)


def check_size(request: HttpRequest) -> None:
    """Refuses a body that is too large. It goes by the header, so that none of the body is read."""
    length = request.META.get("CONTENT_LENGTH") or ""
    if not length and "Transfer-Encoding" in request.headers:
        raise ApiError(411, "length_required", "Content-Length", _("Send the body whole, with its length."))
    if length.isdecimal() and (len(length) > 15 or int(length) > MAX_BODY_BYTES):
        raise ApiError(413, "too_large", "body", _("A body can have at most %s bytes.") % MAX_BODY_BYTES)


def count_request(key: ApiKey) -> None:
    """Counts a request against the key's limit for this minute, or refuses it with 429."""
    now = timezone.now()
    limit = settings.API_REQUESTS_PER_MINUTE
    seconds_left = (key.minute_began_at + _MINUTE - now).total_seconds()
    # Looking first turns a flood away without waiting for SQLite's one writer.
    is_spent = seconds_left > 0 and key.requests_this_minute >= limit
    if is_spent or not _count_if_allowed(key, now, limit):
        message = _("A key can make %s requests a minute.") % limit
        retry_after = max(1, math.ceil(seconds_left))
        raise ApiError(429, "rate_limited", None, message, {"Retry-After": str(retry_after)})


def _count_if_allowed(key: ApiKey, now: datetime, limit: int) -> bool:
    """Returns whether the request is within the limit. Each update checks as it counts, to avoid a race."""
    if key.minute_began_at <= now - _MINUTE:
        expired = ApiKey.objects.filter(pk=key.pk, minute_began_at__lte=now - _MINUTE)
        if expired.update(last_used_at=now, minute_began_at=now, requests_this_minute=1):
            return True
    allowed = ApiKey.objects.filter(pk=key.pk, requests_this_minute__lt=limit)
    return allowed.update(last_used_at=now, requests_this_minute=F("requests_this_minute") + 1) > 0
