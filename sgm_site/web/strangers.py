"""Limits the requests to the API and MCP that have no valid token, by the address that they come from."""

import math
from collections import Counter
from time import monotonic

from django.conf import settings

from orgtree.errors import RateLimited

A_MINUTE = 600
ADDRESSES = 50_000  # any more in one minute share a count


class Strangers:
    """Counts in this process, since a refusal must not cost a thread or a round trip."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._until = 0.0

    def count(self, address: str) -> None:
        limit, now = min(A_MINUTE, settings.SGM_RATE_LIMIT), monotonic()
        if now >= self._until:
            self._counts, self._until = Counter(), now + 60
        if address not in self._counts and len(self._counts) >= ADDRESSES:
            address = ""
        self._counts[address] += 1
        if 0 < limit < self._counts[address]:
            raise RateLimited(f"over {limit} requests a minute without a valid token", math.ceil(self._until - now))
