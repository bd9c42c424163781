"""The server's MCP door, which takes every kind of credential. It is stateless, so a call is one request."""

import json
import os
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from sgm_client import repository, saved
from sgm_client.connection import header_value
from sgm_client.models import Json
from sgm_client.transport import NOT_SGM, Answer, Failure, Server

CALL_SECONDS = 120
CHECK_SECONDS = 5
ENVELOPE_VERSION = "io.modelcontextprotocol/protocolVersion"


def account_from_environment(server: Server) -> saved.Account:
    token, user = os.environ.get("SGM_TOKEN", ""), os.environ.get("SGM_USER")
    try:
        user = None if user is None else header_value("SGM_USER", user.strip())
        return saved.Account(server, header_value("SGM_TOKEN", token.strip()), user)
    except ValueError as error:
        raise Failure(str(error)) from None


class Remote(NamedTuple):
    send: Callable[[str, bytes, Mapping[str, str], float], Answer]
    project_header: Callable[[], dict[str, str]] = dict

    @classmethod
    def of_saved(cls, folder: Path) -> Self:
        return cls(partial(saved.send, folder))

    def working_in(self, checkout: Path) -> Self:
        def header() -> dict[str, str]:
            return repository.header_for(repository.project_of(repository.find(checkout)))

        return self._replace(project_header=header)

    def post(self, path: str, body: Json, seconds: float, headers: Mapping[str, str] | None = None) -> Answer:
        headers = {"Accept": "application/json, text/event-stream", **self.project_header(), **(headers or {})}
        return self.send(path, json.dumps(body).encode(), headers, time.monotonic() + seconds)

    def ask(self, method: str, params: Json, seconds: float) -> Json:
        """MCP's `result` or `error`, under that name. It is a `Failure` if the request did not get as far as MCP."""
        headers = {}
        if isinstance(meta := params.get("_meta"), dict) and ENVELOPE_VERSION in meta:
            # From 2026 on, the protocol repeats these in headers.
            headers = {"MCP-Protocol-Version": str(meta[ENVELOPE_VERSION]), "Mcp-Method": method}
            headers |= {"Mcp-Name": str(params["name"])} if "name" in params else {}
        answer = self.post("/mcp", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, seconds, headers)
        match answer.body:
            case {"result": dict(result)}:
                return {"result": result}
            case {"error": {"code": int(), "message": str()} as error}:
                return {"error": error}
            case {"error": {"message": str(message)}} if answer.status != 401:
                raise Failure(f"The server refused the request ({answer.status}): {message}")
        answer.checked()
        raise Failure(f"{NOT_SGM}.")

    def result(self, method: str, params: Json, seconds: float) -> Json:
        answer = self.ask(method, params, seconds)
        if "error" in answer:
            raise Failure(f"The server refused the request: {answer['error']['message']}")
        return answer["result"]

    def call(self, tool: str, arguments: Json, seconds: float = CALL_SECONDS) -> Json:
        result = self.result("tools/call", {"name": tool, "arguments": arguments}, seconds)
        if result.get("isError"):
            raise Failure(f"The server refused the request: {result['content'][0]['text']}")
        return result["structuredContent"]

    def briefing(self) -> Json:
        return self.call("recall_memory", {}, CHECK_SECONDS)["briefing"]
