"""Makes every form under /admin/ act once: its key goes into a table before it acts, and a repeat finds it there.

It stands outside the CSRF check, so that a repeat of a sign-in, which replaced the form's token, is still known.
"""

import hashlib
import json
import logging
from collections.abc import Callable
from datetime import timedelta

from django.conf import settings
from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import resolve
from django.utils import timezone

from orgtree.api.errors import as_refusal
from orgtree.digests import keyed_digest
from sgm_site.console.site import bare_page, error_page
from sgm_site.models import Submission

logger = logging.getLogger(__name__)

TOKEN = "csrfmiddlewaretoken"  # noqa: S105 - masked anew for each page, so it tells one showing of a form from the next
_UNCHANGED = "sgm.changed_nothing"


def changed_nothing(request: HttpRequest) -> None:
    """Says that the answer is only a preview, which a repeat should work out afresh."""
    request.META[_UNCHANGED] = True


class ActOnce:
    """A view opts out with `acts_once = False`. One that shows a secret says in `if_repeated` how to get another."""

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
        try:
            submission, is_first = Submission.objects.get_or_create(id=_key(request))
        except DatabaseError as error:
            return error_page(as_refusal(error))
        if not is_first:
            return _repeat(submission, getattr(view, "if_repeated", "To act again, open the form afresh."))
        response = self.get_response(request)
        try:
            if _acted(request, response):
                Submission.objects.filter(id=submission.id).update(finished_at=timezone.now())
            elif response.status_code < 500:  # a fault may have come after the change
                submission.delete()
        except DatabaseError:  # the answer may hold a secret, which must not be lost for this
            logger.warning("The outcome of a form could not be kept")
        return response


def forget_old() -> None:
    """A key outlasts the sign-in that could repeat it. The next sign-in makes the form's token void."""
    Submission.objects.filter(sent_at__lt=timezone.now() - timedelta(seconds=settings.SESSION_COOKIE_AGE)).delete()


def _key(request: HttpRequest) -> str:
    """Of one showing of a form, sent to one URL with the same values and files."""
    digest = hashlib.sha256(json.dumps([request.get_full_path(), sorted(request.POST.lists())]).encode())
    for _, uploads in sorted(request.FILES.lists()):
        for upload in uploads:
            digest.update(repr(upload.name).encode())
            for chunk in upload.chunks():
                digest.update(chunk)
            upload.seek(0)
    # The oldest, so that a repeat is known across a rotation, on every server.
    return keyed_digest("submission", digest.digest(), settings.SGM_OLDEST_SECRET_KEY)


def _acted(request: HttpRequest, response: HttpResponseBase) -> bool:
    """Someone who is still a stranger afterwards was turned away, or took a step that is safe to take again."""
    is_answer = response.status_code < 400 and not response.streaming
    return is_answer and _UNCHANGED not in request.META and request.user.is_authenticated


def _repeat(submission: Submission, advice: str) -> HttpResponse:
    if submission.finished_at:
        return bare_page("Already done", f"This form was sent already, and acted the first time only. {advice}", 409)
    advice = "It is still being carried out, or it failed. Look in the audit trail before you open the form afresh."
    return bare_page("This form was sent already", advice, 409)
