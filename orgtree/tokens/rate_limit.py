"""Requests a minute per token, counted in Redis so that all servers share one count.

A process counts several requests ahead, and spends that lease without asking Redis until the minute ends. So a token
may be refused a little early: by at most a thousandth of its limit for each other process.
"""

import math
import threading
import time
from functools import cache

from limits import RateLimitItemPerMinute
from limits.storage import RedisStorage
from redis import Redis

from orgtree.errors import RateLimited
from orgtree.optional_redis import try_redis

LEASES = 1000  # in a limit
LARGEST_LEASE = 100
KEPT_LEASES = 20_000

_leases: dict[str, tuple[int, float]] = {}  # the requests that are left, and when their minute ends
_lock = threading.Lock()


def count(key: str, per_minute: int) -> None:
    """Lets the request through when Redis does not answer: a lost limit is better than a lost memory."""
    if not per_minute:
        return
    name = RateLimitItemPerMinute(per_minute).key_for(key)
    if _spend_leased(name):
        return
    size = min(max(per_minute // LEASES, 1), LARGEST_LEASE)
    counted = try_redis(lambda client: _storage(client).incr(name, 60, size))
    if counted is None or (size == 1 and counted <= per_minute):
        return
    ends = try_redis(lambda client: _storage(client).get_expiry(name))
    granted = min(per_minute - (counted - size), size)
    if granted <= 0:
        # Redis rounds the time that is left to the nearest second.
        seconds = math.ceil(ends - time.time()) + 1 if ends else 60
        raise RateLimited(f"over {per_minute} requests a minute", retry_after=min(seconds, 60))
    if ends:
        _keep_lease(name, granted - 1, ends)


def _spend_leased(name: str) -> bool:
    with _lock:
        left, ends = _leases.get(name, (0, 0))
        if not left or time.time() >= ends:
            return False
        _leases[name] = left - 1, ends
        return True


def _keep_lease(name: str, requests: int, ends: float) -> None:
    with _lock:
        left, earlier_ends = _leases.pop(name, (0, 0))  # another thread may have leased meanwhile
        _leases[name] = requests + (left if time.time() < earlier_ends else 0), ends
        if len(_leases) > KEPT_LEASES:
            del _leases[next(iter(_leases))]


@cache
def _storage(client: Redis) -> RedisStorage:
    return RedisStorage("redis://", client.connection_pool, key_prefix="sgm:rate")
