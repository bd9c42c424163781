"""Reads a request's body whole before it gets a thread, so that a slow sender holds none, and bounds what they take."""

import asyncio
from collections import Counter

from django.conf import settings
from starlette.types import Receive, Scope

from orgtree.errors import Abandoned, Busy, TooLarge

SMALL_BYTES = 64 * 1024  # the HTTP server buffers as much for any connection, so the length of a queue bounds these
ROOM_BYTES = 96 * 2**20  # for all larger ones
SILENT_SECONDS = 60


def declared_size(scope: Scope) -> int:
    return int(dict(scope["headers"]).get(b"content-length", 0))


def check_size(size: int) -> None:
    if size > (limit := settings.DATA_UPLOAD_MAX_MEMORY_SIZE):
        raise TooLarge(f"The request body is over {limit // 2**20} MB.")


class Bodies:
    def __init__(self) -> None:
        self._held: Counter[int | None] = Counter()

    async def read(self, tenant_id: int | None, receive: Receive) -> bytes:
        """Whoever gets a body must `release` it."""
        pieces: list[bytes] = []
        size = 0
        try:
            while True:
                async with asyncio.timeout(SILENT_SECONDS):
                    message = await receive()
                if message["type"] != "http.request":
                    raise Abandoned
                pieces.append(message.get("body", b""))
                check_size(size + len(pieces[-1]))
                self._take(tenant_id, _charge(size + len(pieces[-1])) - _charge(size))
                size += len(pieces[-1])
                if not message.get("more_body"):
                    return b"".join(pieces)
        except BaseException as error:
            pieces.clear()
            self.release(tenant_id, size)
            if isinstance(error, TimeoutError):
                raise Abandoned from None
            raise

    def release(self, tenant_id: int | None, size: int) -> None:
        if _charge(size):
            self._held -= Counter({tenant_id: _charge(size)})

    def _take(self, tenant_id: int | None, size: int) -> None:
        """A tenant may hold half as much as stays free, so a third of the room when it is alone. All who are no
        tenant share the room of one body."""
        if size:
            if tenant_id is None and self._held[None] + size > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
                raise Busy
            if 2 * (self._held[tenant_id] + size) > ROOM_BYTES - self._held.total() - size:
                raise Busy
            self._held[tenant_id] += size


def _charge(size: int) -> int:
    return max(size - SMALL_BYTES, 0)
