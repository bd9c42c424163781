"""Caps on how many requests run at once. Each tenant has lanes of its own, so it waits only for itself.

A lane is a semaphore with a bounded queue. Lanes are narrow, since a process's threads share the interpreter's lock and
each that runs slows the others. There are several, so that a tenant's slow requests hold up only their own kind.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Hashable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple
from weakref import WeakValueDictionary

import anyio
from starlette.types import Receive, Scope

from orgtree import bulk_reads
from orgtree.errors import Abandoned, Busy
from sgm_site.web.bodies import SMALL_BYTES

WAIT_SECONDS = 4
QUEUE_LENGTH = 512
SENDER_QUEUE_LENGTH = 256


class Lane(NamedTuple):
    name: str
    width: int  # how many of its requests run at once, in one process
    is_brief: bool = False  # its requests wait for no long-held lock, no download and no other server


# Each tenant's. Together they are narrower than the threads that they run on.
READS = Lane("reads", 2, is_brief=True)
WRITES, BATCHES, RERANKS = Lane("writes", 2), Lane("batches", 1), Lane("reranks", 1)
CHANGES = Lane("changes", 1)  # of rights, which may have to wait for one another
REVOCATIONS = Lane("revocations", 1, is_brief=True)  # which never wait for those, and the pages that lead to one
BULK_READS = Lane("bulk reads", bulk_reads.PER_TENANT + 1)  # so that one too many is told so at once

# Shared by all who are no tenant.
LOOK_UPS, STRANGERS = Lane("look-ups", 1, is_brief=True), Lane("strangers", 1, is_brief=True)
VISITORS = Lane("visitors", 3)
RENEWALS = Lane("renewals", 2)  # of OAuth tokens; apart, since a visitor's request may wait for another server
# A check of a frozen PostgreSQL takes seconds, which simultaneous probes must not spend one after another.
PROBES = {lane.name: lane for lane in (Lane("healthz", 1), Lane("readyz", 8), Lane("metrics", 4))}

_API, _PAGE = "/api/v1", "/admin/t/[^/]+"
_ROUTES = {
    REVOCATIONS: re.compile(
        rf"(GET|HEAD|DELETE) {_API}/tokens\b|GET {_PAGE}/(tokens|my/clients)/"
        rf"|POST {_PAGE}/(tokens/[^/]+/revoke|my/clients/[^/]+/disconnect)/"
    ),
    BULK_READS: re.compile(rf"\w+ ({_API}|{_PAGE})/(export|my/memories/export|audit\.csv|audit/verify)\b"),
    READS: re.compile(rf"GET |HEAD |POST ({_API}|{_PAGE})/(recall|context|values)\b"),
    BATCHES: re.compile(rf"POST {_API}/commit/batch\b"),
    CHANGES: re.compile(
        rf"\w+ ({_API}/(tokens|grants|nodes)"
        rf"|{_PAGE}/(suspend|tokens(?!/[^/]+/erase/)|grants|people|tree/[^/]+/(archive|move)))\b"
    ),
}
_RERANK = re.compile(rb'"rerank"\s*:\s*true')


def lane_of(scope: Scope, body: bytes) -> Lane:
    """For a tenant's request. The body is not parsed here: one that misleads gets another of its own tenant's lanes."""
    if len(body) > SMALL_BYTES:
        return BATCHES
    if scope["path"].startswith("/mcp"):
        return WRITES if b'"commit_memory"' in body else READS
    request = f"{scope['method']} {scope['path']}"
    lane = next((lane for lane, routes in _ROUTES.items() if routes.match(request)), WRITES)
    return RERANKS if lane is READS and _RERANK.search(body) else lane


class _Gate(asyncio.Semaphore):
    requests = 0  # waiting or running


class Lanes:
    """Lives on the event loop."""

    def __init__(self) -> None:
        self._gates: WeakValueDictionary[Hashable, _Gate] = WeakValueDictionary()  # while a request is at them

    @asynccontextmanager
    async def enter(
        self, tenant_id: int | None, lane: Lane, sender: Hashable, receive: Receive | None = None
    ) -> AsyncIterator[None]:
        """A sender passes a gate of its own first, so its flood queues there and others wait for just one request.

        With `receive`, whose body must have been read, the wait ends when the client leaves.
        """
        own = self._gates.setdefault((tenant_id, lane, sender), _Gate(lane.width))
        shared = self._gates.setdefault((tenant_id, lane), _Gate(lane.width))
        if own.requests >= SENDER_QUEUE_LENGTH or (own.requests and shared.requests >= QUEUE_LENGTH):
            raise Busy
        own.requests, shared.requests = own.requests + 1, shared.requests + 1
        try:
            async with AsyncExitStack() as passed:
                departure = None
                with anyio.move_on_after(WAIT_SECONDS) as waiting:
                    if receive and (own.locked() or shared.locked()):
                        departure = asyncio.ensure_future(receive())
                        departure.add_done_callback(lambda _: waiting.cancel())
                        passed.callback(departure.cancel)
                    await passed.enter_async_context(own)
                    await passed.enter_async_context(shared)
                if waiting.cancelled_caught:
                    raise Abandoned if departure and departure.done() else Busy
                yield
        finally:
            own.requests, shared.requests = own.requests - 1, shared.requests - 1
