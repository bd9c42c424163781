"""Keeps finished requests from staying in memory.

Python's collector runs by the number of objects made, not by their size. Django, DRF, the MCP SDK and any exception
leave a request in a reference cycle, so a few requests with large bodies could hold gigabytes and never set it off.
"""

import asyncio
import contextlib
import contextvars
import ctypes
import gc

BODY_BYTES = 2**20  # of finished requests, between collections
GROWTH = 16  # parsed, a body can take this many times the memory of an answer of its size
DELAY_SECONDS = 0.05  # for the request's tasks and thread to let go of it

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def settle() -> None:
    """Once everything is loaded."""
    # That lives for good, so a collection need not look at it. Most of a request's objects die with it, unexamined.
    gc.freeze()
    gc.set_threshold(20_000)
    # Left to itself, glibc keeps twice the largest block that was ever freed, for each thread.
    with contextlib.suppress(AttributeError):
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 4 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 8 * 2**20)


class Sweeper:
    def __init__(self) -> None:
        self._bytes = 0
        self._is_due = False

    def finished(self, received: int, sent: int) -> None:
        self._bytes += received + sent // GROWTH
        if self._bytes >= BODY_BYTES and not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_later(DELAY_SECONDS, self._sweep, context=contextvars.Context())

    def _sweep(self) -> None:
        self._bytes, self._is_due = 0, False
        gc.collect()
