"""Connections that report a silent server as they wait, and can be told to give up.

Silence is counted in ticks, not by the clock, so that a pause of this process is not blamed on the server.
"""

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any, Protocol

import psycopg
from psycopg.abc import RV, PQGen
from psycopg.waiting import READY_R

from sgm_site.database.pipelines import PoolablePipeline

TICKS_A_SECOND = 10  # psycopg wakes a waiting statement this often


class Silent(psycopg.OperationalError):
    def __init__(self) -> None:
        super().__init__("the server has stopped answering")


class Listener(Protocol):
    def waited(self, ticks: int) -> None:
        """Raises `Silent` to end the wait."""

    def heard(self) -> None: ...


class Connection(psycopg.Connection[Any]):
    listener: Listener

    @contextlib.contextmanager
    def pipeline(self) -> Iterator[psycopg.Pipeline]:
        self._pipeline = self._pipeline or PoolablePipeline(self)
        with super().pipeline() as pipeline:
            yield pipeline

    def wait(self, gen: PQGen[RV], *args: Any, **kwargs: Any) -> RV:
        try:
            return super().wait(self._reporting(gen), *args, **kwargs)
        except Silent:
            self.close()
            with contextlib.suppress(psycopg.Error):  # a pipeline tries to read what is left
                gen.close()
            raise
        except psycopg.errors.ReadOnlySqlTransaction as error:
            # A session can stay read-only after the cause has gone, as on the old primary after a failover.
            self.close()
            raise psycopg.OperationalError("the database is read-only") from error

    def _reporting(self, steps: PQGen[RV]) -> PQGen[RV]:
        ready, ticks = 0, 0
        try:
            wanted = next(steps)
            self.listener.waited(0)
            while True:
                ready = yield wanted
                if not ready:
                    ticks += 1
                    self.listener.waited(ticks)
                wanted = steps.send(ready)
        except StopIteration as done:
            if ready & READY_R:  # some steps only send, which works on a frozen server too
                self.listener.heard()
            return done.value


def connect(listener: Listener, parameters: dict[str, Any]) -> Connection:
    """On another thread, since `connect_timeout` holds for each of a host's addresses and not for finding them."""
    listener.waited(0)
    attempt = _in_background(lambda: Connection.connect(**parameters))
    try:
        for ticks in itertools.count(1):
            if wait([attempt], 1 / TICKS_A_SECOND).done:
                break
            listener.waited(ticks)
    except Silent:
        attempt.add_done_callback(_discard)
        raise
    connection = attempt.result()
    connection.listener = listener
    return connection


def _discard(late: Future[Connection]) -> None:
    if not late.exception():
        late.result().close()


def _in_background(function: Callable[[], Connection]) -> Future[Connection]:
    future: Future[Connection] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="connect", daemon=True).start()
    return future
