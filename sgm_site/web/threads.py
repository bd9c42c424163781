"""Runs Django on a fixed set of threads behind the ASGI server.

It crosses between thread and event loop once a request. Measured in one run, a commit and a recall took 1.28 and 1.23
times as long with Django's own ASGI handler and a connection pool, and 1.08 and 1.05 times with a2wsgi's adapter.
"""

import asyncio
import contextvars
import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.core.handlers.wsgi import WSGIHandler
from django.db import close_old_connections, connection
from django.http import HttpRequest, HttpResponseBase
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from sgm_site.web.lanes import PROBES, Lane

BRIEF_THREADS, OTHER_THREADS = 6, 10  # each keeps a database connection, and starts only when the others are busy
STALLED_SECONDS = 60  # a client that stops reading a stream gives its thread back after this

# Apart, so that no number of stalled writes or downloads holds up a recall or a revocation.
_BRIEF = ThreadPoolExecutor(BRIEF_THREADS, thread_name_prefix="brief")
_OTHER = ThreadPoolExecutor(OTHER_THREADS, thread_name_prefix="request")
# A frozen PostgreSQL holds all of those.
_PROBING = ThreadPoolExecutor(sum(lane.width for lane in PROBES.values()), thread_name_prefix="probing")


def threads_of(lane: Lane) -> ThreadPoolExecutor:
    return _PROBING if lane.name in PROBES else _BRIEF if lane.is_brief else _OTHER


async def in_thread(lane: Lane, function: Callable[..., Any], *arguments: Any) -> Any:
    def run() -> Any:
        close_old_connections()  # as Django does before a request, so that a lost connection is replaced
        return function(*arguments)

    return await asyncio.wrap_future(threads_of(lane).submit(contextvars.copy_context().run, run))


class _Handler(WSGIHandler):
    def get_response(self, request: HttpRequest) -> HttpResponseBase:
        response = super().get_response(request)
        if request.resolver_match:  # for the log line
            request.META["sgm.state"]["route"] = request.resolver_match.route.rstrip("/")
        if response.status_code == 503:
            connection.close()  # a session can stay read-only after the cause has gone, as after a failover
        return response


class DjangoDoor:
    def __init__(self) -> None:
        self._handler = _Handler()

    async def __call__(self, scope: Scope, body: io.BytesIO, receive: Receive, send: Send) -> None:
        loop, start = asyncio.get_running_loop(), dict[str, Any](type="http.response.start")

        def start_response(status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
            start["status"] = int(status[:3])
            start["headers"] = [(name.lower().encode(), value.strip().encode("latin-1")) for name, value in headers]

        async def is_heard(message: Message) -> bool:
            await send(message)
            return not await Request(scope, receive).is_disconnected()

        def respond() -> bytes | None:
            response: Any = self._handler(_environ(scope, body), start_response)
            try:
                if not response.streaming:
                    return response.content
                # From this one thread, since the stream may hold a transaction open.
                scope["state"]["is_streaming"] = True
                asyncio.run_coroutine_threadsafe(is_heard(start), loop).result(STALLED_SECONDS)
                for chunk in response:
                    message = {"type": "http.response.body", "body": chunk, "more_body": True}
                    if not asyncio.run_coroutine_threadsafe(is_heard(message), loop).result(STALLED_SECONDS):
                        break
                return None
            finally:
                response.close()

        threads = threads_of(scope["state"]["lane"])
        content = await asyncio.wrap_future(threads.submit(contextvars.copy_context().run, respond))
        if content is not None:
            if start["status"] not in (204, 304) and b"content-length" not in dict(start["headers"]):
                start["headers"].append((b"content-length", b"%d" % len(content)))
            await send(start)
        await send({"type": "http.response.body", "body": content or b""})


def _environ(scope: Scope, body: io.BytesIO) -> dict[str, Any]:
    """What Django reads of PEP 3333's. `RequestChecks` has seen to a Host header, except in a probe."""
    headers: dict[str, str] = {}
    for name, value in scope["headers"]:
        # WSGI cannot tell "_" from "-" in a name, so such a header could pass for one that a proxy vouches for.
        if b"_" not in name:
            key, text = f"HTTP_{name.decode('latin-1').upper().replace('-', '_')}", value.decode("latin-1")
            headers[key] = f"{headers[key]}{'; ' if name == b'cookie' else ','}{text}" if key in headers else text
    return headers | {
        "REQUEST_METHOD": scope["method"],
        "PATH_INFO": scope["path"].encode().decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "CONTENT_TYPE": headers.get("HTTP_CONTENT_TYPE", ""),
        "CONTENT_LENGTH": str(len(body.getvalue())),
        "REMOTE_ADDR": (scope.get("client") or [""])[0],
        "SERVER_NAME": "localhost",
        "SERVER_PORT": "80",
        "wsgi.url_scheme": scope["scheme"],
        "wsgi.input": body,
        "sgm.state": scope["state"],
    }
