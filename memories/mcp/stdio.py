"""MCP over stdio, for clients that start a command. Each call is forwarded, so the server alone decides it."""

import sys
from collections.abc import AsyncIterator
from typing import Any, cast

import anyio
import httpx2
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.stdio import stdio_server

from memories.mcp.surrogates import surrogates_as_nul
from memories.mcp.tools import build_server, tool_error

TIMEOUT_SECONDS = 120


async def forward_stdio(url: str, headers: dict[str, bytes]) -> None:
    sent = [(name.encode(), value) for name, value in headers.items()]
    sent.append((b"Accept", b"application/json, text/event-stream"))
    async with httpx2.AsyncClient(headers=sent, timeout=TIMEOUT_SECONDS) as client:

        async def call_tool(
            context: ServerRequestContext[Any], params: types.CallToolRequestParams
        ) -> types.CallToolResult:
            return await _forward(client, url, {"name": params.name, "arguments": params.arguments or {}})

        server = build_server(call_tool)
        async with stdio_server(cast(Any, _input_lines())) as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())


async def _input_lines() -> AsyncIterator[str]:
    async for line in anyio.wrap_file(sys.stdin.buffer):
        yield surrogates_as_nul(line).decode(errors="replace")


async def _forward(client: httpx2.AsyncClient, url: str, call: dict[str, Any]) -> types.CallToolResult:
    """The server is stateless, so a call is one request, and a restart between two calls does no harm."""
    try:
        response = await client.post(url, json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
        answer = response.json()
        if "error" in answer:
            return tool_error(answer["error"]["message"])
        return types.CallToolResult.model_validate(answer["result"])
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        return tool_error(f"Could not reach the server at SGM_URL ({type(error).__name__}).")
    except (ValueError, KeyError, TypeError):
        return tool_error("What answers at SGM_URL is not an SGM server.")
