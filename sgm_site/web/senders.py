"""Whom a request is from, as far as queueing needs to know. This admits nobody: each door authenticates for itself."""

import hashlib
import math
import re
from collections import Counter
from time import monotonic
from typing import NamedTuple

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore
from django.http import parse_cookie
from starlette.datastructures import Headers
from starlette.types import Scope

from orgtree.addresses import is_slug
from orgtree.errors import RateLimited
from orgtree.people.actions import tenants_of
from sgm_site.oauth.bearer import tenant_of_bearer

STRANGERS_A_MINUTE = 600
ADDRESSES = 50_000  # any more in one minute share a count

_TOKEN_PATHS = re.compile(r"/api/v1/|/mcp/?$")
_TENANT_PAGE = re.compile(r"/admin/t/([^/]+)/")


class Credential(NamedTuple):
    """A token, or else a console session and the tenant whose page it asks for."""

    authorization: str = ""
    session: str = ""
    slug: str = ""

    @property
    def digest(self) -> bytes:
        """Without the header's scheme and spaces, by which one token could pass for many."""
        token = self.authorization.strip().rpartition(" ")[2]
        return hashlib.sha256(ascii((token, self.session, self.slug)).encode()).digest()

    def find_tenant(self) -> int | None:
        """None unless it is valid. This counts as no use and leaves no event."""
        if self.authorization:
            return tenant_of_bearer(self.authorization)
        if not (self.session.isascii() and self.session.isalnum() and is_slug(self.slug)):
            return None
        person_id = SessionStore(self.session).get(SESSION_KEY)
        person = User.objects.filter(pk=person_id, is_active=True).first() if person_id else None
        return tenants_of(person).filter(slug=self.slug).values_list("pk", flat=True).first() if person else None


def takes_token(scope: Scope) -> bool:
    return bool(_TOKEN_PATHS.match(scope["path"]))


def credential_of(scope: Scope) -> Credential | None:
    headers = Headers(scope=scope)
    if takes_token(scope):
        return Credential(authorization) if (authorization := headers.get("authorization")) else None
    if page := _TENANT_PAGE.match(scope["path"]):
        # Joined as Django will get them, so that both read the same session.
        session = parse_cookie("; ".join(headers.getlist("cookie"))).get(settings.SESSION_COOKIE_NAME)
        return Credential(session=session, slug=page[1]) if session else None
    return None


class Strangers:
    """Limits the requests to the API and MCP that have no valid token, by the address that they come from. It counts
    in this process, since a refusal must not cost a thread or a round trip."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._until = 0.0

    def count(self, address: str) -> None:
        limit, now = min(STRANGERS_A_MINUTE, settings.SGM_RATE_LIMIT), monotonic()
        if now >= self._until:
            self._counts, self._until = Counter(), now + 60
        if address not in self._counts and len(self._counts) >= ADDRESSES:
            address = ""
        self._counts[address] += 1
        if 0 < limit < self._counts[address]:
            raise RateLimited(f"over {limit} requests a minute without a valid token", math.ceil(self._until - now))
