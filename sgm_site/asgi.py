"""The web application: MCP at /mcp and Django everywhere else, both behind the same checks."""

import contextlib
import gc
import os

import django
from django.db import DatabaseError
from django.urls import get_resolver
from starlette.types import Receive, Scope, Send

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "sgm_site.settings")
django.setup()

from memories.embedding import serving  # noqa: E402
from memories.mcp.http import MCPDoor  # noqa: E402
from sgm_site.web.request_checks import RequestChecks  # noqa: E402
from sgm_site.web.threads import DjangoDoor, in_thread  # noqa: E402


class Application:
    def __init__(self) -> None:
        self._django, self._mcp = DjangoDoor(), MCPDoor(in_thread)
        self._http = RequestChecks(self._route)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._lifespan if scope["type"] == "lifespan" else self._http)(scope, receive, send)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] in ("/mcp", "/mcp/"):
            scope["state"]["route"] = "mcp"
            await self._mcp(scope, receive, send)
        else:
            await self._django(scope, receive, send)

    async def _lifespan(self, scope: Scope, receive: Receive, send: Send) -> None:
        await receive()
        await in_thread(_warm_up)
        async with self._mcp.sessions.run():
            await send({"type": "lifespan.startup.complete"})
            await receive()
        await send({"type": "lifespan.shutdown.complete"})


def _warm_up() -> None:
    """So that the first caller waits neither for imports nor for the model."""
    get_resolver().url_patterns  # noqa: B018
    with contextlib.suppress(DatabaseError):
        serving.ready_encoder(serving.active_model().name)
    # What is loaded by now lives for good, and most of a request's objects die with it, unexamined.
    gc.freeze()
    gc.set_threshold(20_000)


application = Application()
