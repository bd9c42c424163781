"""Lets a page of any site call MCP and OAuth. They read no cookie, so a page can do only what its own token allows."""

import re

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from sgm_site.web.request_checks import names_our_host

_OPEN_PATHS = re.compile(r"/mcp/?\Z|/oauth/|/\.well-known/")


class CrossOrigin:
    def __init__(self, application: ASGIApp) -> None:
        """It stands outside the other checks, so that a page can read their refusals too."""
        self._closed = application
        self._open = CORSMiddleware(
            application,
            allow_origins=["*"],
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=[
                "WWW-Authenticate",
                "Retry-After",
                "MCP-Protocol-Version",
                "Mcp-Session-Id",
                "X-Request-Id",
            ],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_open = _OPEN_PATHS.match(scope["path"]) and names_our_host(scope)
        await (self._open if is_open else self._closed)(scope, receive, send)
