"""Takes a request to its lane, and from there to its door. What cannot start soon is refused."""

import asyncio
import io
import re
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from time import monotonic

from django.conf import settings
from starlette.types import Message, Receive, Scope, Send

from orgtree.api.errors import as_refusal
from orgtree.errors import RateLimited, Unauthenticated
from sgm_site.web import lanes
from sgm_site.web.bodies import Bodies, declared_size
from sgm_site.web.senders import Credential, Strangers, credential_of, takes_token
from sgm_site.web.threads import DjangoDoor, in_thread

KNOWN_CREDENTIALS = 20_000
KNOWN_SECONDS = 300
REFUSALS_A_SECOND = 100
REFUSED_BYTES_A_SECOND = 50 * 2**20

Door = Callable[[Scope, io.BytesIO, Receive, Send], Awaitable[None]]  # takes the body, which has been received


class Admission:
    def __init__(self, mcp: Door) -> None:
        self._mcp, self._django = mcp, DjangoDoor()
        self._lanes, self._bodies, self._strangers = lanes.Lanes(), Bodies(), Strangers()
        self._known: dict[bytes, tuple[int, float]] = {}  # by a credential's digest: its tenant, and until when
        self._next_refusal = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        credential = credential_of(scope)
        digest = credential.digest if credential else b""
        try:
            await self._admit(scope, credential, digest, receive, send)
        except Unauthenticated:
            self._known.pop(digest, None)
            raise
        except RateLimited:
            await self._slow_down(scope)
            raise

    async def _admit(
        self, scope: Scope, credential: Credential | None, digest: bytes, receive: Receive, send: Send
    ) -> None:
        address = (scope.get("client") or [""])[0]
        tenant_id = await self._tenant_of(credential, digest, address) if credential else None
        lane = lanes.VISITORS
        if probe := re.search(settings.SGM_PROBE_PATHS, scope["path"][1:]):
            lane = lanes.PROBES[probe[1]]
        elif scope["path"] in ("/oauth/token", "/oauth/revoke"):
            lane = lanes.RENEWALS
        elif tenant_id is None and takes_token(scope):
            lane = lanes.STRANGERS
            self._strangers.count(address)

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                if message["status"] == 401:
                    self._known.pop(digest, None)
                if not scope["state"].get("is_streaming"):  # a client that is slow to read then holds no thread
                    await place.aclose()
            await send(message)

        async with self._bodies.read(tenant_id, receive) as body, AsyncExitStack() as place:
            sender: object = address
            if tenant_id is not None:
                # With the method, so that a token that floods the list of tokens can still revoke itself.
                lane, sender = lanes.lane_of(scope, body.getvalue()), (digest, scope["method"])
            await place.enter_async_context(self._lanes.enter(tenant_id, lane, sender, receive))
            scope["state"]["lane"] = lane
            await (self._mcp if scope["path"] in ("/mcp", "/mcp/") else self._django)(scope, body, receive, answer)

    async def _tenant_of(self, credential: Credential, digest: bytes, address: str) -> int | None:
        """An address that is over its limit still gets a look-up: valid tokens may come through the same proxy."""
        if tenant_id := self._remembered(digest):
            return tenant_id
        # One that was valid before does not queue with the made-up ones from its address.
        async with self._lanes.enter(None, lanes.LOOK_UPS, digest if digest in self._known else address):
            if tenant_id := self._remembered(digest):  # found while this one waited
                return tenant_id
            try:
                tenant_id = await in_thread(lanes.LOOK_UPS, credential.find_tenant)
            except Exception as error:
                raise as_refusal(error) from None
        self._known.pop(digest, None)
        if tenant_id:
            self._known[digest] = tenant_id, monotonic() + KNOWN_SECONDS
            if len(self._known) > KNOWN_CREDENTIALS:
                del self._known[next(iter(self._known))]
        return tenant_id

    def _remembered(self, digest: bytes) -> int | None:
        tenant_id, until = self._known.get(digest, (None, 0))
        return tenant_id if monotonic() < until else None

    async def _slow_down(self, scope: Scope) -> None:
        """Clients that ignore Retry-After would otherwise keep the event loop busy with refusing them."""
        now, seconds = monotonic(), 1 / REFUSALS_A_SECOND + declared_size(scope) / REFUSED_BYTES_A_SECOND
        delay = max(self._next_refusal - now, 0)
        self._next_refusal = now + min(delay + seconds, 1)
        await asyncio.sleep(delay)
