"""Tells the workers that there is something to embed. A lost nudge costs only the wait for the next sweep."""

import logging
import threading
import time
from functools import cache

from celery import current_app
from django.db import transaction

from orgtree.optional_redis import try_redis
from orgtree.task_queue import is_waiting

logger = logging.getLogger(__name__)

TASK = "memories.tasks.embed_pending"
GATHER_SECONDS = 0.2  # lets a burst of commits share one message and one batch
_QUEUED_KEY = "sgm:nudged"
_QUEUED_SECONDS = 5


def nudge_after_commit() -> None:
    transaction.on_commit(nudge)


def nudge() -> None:
    """Returns at once: a thread of its own does the sending, so a slow Redis never holds up a commit."""
    _sender().set()


def nudge_received() -> None:
    try_redis(lambda client: client.delete(_QUEUED_KEY))


@cache
def _sender() -> threading.Event:
    wanted = threading.Event()
    threading.Thread(target=_send_forever, args=[wanted], name="nudge", daemon=True).start()
    return wanted


def _send_forever(wanted: threading.Event) -> None:
    while wanted.wait():
        time.sleep(GATHER_SECONDS)
        wanted.clear()
        # One message is enough until a worker begins on it, however many servers commit.
        if try_redis(lambda client: client.set(_QUEUED_KEY, 1, nx=True, ex=_QUEUED_SECONDS)):
            send_task(TASK)


def send_task(name: str) -> None:
    try:
        if not is_waiting(name):
            current_app.send_task(name, ignore_result=True)
    except Exception as error:  # kombu passes on whatever its transport raises
        logger.warning("Could not nudge the workers (%s)", type(error).__name__)
