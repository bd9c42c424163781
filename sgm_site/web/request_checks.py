"""What every HTTP request passes first, whichever door it is for: host, headers, size, id and log line."""

import logging
import re
import secrets
import time

from django.conf import settings
from django.http.request import split_domain_port, validate_host
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orgtree.core.api.asgi import asgi_error, replay
from orgtree.core.errors import Invalid, Refusal, TooLarge
from sgm_site.monitoring.logs import request_id
from sgm_site.monitoring.metrics import observe_request

logger = logging.getLogger("sgm_site.requests")

SINGLE_HEADERS = (b"authorization", b"sgm-user", b"sgm-project")


class RequestChecks:
    def __init__(self, application: ASGIApp) -> None:
        self.application = application

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 0
        request_id.set(secrets.token_hex(8))

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.get().encode())]
            await send(message)

        try:
            _check_host(scope)
            _check_headers(scope)
            body = await _read_body(scope, receive)
        except Refusal as refusal:
            await asgi_error(refusal)(scope, receive, send_with_id)
        else:
            if body is not None:
                await self.application(_with_body(scope, body), replay(body, receive), send_with_id)
        # The route's pattern, not the path, which holds whatever the caller typed.
        route = scope.setdefault("state", {}).get("route", "-")
        seconds = time.perf_counter() - started
        observe_request(scope["method"], route, status, seconds)
        logger.info("%s %s %d %.1f ms", scope["method"], route, status, seconds * 1000)


def _check_host(scope: Scope) -> None:
    host, _ = split_domain_port(dict(scope["headers"]).get(b"host", b"").decode("latin-1"))
    if not validate_host(host, settings.ALLOWED_HOSTS) and not re.search(settings.SGM_PROBE_PATHS, scope["path"][1:]):
        raise Invalid.field("Host", "This server does not answer to that name. See SGM_PUBLIC_URL.")


def _check_headers(scope: Scope) -> None:
    names = [name for name, _ in scope["headers"]]
    for single in SINGLE_HEADERS:
        if names.count(single) > 1:
            raise Invalid.field(single.decode(), "Send this header once.")
        if b"-" in single and single.replace(b"-", b"_") in names:
            raise Invalid.field(single.decode(), "Spell this header with a hyphen.")


async def _read_body(scope: Scope, receive: Receive) -> bytes | None:
    """The whole body, so that a slow sender holds no thread; None if the sender left."""
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    too_large = f"The request body is over {limit // 2**20} MB."
    if int(dict(scope["headers"]).get(b"content-length", 0)) > limit:
        raise TooLarge(too_large)
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        if len(body) > limit:
            raise TooLarge(too_large)
        if not message.get("more_body"):
            return bytes(body)
    return None


def _with_body(scope: Scope, body: bytes) -> Scope:
    # WSGI cannot tell "_" from "-" in a name, so such a header could pass for one that a proxy vouches for.
    framing = (b"content-length", b"transfer-encoding")
    headers = [(name, value) for name, value in scope["headers"] if name not in framing and b"_" not in name]
    scope.setdefault("state", {})
    return {**scope, "headers": [*headers, (b"content-length", b"%d" % len(body))]}
