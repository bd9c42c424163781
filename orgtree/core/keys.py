"""Keyed digests and ids."""

import hmac
import secrets
from datetime import UTC, datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.utils import timezone

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LAST_ID = UUID(int=2**128 - 1)
_RANDOM_BITS = 2**62 - 1


def keyed_digest(purpose: str, data: bytes) -> str:
    """HMAC-SHA256 under a key derived for one purpose. The key is never in the database."""
    key = hmac.digest(settings.SECRET_KEY.encode(), purpose.encode(), "sha256")
    return hmac.digest(key, data, "sha256").hex()


def new_id(at: datetime | None = None) -> UUID:
    """A version 7 UUID. It sorts by the microsecond and, unlike a counter, says nothing of other tenants' activity."""
    milliseconds, microseconds = divmod(((at or timezone.now()) - EPOCH) // timedelta(microseconds=1), 1000)
    return UUID(int=milliseconds << 80 | 7 << 76 | microseconds * 4 << 64 | 2 << 62 | secrets.randbits(62))


def id_before(moment: datetime) -> UUID:
    """Lower than the id of anything made from this moment on, and higher than that of anything earlier."""
    return UUID(int=(new_id(max(moment, EPOCH)).int & ~_RANDOM_BITS) - 1)


def id_after(moment: datetime) -> UUID:
    return UUID(int=(new_id(max(moment, EPOCH)).int | _RANDOM_BITS) + 1)
