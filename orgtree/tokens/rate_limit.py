"""Requests a minute per token, counted in Redis so that all servers share one count."""

import math
import time
from functools import cache

from django.conf import settings
from limits import RateLimitItemPerMinute
from limits.storage import RedisStorage
from limits.strategies import FixedWindowRateLimiter
from redis import Redis

from orgtree.core.errors import RateLimited
from orgtree.core.optional_redis import try_redis


def count_request(token_id: str) -> None:
    """Lets the request through when Redis does not answer: a lost limit is better than a lost memory."""
    limit = RateLimitItemPerMinute(settings.SGM_RATE_LIMIT)
    if limit.amount and try_redis(lambda client: _limiter(client).hit(limit, token_id)) is False:
        window = try_redis(lambda client: _limiter(client).get_window_stats(limit, token_id))
        # Redis rounds the time that is left to the nearest second.
        seconds = math.ceil(window.reset_time - time.time()) + 1 if window else 60
        raise RateLimited(f"over {limit.amount} requests a minute", retry_after=min(seconds, 60))


@cache
def _limiter(client: Redis) -> FixedWindowRateLimiter:
    return FixedWindowRateLimiter(RedisStorage("redis://", client.connection_pool, key_prefix="sgm:rate"))
