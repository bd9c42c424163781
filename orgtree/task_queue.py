"""Every task is a sweep, so one waiting message of each is enough.

Senders look before they send. An expiry would not do: it compares two machines' clocks, and only a worker enforces it.
"""

import json

from celery import current_app

from orgtree.optional_redis import try_redis

NEWEST = 50  # more than there are tasks


def is_waiting(task: str) -> bool:
    """False if Redis does not say."""
    messages = try_redis(lambda client: client.lrange(current_app.conf.task_default_queue, 0, NEWEST)) or []
    return any(json.loads(message)["headers"].get("task") == task for message in messages)
