"""Which tenant's queue a credential's requests join. A hint allows nothing: each door authenticates for itself."""

import hashlib
import re
from time import monotonic
from typing import NamedTuple

from django.conf import settings
from starlette.datastructures import Headers
from starlette.requests import cookie_parser
from starlette.types import Scope

KEPT = 20_000
KEPT_SECONDS = 300

_TENANT_PAGE = re.compile(r"/admin/t/([^/]+)/")


class Credential(NamedTuple):
    """A token, or else a console session and the tenant whose page it asks for."""

    authorization: str = ""
    session: str = ""
    slug: str = ""

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(ascii(self).encode()).digest()


def takes_token(scope: Scope) -> bool:
    return scope["path"].startswith("/api/v1/") or scope["path"] in ("/mcp", "/mcp/")


def credential_of(scope: Scope) -> Credential | None:
    headers = Headers(scope=scope)
    if takes_token(scope):
        return Credential(authorization) if (authorization := headers.get("authorization")) else None
    if page := _TENANT_PAGE.match(scope["path"]):
        # Joined as Django will get them, so that both read the same session.
        session = cookie_parser(",".join(headers.getlist("cookie"))).get(settings.SESSION_COOKIE_NAME)
        return Credential(session=session, slug=page[1]) if session else None
    return None


class TenantHints:
    def __init__(self) -> None:
        self._known: dict[bytes, tuple[int, float]] = {}

    def get(self, digest: bytes) -> int | None:
        tenant_id, until = self._known.get(digest, (None, 0))
        return tenant_id if monotonic() < until else None

    def remember(self, digest: bytes, tenant_id: int) -> None:
        self.forget(digest)
        if len(self._known) >= KEPT:
            del self._known[next(iter(self._known))]
        self._known[digest] = tenant_id, monotonic() + KEPT_SECONDS

    def forget(self, digest: bytes) -> None:
        self._known.pop(digest, None)
