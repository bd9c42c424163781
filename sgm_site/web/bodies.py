"""Reads a request's body whole before it gets a thread, so that a slow sender holds none, and bounds what they take."""

import asyncio
import io
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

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

    @asynccontextmanager
    async def read(self, tenant_id: int | None, receive: Receive) -> AsyncIterator[io.BytesIO]:
        """Closing the file frees the body, whatever traceback or reference cycle still holds the request."""
        body, held, more = io.BytesIO(), 0, True
        try:
            while more:
                try:
                    async with asyncio.timeout(SILENT_SECONDS):
                        message = await receive()
                except TimeoutError:
                    raise Abandoned from None
                if message["type"] != "http.request":
                    raise Abandoned
                body.write(message.pop("body", b""))
                check_size(body.tell())
                if body.tell() > SMALL_BYTES:
                    held += self._take(tenant_id, body.tell() - SMALL_BYTES - held)
                more = message.get("more_body", False)
            body.seek(0)
            yield body
        finally:
            body.close()
            if held:
                self._held -= Counter({tenant_id: held})

    def _take(self, tenant_id: int | None, size: int) -> int:
        """A tenant may hold half as much as stays free, so a third of the room when it is alone. All who are no
        tenant share the room of one body."""
        if tenant_id is None and self._held[None] + size > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            raise Busy
        if 2 * (self._held[tenant_id] + size) > ROOM_BYTES - self._held.total() - size:
            raise Busy
        self._held[tenant_id] += size
        return size
