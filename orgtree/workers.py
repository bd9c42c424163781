"""Waking the workers, and telling whether any is there. Their work waits in PostgreSQL, so Redis may lose all this."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from celery import current_app
from django.db import Error, connection, transaction

from orgtree.optional_redis import PAUSE_SECONDS, try_redis

logger = logging.getLogger(__name__)

TASK = "sgm.work"
GATHER_SECONDS = 0.2  # lets a burst of commits share one message and one batch
WORKER_KEY, NOTED_EVERY_SECONDS, NOTED_FOR_SECONDS = "sgm:worker", 2, 10


def wake(sweep: str = "") -> bool:
    """Has a worker run the sweeps that are due, and this one even if it is not. False if Redis does not answer.

    Any message starts all that is due, so none is sent while one waits, and they cannot pile up. An expiry would not
    do: it compares two machines' clocks, and only a worker enforces it.
    """
    try:
        with current_app.connection_or_acquire() as broker:
            channel = broker.ensure_connection(max_retries=0).default_channel
            if not channel.queue_declare(current_app.conf.task_default_queue).message_count:
                current_app.send_task(TASK, [sweep], connection=broker, ignore_result=True)
    except Exception as error:  # kombu passes on whatever its transport raises
        logger.warning("Could not wake the workers (%s)", type(error).__name__)
        return False
    return True


def nudge(sweep: str = "") -> None:
    """A `wake` after the commit, on another thread, so that a slow Redis holds nobody up. Beat makes up for a loss."""
    transaction.on_commit(_sender(sweep).set)


@cache
def _sender(sweep: str) -> threading.Event:
    wanted = threading.Event()

    def send_forever() -> None:
        while wanted.wait():
            time.sleep(GATHER_SECONDS)
            wanted.clear()
            if not wake(sweep):
                time.sleep(PAUSE_SECONDS)

    threading.Thread(target=send_forever, name="nudge", daemon=True).start()
    return wanted


@contextmanager
def as_worker() -> Iterator[None]:
    """Within it, `has_worker` is true on every machine."""

    def note() -> None:
        try_redis(lambda client: client.set(WORKER_KEY, 1, ex=NOTED_FOR_SECONDS))

    note()
    try:
        with repeating(note, NOTED_EVERY_SECONDS):
            yield
    finally:
        try_redis(lambda client: client.delete(WORKER_KEY))  # any other worker soon sets it again


def has_worker() -> bool:
    """Not while Redis is down either, since no message then reaches one."""
    return bool(try_redis(lambda client: client.exists(WORKER_KEY)))


@contextmanager
def repeating(job: Callable[[], None], seconds: float) -> Iterator[None]:
    """For what cannot wait for a free thread of the worker's: it gets its own, and so its own database connection."""
    over = threading.Event()

    def repeat() -> None:
        while not over.wait(seconds):
            try:
                job()
            except Error:
                connection.close()  # the next round connects again
        connection.close()

    thread = threading.Thread(target=repeat, name=job.__name__, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
