"""Makes every form under /admin/ act once. A reload or a second click waits for the first answer, and gets that.

It stands outside the session and the CSRF check. So the session is saved before a repeat is answered, and a repeat of
a sign-in, which replaced the form's token, is still known. Only a request that passed the check leaves a result.
"""

import logging
import time
from collections.abc import Callable

from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import resolve
from django.utils import timezone

from orgtree.core.api.errors import as_refusal
from sgm_site.console.once.claims import TOKEN, Claim
from sgm_site.console.once.results import Result
from sgm_site.console.site import bare_page, error_page

logger = logging.getLogger(__name__)

WAIT_SECONDS = 15  # a repeat holds one of few threads
POLL_SECONDS = 0.05
_UNCHANGED = "sgm.changed_nothing"


def changed_nothing(request: HttpRequest) -> None:
    """Says that the answer is only a preview, which a repeat should work out afresh."""
    request.META[_UNCHANGED] = True


class ActOnce:
    """A view opts out with `acts_once = False`. One whose answers hold no memory's text says `shows_memories = False`,
    and they are then repeated after an erasure too."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if request.method != "POST" or not request.path_info.startswith("/admin/"):
            return self.get_response(request)
        route = resolve(request.path_info)
        view = getattr(route.func, "view_class", None)
        if not (getattr(view, "acts_once", True) and request.POST.get(TOKEN)):
            return self.get_response(request)
        request.resolver_match = route  # for the log line of a repeat
        claim = Claim(request)
        try:
            if repeated := _answer_if_repeat(request, claim):
                return repeated
        except DatabaseError as error:
            return error_page(as_refusal(error))
        return self.act(request, claim, route.kwargs.get("tenant", ""), getattr(view, "shows_memories", True))

    def act(self, request: HttpRequest, claim: Claim, tenant: str, shows_memories: bool) -> HttpResponseBase:
        began, response = timezone.now(), self.get_response(request)
        try:
            if response.status_code >= 500:  # the fault may have come after the change
                claim.finish(b"")
            elif isinstance(response, HttpResponse) and _acted(request, response):
                claim.finish(Result.of(request, response, began, tenant, shows_memories).to_bytes())
            else:
                claim.release()
        except DatabaseError:  # the answer may hold a secret, which must not be lost for this
            logger.warning("The outcome of a form could not be kept")
        return response


def _answer_if_repeat(request: HttpRequest, claim: Claim) -> HttpResponse | None:
    """None once this request has the claim."""
    deadline = time.monotonic() + WAIT_SECONDS
    while not claim.take():
        if (stored := claim.result()) is not None:
            return (Result.from_bytes(stored).repeat(request) if stored else None) or _sent_already()
        if time.monotonic() >= deadline:
            return _unfinished()
        time.sleep(POLL_SECONDS)
    return None


def _acted(request: HttpRequest, response: HttpResponse) -> bool:
    """Someone who is still a stranger afterwards was turned away, or took a step that is safe to take again."""
    return response.status_code < 400 and _UNCHANGED not in request.META and request.user.is_authenticated


def _sent_already() -> HttpResponse:
    advice = "Its answer is no longer shown, and the audit trail says what it did. To act again, open the form afresh."
    return bare_page("This form was sent already", advice, 409)


def _unfinished() -> HttpResponse:
    advice = "Reload to wait for its answer. If none comes, look in the audit trail before you open the form afresh."
    return bare_page("This form is still being carried out", advice, 409)
