"""Redis for work that a request can do without."""

import logging
import time
from collections.abc import Callable
from typing import Any

import redis
from django.conf import settings

from orgtree.redis_address import redis_client

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 0.25
PAUSE_SECONDS = 2  # after a failure, so that a frozen Redis does not cost every request a time-out

_paused_until: dict[str, float] = {}


def try_redis(command: Callable[[redis.Redis], Any]) -> Any:
    """The command's result, or None if Redis is not answering."""
    url = settings.REDIS_URL
    if time.monotonic() < _paused_until.get(url, 0):
        return None
    try:
        return command(redis_client(url, TIMEOUT_SECONDS))
    except redis.RedisError as error:
        _paused_until[url] = time.monotonic() + PAUSE_SECONDS
        logger.warning("Redis is not answering (%s); going on without it", type(error).__name__)
        return None
