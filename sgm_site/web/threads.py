"""Runs Django on a fixed set of threads behind the ASGI server.

It crosses between thread and event loop once a request. Measured in one run, a commit and a recall took 1.28 and 1.23
times as long with Django's own ASGI handler and a connection pool, and 1.08 and 1.05 times with a2wsgi's adapter.
"""

import asyncio
import contextvars
import io
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self, cast

from a2wsgi.wsgi import build_environ
from django.core.handlers.wsgi import WSGIHandler
from django.db import close_old_connections, connection
from starlette.types import Message, Receive, Scope, Send

from orgtree.pacing import give_way, pacer
from sgm_site.web.scheduler import Turn

THREADS = 8
STALLED_SECONDS = 60  # a client that stops reading a stream gives its thread back after this

REQUEST_THREADS = ThreadPoolExecutor(THREADS, thread_name_prefix="request")
# One each, so that neither a flood nor a probe that waits for PostgreSQL holds up another.
PROBE_THREADS = {name: ThreadPoolExecutor(1, thread_name_prefix=name) for name in ("healthz", "readyz", "metrics")}

_seat: contextvars.ContextVar["Seat | None"] = contextvars.ContextVar("seat", default=None)


class Seat:
    """Within it, a request's blocking work runs on these threads and in this turn."""

    def __init__(self, turn: Turn, threads: ThreadPoolExecutor) -> None:
        self._turn, self._threads = turn, threads
        self._job: Future[Any] | None = None

    def __enter__(self) -> Self:
        self._outer = _seat.set(self), pacer.set(self._turn)
        return self

    def __exit__(self, *error: object) -> None:
        _seat.reset(self._outer[0])
        pacer.reset(self._outer[1])
        if self._job and self.is_busy:  # the request was cancelled, which does not stop its thread
            loop = asyncio.get_running_loop()
            self._job.add_done_callback(lambda _: loop.call_soon_threadsafe(self.give_up))
        else:
            self.give_up()

    @property
    def is_busy(self) -> bool:
        return self._job is not None and not self._job.done()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        self._job = self._threads.submit(function, *arguments)
        return self._job

    def give_up(self) -> None:
        self._job = None  # with its result, since a kept-alive connection's context may keep this seat
        self._turn.scheduler.leave(self._turn)


async def in_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    def run() -> Any:
        close_old_connections()  # as Django does before a request, so that a lost connection is replaced
        return function(*arguments)

    return await _submit(run)


def _submit(function: Callable[[], Any]) -> asyncio.Future[Any]:
    def run() -> Any:
        with connection.execute_wrapper(_after_giving_way):
            return function()

    return asyncio.wrap_future((_seat.get() or REQUEST_THREADS).submit(contextvars.copy_context().run, run))


def _after_giving_way(execute: Callable[..., Any], *query: Any) -> Any:
    give_way()
    return execute(*query)


class DjangoDoor:
    """Expects the whole body in the first message, as `Admission` gives it."""

    def __init__(self) -> None:
        self._handler = WSGIHandler()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = io.BytesIO((await receive())["body"])
        environ = cast(Any, build_environ)(scope, received)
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
                    give_way()
                return None
            finally:
                response.close()
                received.close()  # frees the body, though the request is left in a reference cycle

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
