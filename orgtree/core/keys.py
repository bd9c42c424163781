"""Keyed digests and ids."""

import hmac
from datetime import datetime
from uuid import UUID

from django.conf import settings

from orgtree.migrations._frozen import EPOCH, new_id

LAST_ID = UUID(int=2**128 - 1)
_RANDOM_BITS = 2**62 - 1


def keyed_digest(purpose: str, data: bytes) -> str:
    """HMAC-SHA256 under a key derived for one purpose. The key is never in the database."""
    key = hmac.digest(settings.SECRET_KEY.encode(), purpose.encode(), "sha256")
    return hmac.digest(key, data, "sha256").hex()


def id_before(moment: datetime) -> UUID:
    """Lower than the id of anything made from this moment on, and higher than that of anything earlier."""
    return UUID(int=(new_id(max(moment, EPOCH)).int & ~_RANDOM_BITS) - 1)


def id_after(moment: datetime) -> UUID:
    return UUID(int=(new_id(max(moment, EPOCH)).int | _RANDOM_BITS) + 1)
