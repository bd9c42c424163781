"""What every HTTP request passes first, whichever door it is for: host, headers, size, id and log line."""

import logging
import re
import secrets
import time

from django.conf import settings
from django.http.request import split_domain_port, validate_host
from django.template.loader import render_to_string
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orgtree.api.errors import error_response
from orgtree.errors import Invalid, Refusal
from sgm_site.monitoring.logs import request_id
from sgm_site.monitoring.metrics import observe_request
from sgm_site.web.bodies import check_size, declared_size
from sgm_site.web.garbage import Sweeper

logger = logging.getLogger("sgm_site.requests")

SINGLE_HEADERS = (b"authorization", b"sgm-user", b"sgm-project")
PAGES = {
    413: ("That is too large", "{} To import a larger file, split it, or use ./sgm import on the server."),
    429: ("The server is busy", "Nothing was changed. Try again in a moment."),
    **dict.fromkeys((500, 503), ("Something went wrong", "Try again in a moment. The server's log has the cause.")),
}


class RequestChecks:
    def __init__(self, application: ASGIApp) -> None:
        """The application may raise a `Refusal` in place of answering."""
        self.application = application
        self._sweeper = Sweeper()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status, received, sent = time.perf_counter(), 0, 0, 0
        request_id.set(secrets.token_hex(8))
        state = scope.setdefault("state", {})

        async def receive_counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            return message

        async def send_with_id(message: Message) -> None:
            nonlocal status, sent
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.get().encode())]
            sent += len(message.get("body", b""))
            await send(message)

        try:
            _check_host(scope)
            _check_headers(scope)
            _check_form_charset(scope)
            check_size(declared_size(scope))
            await self.application(scope, receive_counted, send_with_id)
        except Refusal as refusal:
            if status:  # a stream has broken off
                raise
            await _answer(scope, refusal)(scope, receive, send_with_id)
        finally:
            self._sweeper.finished(received, sent)
        # The route's pattern, not the path, which holds whatever the caller typed.
        route = state.get("route", "-")
        seconds = time.perf_counter() - started
        observe_request(scope["method"], route, status, seconds)
        logger.info("%s %s %d %.1f ms", scope["method"], route, status, seconds * 1000)


def _answer(scope: Scope, refusal: Refusal) -> Response:
    if scope["path"].startswith("/admin/") and refusal.status in PAGES:
        title, advice = PAGES[refusal.status]
        page = render_to_string("console/bare.html", {"title": title, "advice": advice.format(refusal.message)})
        return HTMLResponse(page, refusal.status, refusal.headers | {"Cache-Control": "no-store"})
    return Response(error_response(refusal).content, refusal.status, refusal.headers, "application/json")


def names_our_host(scope: Scope) -> bool:
    host, _ = split_domain_port(dict(scope["headers"]).get(b"host", b"").decode("latin-1"))
    return validate_host(host, settings.ALLOWED_HOSTS)


def _check_host(scope: Scope) -> None:
    if not names_our_host(scope) and not re.search(settings.SGM_PROBE_PATHS, scope["path"][1:]):
        raise Invalid.field("Host", "This server does not answer to that name. See SGM_PUBLIC_URL.")


def _check_headers(scope: Scope) -> None:
    names = [name for name, _ in scope["headers"]]
    for single in SINGLE_HEADERS:
        if names.count(single) > 1:
            raise Invalid.field(single.decode(), "Send this header once.")
        if b"-" in single and single.replace(b"-", b"_") in names:
            raise Invalid.field(single.decode(), "Spell this header with a hyphen.")


def _check_form_charset(scope: Scope) -> None:
    """Django would decode a form as it says, and some encodings give text that cannot be stored."""
    if scope["path"].startswith("/admin/"):
        declared = b",".join(value for name, value in scope["headers"] if name == b"content-type").lower()
        if re.search(rb'charset(?!="?utf-8)', declared):
            raise Invalid.field("Content-Type", "Send forms as UTF-8.")
