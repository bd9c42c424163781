"""Ids, which sort by the time at which they were made."""

from datetime import datetime
from uuid import UUID

from orgtree.migrations._frozen import EPOCH, new_id

LAST_ID = UUID(int=2**128 - 1)
_RANDOM_BITS = 2**62 - 1


def id_before(moment: datetime) -> UUID:
    """Lower than the id of anything made from this moment on, and higher than that of anything earlier."""
    return UUID(int=(new_id(max(moment, EPOCH)).int & ~_RANDOM_BITS) - 1)


def id_after(moment: datetime) -> UUID:
    return UUID(int=(new_id(max(moment, EPOCH)).int | _RANDOM_BITS) + 1)
