"""MCP over stdio, for clients that start a command. Each call is forwarded, so the server alone decides it."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sgm_client.connection import Connection
from sgm_client.models import Json
from sgm_client.remote import CALL_SECONDS, CHECK_SECONDS, Remote
from sgm_client.saved import Account
from sgm_client.transport import Failure, Server

KNOWN_FILE = "tools.json"
LAST_HANDSHAKE_VERSION = "2025-11-25"
PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INTERNAL_ERROR = -32700, -32600, -32601, -32603
_SERVER = {"name": "sgm", "version": ""}
_CLIENT = {"name": "sgm-client", "version": "1"}


def keep_tools(folder: Path) -> None:
    """To offer while the server is down, since most agents ask only once, as they start."""
    remote = Remote.of_saved(folder)
    greeting = {"protocolVersion": LAST_HANDSHAKE_VERSION, "capabilities": {}, "clientInfo": _CLIENT}
    instructions = remote.result("initialize", greeting, CHECK_SECONDS).get("instructions", "")
    tools = remote.result("tools/list", {}, CHECK_SECONDS)["tools"]
    (folder / KNOWN_FILE).touch(0o600)
    (folder / KNOWN_FILE).write_text(json.dumps({"instructions": instructions, "tools": tools}))


def forward_saved(folder: Path, checkout: Path) -> None:
    try:
        known = json.loads((folder / KNOWN_FILE).read_bytes())
    except (OSError, ValueError):
        known = {}
    _forward(Remote.of_saved(folder).working_in(checkout), known)


def forward_stdio(connection: Connection, known: Json | None = None) -> None:
    """`known` has the `instructions` and `tools` to offer while the server is down."""
    header = {"SGM-Project": connection.project} if connection.project else {}
    account = Account(Server.at(connection.url), connection.token, connection.user)
    _forward(Remote(account.send, header.copy), known or {})


def _forward(remote: Remote, known: Json) -> None:
    writing = threading.Lock()

    def serve(line: bytes) -> None:
        if reply := reply_to(line, remote, known):
            with writing:
                print(json.dumps({"jsonrpc": "2.0", **reply}), flush=True)

    with ThreadPoolExecutor(16) as threads:
        for line in filter(bytes.strip, sys.stdin.buffer):
            threads.submit(serve, line)


def reply_to(line: bytes, remote: Remote, known: Json) -> Json | None:
    try:
        message = json.loads(line.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return {"id": None, **_error(PARSE_ERROR, "The line is not JSON.")}
    if not isinstance(message, dict):
        return {"id": None, **_error(INVALID_REQUEST, "A message is a JSON object.")}
    if "id" not in message or "method" not in message:
        return None  # a stateless server has no use for a notification
    if not isinstance(params := message.get("params") or {}, dict):
        return {"id": message["id"], **_error(INVALID_REQUEST, "The params are a JSON object.")}
    return {"id": message["id"], **_answer(message["method"], params, remote, known)}


def _answer(method: str, params: Json, remote: Remote, known: Json) -> Json:
    if method == "ping":
        return {"result": {}}
    if method not in ("initialize", "server/discover", "tools/list", "tools/call"):
        return _error(METHOD_NOT_FOUND, "Method not found")
    seconds = CHECK_SECONDS / 2 if known else CHECK_SECONDS  # an agent waits some ten seconds for its tools
    if method == "tools/call" or (method == "tools/list" and not known):
        seconds = CALL_SECONDS
    try:
        return remote.ask(method, params, seconds)
    except (Failure, OSError) as failure:
        return _without_server(method, params, known, str(failure))


def _without_server(method: str, params: Json, known: Json, reason: str) -> Json:
    if method == "initialize":
        version = min(str(params.get("protocolVersion")), LAST_HANDSHAKE_VERSION)
        greeting = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": _SERVER}
        return {"result": greeting | {"instructions": known.get("instructions", "")}}
    if method == "tools/list" and "tools" in known:
        return {"result": {"resultType": "complete", "tools": known["tools"], "ttlMs": 0, "cacheScope": "private"}}
    if method == "tools/call":  # as a tool's error, so that the model reads it
        return {"result": {"resultType": "complete", "content": [{"type": "text", "text": reason}], "isError": True}}
    # A client that is told there is no `server/discover` goes on to `initialize`.
    return _error(METHOD_NOT_FOUND if method == "server/discover" else INTERNAL_ERROR, reason)


def _error(code: int, message: str) -> Json:
    return {"error": {"code": code, "message": message}}
