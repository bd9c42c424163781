"""Runs Django on a fixed set of threads behind the ASGI server.

It crosses between thread and event loop once a request. Measured in one run, a commit and a recall took 1.28 and 1.23
times as long with Django's own ASGI handler and a connection pool, and 1.08 and 1.05 times with a2wsgi's adapter.
"""

import asyncio
import contextvars
import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

from a2wsgi.wsgi import build_environ
from django.core.handlers.wsgi import WSGIHandler
from django.db import close_old_connections
from starlette.types import Message, Receive, Scope, Send

THREADS = 8
STALLED_SECONDS = 60  # a client that stops reading a stream gives its thread back after this

_executor = ThreadPoolExecutor(THREADS, thread_name_prefix="request")


async def in_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    def run() -> Any:
        close_old_connections()  # as Django does before a request, so that a lost connection is replaced
        return function(*arguments)

    return await _submit(run)


def _submit(function: Callable[[], Any]) -> asyncio.Future[Any]:
    return asyncio.get_running_loop().run_in_executor(_executor, contextvars.copy_context().run, function)


class DjangoDoor:
    """Expects the whole body in the first message, as `RequestChecks` gives it."""

    def __init__(self) -> None:
        self._handler = WSGIHandler()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        environ = cast(Any, build_environ)(scope, io.BytesIO((await receive())["body"]))
        loop, start = asyncio.get_running_loop(), cast(Message, {"type": "http.response.start"})
        sender_left: list[asyncio.Future[Message]] = []

        def start_response(status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> None:
            start["status"] = int(status[:3])
            start["headers"] = [(name.lower().encode(), value.strip().encode("latin-1")) for name, value in headers]

        async def stream(message: Message) -> bool:
            """False once nobody is listening."""
            if not sender_left:
                sender_left.append(asyncio.ensure_future(receive()))
            await send(message)
            return not sender_left[0].done()

        def respond() -> bytes | None:
            response: Any = self._handler(environ, cast(Any, start_response))
            try:
                if not response.streaming:
                    return response.content
                # From this one thread, since the stream may hold a transaction open.
                asyncio.run_coroutine_threadsafe(stream(start), loop).result()
                for chunk in response:
                    message = {"type": "http.response.body", "body": chunk, "more_body": True}
                    if not asyncio.run_coroutine_threadsafe(stream(message), loop).result(STALLED_SECONDS):
                        break
                return None
            finally:
                response.close()

        try:
            body = await _submit(respond)
            if body is not None:
                if start["status"] not in (204, 304) and b"content-length" not in dict(start["headers"]):
                    start["headers"].append((b"content-length", b"%d" % len(body)))
                await send(start)
            await send({"type": "http.response.body", "body": body or b""})
        finally:
            for waiting in sender_left:
                waiting.cancel()
