"""The answer to a form that acted, and who may be given it again."""

import base64
import json
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, Self

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import get_user
from django.contrib.messages.storage.session import SessionStorage
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from orgtree.core.errors import Denial
from orgtree.people.actions import enter
from orgtree.trail.events import erased_since

HANDOVER = timedelta(seconds=30)
CLOCK_MARGIN = timedelta(seconds=5)  # an erasure's event is timed before it commits, and by another server's clock
REPEATED = "You sent this form more than once. It acted the first time only."


class Rights(NamedTuple):
    is_operator: bool
    tenant_id: int = 0
    role: str = ""
    user: str = ""
    subtree: list[str] = []

    @classmethod
    def of(cls, person: Any, tenant: str) -> Self:
        try:
            caller = enter(person, tenant)[1] if tenant else None
        except Denial:
            caller = None
        if caller is None:
            return cls(person.is_superuser)
        return cls(person.is_superuser, caller.tenant_id, caller.role, caller.user, sorted(caller.subtree))

    def cover(self, earlier: "Rights") -> bool:
        return self[:-1] == earlier[:-1] and set(self.subtree) >= set(earlier.subtree)


class Result(NamedTuple):
    status: int
    headers: dict[str, str]
    cookies: list[str]
    body: str  # Base64
    notices: list[str]  # for the page that it redirects to
    began: float
    ended: float
    sender: list[str]
    session: str  # after it, which signing in or changing a password makes a new one
    tenant: str
    rights: Rights
    may_show_memories: bool

    @classmethod
    def of(
        cls, request: HttpRequest, response: HttpResponse, began: datetime, tenant: str, may_show_memories: bool
    ) -> Self:
        return cls(
            response.status_code,
            dict(response.headers),
            [cookie.OutputString() for cookie in response.cookies.values()],
            base64.b64encode(response.content).decode(),
            _waiting_notices(request),
            began.timestamp(),
            timezone.now().timestamp(),
            _sender(request),
            str(request.session.session_key),
            tenant,
            Rights.of(request.user, tenant),
            may_show_memories and bool(response.content),
        )

    def to_bytes(self) -> bytes:
        return json.dumps(self).encode()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        result = cls(*json.loads(stored))
        return result._replace(rights=Rights(*result.rights))

    def repeat(self, request: HttpRequest) -> HttpResponse | None:
        """None for another browser, once access has ended or narrowed, or if what it shows may have been erased."""
        has_session = request.COOKIES.get(settings.SESSION_COOKIE_NAME) == self.session
        # A second click makes the browser drop the first answer, and with it the cookies of a new sign-in.
        missed_it = _sender(request) == self.sender and timezone.now() < _moment(self.ended) + HANDOVER
        if not (has_session or missed_it):
            return None
        request.session = SessionStore(self.session)
        person = get_user(request)
        if not person.is_authenticated or not Rights.of(person, self.tenant).cover(self.rights):
            return None
        tenant_id = self.rights.tenant_id
        if self.may_show_memories and tenant_id and erased_since(tenant_id, _moment(self.began) - CLOCK_MARGIN):
            return None
        response = HttpResponse(base64.b64decode(self.body), status=self.status, headers=self.headers)
        for cookie in () if has_session else self.cookies:
            response.cookies.load(cookie)
        if self.notices:
            self._give_notices(request, response)
        return response

    def _give_notices(self, request: HttpRequest, response: HttpResponse) -> None:
        """The first answer's may have gone to a page that the second click cut off."""
        waiting, storage = _waiting_notices(request), SessionStorage(request)
        for notice in [*self.notices, REPEATED]:
            if notice not in waiting:
                storage.add(messages.SUCCESS, notice)
        storage.update(response)
        request.session.save()


def _waiting_notices(request: HttpRequest) -> list[str]:
    return [str(notice) for notice in SessionStorage(request)]


def _sender(request: HttpRequest) -> list[str]:
    cookies = (request.COOKIES.get(name, "") for name in (settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME))
    return [request.META.get("REMOTE_ADDR", ""), *cookies]


def _moment(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp, UTC)
