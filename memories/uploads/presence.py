"""Whether any worker takes uploads, so that a page can tell a busy one from none."""

from memories import nudge
from orgtree.optional_redis import try_redis

TASK = "memories.tasks.run_uploads"
SEEN_KEY = "sgm:upload-worker"
SEEN_SECONDS = 20  # several sweeps


def note_worker() -> None:
    try_redis(lambda client: client.set(SEEN_KEY, 1, ex=SEEN_SECONDS))


def has_worker() -> bool:
    """Not while Redis is down either, since no task then reaches one."""
    return bool(try_redis(lambda client: client.exists(SEEN_KEY)))


def wake_workers() -> None:
    """The message says nothing. If it is lost, the next sweep finds the upload."""
    if try_redis(lambda client: client.ping()):
        nudge.send_task(TASK)
