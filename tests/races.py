"""Races that run the same way each time: a call stops at a statement until the test lets it go on."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from tests.database import count_locks

PATIENCE = 30  # seconds; only a failing test waits this long


class Race:
    """Leaving it lets every call run to its end."""

    def __init__(self):
        self._pool, self._go_on = ThreadPoolExecutor(4), threading.Event()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self._go_on.set()
        self._pool.shutdown()

    def stop(self, call, *, before=None, after=None):
        """Starts the call, and returns its future once it has stopped at the first statement that matches."""
        stopped = threading.Event()

        def stop_at(pattern, sql):
            if pattern and re.search(pattern, sql, re.S) and not stopped.is_set():
                stopped.set()
                assert self._go_on.wait(PATIENCE)

        def watch(execute, sql, *rest):
            stop_at(before, sql)
            result = execute(sql, *rest)
            stop_at(after, sql)
            return result

        def watched():
            with connection.execute_wrapper(watch):
                return call()

        return self._start(watched, stopped.is_set)

    def block(self, call):
        """Starts the call, and returns its future once it waits for a lock."""
        waiting = count_locks()
        return self._start(call, lambda: count_locks() > waiting)

    def _start(self, call, has_arrived):
        def run():
            try:
                return call()
            finally:
                connection.close()

        future, deadline = self._pool.submit(run), time.monotonic() + PATIENCE
        while not has_arrived():
            assert not future.done(), f"it ran through, and gave {future.result()}"
            assert time.monotonic() < deadline
            time.sleep(0.002)
        return future
