"""Takes a request to its tenant's queue, and from there to its door. What cannot start soon is refused."""

import asyncio
import re
from collections.abc import Callable
from time import monotonic
from typing import Any

from django.conf import settings
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orgtree.api.asgi import replay
from orgtree.api.errors import as_refusal
from orgtree.errors import Abandoned, Busy, RateLimited
from sgm_site.web.activity import Activity
from sgm_site.web.bodies import SMALL_BYTES, Bodies, declared_size
from sgm_site.web.scheduler import BRIEF_SECONDS, CHANGE, REVOCATION, Name, Scheduler, Turn
from sgm_site.web.strangers import Strangers
from sgm_site.web.tenant_hints import Credential, TenantHints, credential_of, takes_token
from sgm_site.web.threads import PROBE_THREADS, REQUEST_THREADS, THREADS, Seat, in_thread

WAIT_SECONDS = 4  # longer than it takes to find that PostgreSQL is frozen, so that those who wait then get a 503
REFUSALS_A_SECOND = 100
REFUSED_BYTES_A_SECOND = 50 * 2**20

# The parties that are no tenant.
LOOK_UPS, STRANGERS, VISITORS, RENEWALS = "look-ups", "strangers", "visitors", "renewals"
_RENEWAL_PATHS = ("/oauth/token", "/oauth/revoke")  # apart, since a visitor's request may wait for another server
# Where rights are ended. A token that floods its tenant's queue must not hold up its own revocation.
# Revocations are a kind of their own, since the other changes may all be waiting for the tenant's turn.
_URGENT = {
    REVOCATION: re.compile(
        r"DELETE /api/v1/tokens/|GET /admin/t/[^/]+/(tokens|my/clients)/"
        r"|POST /admin/t/[^/]+/(tokens/[^/]+/revoke|my/clients/[^/]+/disconnect)/"
    ),
    CHANGE: re.compile(
        r"\w+ /api/v1/(tokens|grants|nodes)/"
        r"|\w+ /admin/t/[^/]+/(suspend|tokens|grants|people|tree/[^/]+/(archive|move))/"
    ),
}


class Admission:
    """Raises a `Refusal` only before the application has been called."""

    def __init__(self, application: ASGIApp, find_tenant: Callable[[Credential], int | None]) -> None:
        """`find_tenant` asks the database whose a credential is, and gives None unless it is valid."""
        self._application, self._find_tenant = application, find_tenant
        activity = Activity()
        self.scheduler = Scheduler(THREADS, activity)
        self._probes = {name: Scheduler(1, activity) for name in PROBE_THREADS}
        self._hints, self._strangers, self._bodies = TenantHints(), Strangers(), Bodies()
        self._next_refusal = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._admit(scope, receive, send)
        except RateLimited:
            await self._slow_down(scope)
            raise

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        address = (scope.get("client") or [""])[0]
        scheduler, threads, digest = self.scheduler, REQUEST_THREADS, b""
        party: Name | None = None
        if probe := re.search(settings.SGM_PROBE_PATHS, scope["path"][1:]):
            party, scheduler, threads = VISITORS, self._probes[probe[1]], PROBE_THREADS[probe[1]]
        elif credential := credential_of(scope):
            digest = credential.digest
            party = self._hints.get(digest) or await self._look_up(credential, address)
        if party is None:
            party = STRANGERS if takes_token(scope) else RENEWALS if scope["path"] in _RENEWAL_PATHS else VISITORS
        if party == STRANGERS:
            self._strangers.count(address)

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                if message["status"] == 401:
                    self._hints.forget(digest)
                if not seat.is_busy:  # a client that is slow to read holds no turn, except for a stream
                    seat.give_up()
            await send(message)

        tenant_id = party if isinstance(party, int) else None
        body = await self._bodies.read(tenant_id, receive)
        departure = _Departure(receive)
        try:
            sender = digest if tenant_id else address
            large = len(body) > SMALL_BYTES
            urgent = _urgency(scope) if tenant_id is not None and not large else ""
            turn = await _started(scheduler.join(party, sender, large, urgent), departure)
            # A console form runs to its end: a second click drops the first connection, and waits for its answer.
            if takes_token(scope):
                departure.abandons(turn)
            with Seat(turn, threads) as seat:
                await self._application(_with_size(scope, len(body)), replay(body, receive), answer)
        finally:
            departure.close()
            self._bodies.release(tenant_id, len(body))
            del body  # a refusal's traceback holds this frame while the refusal is held back

    async def _look_up(self, credential: Credential, address: str) -> int | None:
        """An address that is over its limit still gets this, since valid tokens may come through the same proxy."""
        with Seat(await _started(self.scheduler.join(LOOK_UPS, address)), REQUEST_THREADS):
            if tenant_id := self._hints.get(credential.digest):  # found while this one waited
                return tenant_id
            try:
                tenant_id = await in_thread(self._find_tenant, credential)
            except Exception as error:
                raise as_refusal(error) from None
        if tenant_id:
            self._hints.remember(credential.digest, tenant_id)
        return tenant_id

    async def _slow_down(self, scope: Scope) -> None:
        """Clients that ignore Retry-After would otherwise keep the event loop busy with refusing them."""
        now, seconds = monotonic(), 1 / REFUSALS_A_SECOND + declared_size(scope) / REFUSED_BYTES_A_SECOND
        delay = max(self._next_refusal - now, 0)
        self._next_refusal = now + min(delay + seconds, 1)
        await asyncio.sleep(delay)


class _Departure:
    """Notices that a client has gone. It listens only once a request waits or runs long, which spares most a task."""

    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self._task: asyncio.Future[Message] | None = None
        self._timer: asyncio.TimerHandle | None = None

    def watch(self) -> asyncio.Future[Message]:
        self._task = self._task or asyncio.ensure_future(self._receive())
        return self._task

    def abandons(self, turn: Turn) -> None:
        def mark(task: asyncio.Future[Message]) -> None:
            turn.abandoned = not task.cancelled()

        self._timer = asyncio.get_running_loop().call_later(BRIEF_SECONDS, lambda: self.watch().add_done_callback(mark))

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._task:
            self._task.cancel()


async def _started(turn: Turn | None, departure: _Departure | None = None) -> Turn:
    if turn is None:
        raise Busy
    if not turn.started:
        gone: list[asyncio.Future[Any]] = [departure.watch()] if departure else []
        try:
            await asyncio.wait([turn.granted, *gone], timeout=WAIT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if gone and gone[0].done():
                raise Abandoned
            if not turn.started:
                raise Busy
        except BaseException:
            turn.scheduler.leave(turn)
            raise
    return turn


def _urgency(scope: Scope) -> str:
    return next(
        (kind for kind, requests in _URGENT.items() if requests.match(f"{scope['method']} {scope['path']}")), ""
    )


def _with_size(scope: Scope, size: int) -> Scope:
    # WSGI cannot tell "_" from "-" in a name, so such a header could pass for one that a proxy vouches for.
    framing = (b"content-length", b"transfer-encoding")
    headers = [(name, value) for name, value in scope["headers"] if name not in framing and b"_" not in name]
    return {**scope, "headers": [*headers, (b"content-length", b"%d" % size)]}
