"""MCP over streamable HTTP: stateless, so any server can take any request, and each one is authenticated."""

import io
from collections.abc import Awaitable, Callable
from typing import Any

from django.conf import settings
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from memories.mcp.calls import call_tool
from memories.mcp.surrogates import surrogates_as_nul
from memories.mcp.tools import build_server
from orgtree.api.errors import as_refusal
from orgtree.api.json_values import find_excess
from orgtree.callers import Caller
from orgtree.errors import TooLarge


class MCPDoor:
    def __init__(self, in_thread: Callable[..., Awaitable[Any]], identify: Callable[[str, Headers], Caller]) -> None:
        """`in_thread(lane, function, *arguments)` runs blocking work on a thread that may use the database.

        `identify(scheme, headers)` gives a request's caller, or refuses.
        """
        self._in_thread, self._identify = in_thread, identify
        self.sessions = StreamableHTTPSessionManager(
            build_server(self._call_tool),
            json_response=True,
            stateless=True,
            max_request_body_size=settings.DATA_UPLOAD_MAX_MEMORY_SIZE,
        )

    async def __call__(self, scope: Scope, body: io.BytesIO, receive: Receive, send: Send) -> None:
        """Takes a request whose body has been received. It may raise a `Refusal` in place of answering."""
        scope["state"]["route"], headers = "mcp", Headers(scope=scope)
        lane = scope["state"]["lane"]
        try:
            caller, *unread = await self._in_thread(lane, self._admit, scope["scheme"], headers, body.getvalue())
        except Exception as error:
            raise as_refusal(error) from None

        async def receive_again() -> Message:
            return {"type": "http.request", "body": unread.pop()} if unread else await receive()

        await self.sessions.handle_request({**scope, "caller": caller}, receive_again, send)

    def _admit(self, scheme: str, headers: Headers, body: bytes) -> tuple[Caller, bytes]:
        return self._identify(scheme, headers), _parsable(body)

    async def _call_tool(
        self, context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        request: Any = context.request
        lane, caller = request.scope["state"]["lane"], request.scope["caller"]
        return await self._in_thread(lane, call_tool, caller, request.headers, params.name, params.arguments or {})


def _parsable(body: bytes) -> bytes:
    # The SDK parses on the event loop, where millions of values would hold up every other caller for seconds.
    if find_excess(body):
        raise TooLarge("The message holds more values than any call takes.")
    return surrogates_as_nul(body)
