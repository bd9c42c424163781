"""Requests a minute per token, counted in Redis so that all servers share one count."""

import math

from django.conf import settings

from orgtree.core.errors import RateLimited
from orgtree.core.optional_redis import try_redis

WINDOW_MILLISECONDS = 60_000
_COUNT = """
    local count = redis.call('INCR', KEYS[1])
    if count == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
    if count > tonumber(ARGV[2]) then return redis.call('PTTL', KEYS[1]) + 1 end
    return 0
"""


def count_request(token_id: str) -> None:
    """Lets the request through when Redis does not answer: a lost limit is better than a lost memory."""
    limit = settings.SGM_RATE_LIMIT
    if not limit:
        return
    wait = try_redis(lambda client: client.eval(_COUNT, 1, f"sgm:rate:{token_id}", WINDOW_MILLISECONDS, limit))
    if wait:
        raise RateLimited(f"over {limit} requests a minute", retry_after=min(math.ceil(wait / 1000), 60))
