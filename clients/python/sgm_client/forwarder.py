"""MCP over stdio, for clients that start a command. Each call is forwarded, so the server alone decides it."""

import sys
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any, cast

import anyio
import httpx2
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from sgm_client.connection import Connection
from sgm_client.surrogates import surrogates_as_nul

TIMEOUT_SECONDS = 120
GREETING_SECONDS = 5
_GREETING = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "sgm-client", "version": "1"}}


class _NoResult(MCPError):
    """The request did not get as far as MCP."""

    def __init__(self, message: str) -> None:
        super().__init__(types.INTERNAL_ERROR, message)


async def forward_stdio(connection: Connection, build_server: Callable[..., Server[Any]] | None = None) -> None:
    """`build_server(call_tool)` is for a program that knows the tools. Otherwise the server is asked for them."""
    headers = [*connection.headers, (b"Accept", b"application/json, text/event-stream")]
    async with httpx2.AsyncClient(headers=headers, timeout=TIMEOUT_SECONDS) as client:
        remote = _Remote(client, f"{connection.url}/mcp")
        server = build_server(remote.call_tool) if build_server else await remote.mirror()
        async with stdio_server(cast(Any, _input_lines())) as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())


async def _input_lines() -> AsyncIterator[str]:
    async for line in anyio.wrap_file(sys.stdin.buffer):
        yield surrogates_as_nul(line).decode(errors="replace")


class _Remote:
    def __init__(self, client: httpx2.AsyncClient, url: str) -> None:
        self._client, self._url = client, url

    async def mirror(self) -> Server[Any]:
        """It starts even if the server is down, and then lacks only the instructions."""
        greeting: dict[str, Any] = {}
        with suppress(MCPError), anyio.move_on_after(GREETING_SECONDS):
            greeting = await self._ask("initialize", _GREETING)
        return Server(
            "sgm",
            version=greeting.get("serverInfo", {}).get("version", ""),
            instructions=greeting.get("instructions"),
            on_list_tools=self.list_tools,
            on_call_tool=self.call_tool,
        )

    async def list_tools(self, context: ServerRequestContext[Any], params: Any) -> types.ListToolsResult:
        return types.ListToolsResult.model_validate(await self._ask("tools/list", {}))

    async def call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            result = await self._ask("tools/call", {"name": params.name, "arguments": params.arguments or {}})
        except _NoResult as error:  # as a tool's error, so that the model reads it
            return types.CallToolResult(content=[types.TextContent(text=error.message)], is_error=True)
        return types.CallToolResult.model_validate(result)

    async def _ask(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        """The server is stateless, so a call is one request, and a restart between two calls does no harm."""
        try:
            message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            answer = (await self._client.post(self._url, json=message)).json()
            if "error" not in answer:
                return dict(answer["result"])
            code, text = answer["error"]["code"], answer["error"]["message"]
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise _NoResult(f"Could not reach the server at SGM_URL ({type(error).__name__}).") from None
        except (ValueError, KeyError, TypeError):
            raise _NoResult("What answers at SGM_URL is not an SGM server.") from None
        raise MCPError(code, text) if isinstance(code, int) else _NoResult(text)
