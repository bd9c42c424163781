"""Which forms have been sent. PostgreSQL holds the claims, so every process agrees on them and Redis is not needed."""

import base64
import hashlib
import json
from datetime import timedelta

from cryptography.fernet import Fernet
from django.conf import settings
from django.db import IntegrityError
from django.http import HttpRequest
from django.utils import timezone

from orgtree.core.keys import keyed_digest
from sgm_site.models import Submission

TOKEN = "csrfmiddlewaretoken"  # noqa: S105 - masked anew for each page, so it tells one showing of a form from the next
RESULT_LIFE = timedelta(minutes=5)


class Claim:
    """On one showing of a form, sent to one URL with the same values and files."""

    def __init__(self, request: HttpRequest) -> None:
        sent = json.dumps([request.get_full_path(), sorted(request.POST.lists()), _files(request)]).encode()
        key = settings.SGM_OLDEST_SECRET_KEY  # so that a repeat is known across a rotation, on every server
        self._id = keyed_digest("submission", sent, key)
        self._row = Submission.objects.filter(id=self._id)
        # The server forgets what was sent, so not even its own key opens a result without the browser.
        self._cipher = Fernet(base64.urlsafe_b64encode(bytes.fromhex(keyed_digest("submission's result", sent, key))))

    def take(self) -> bool:
        """False if another request has it."""
        if self._row.exists():  # which spares PostgreSQL's log an error for each repeat
            return False
        try:
            Submission.objects.create(id=self._id)
        except IntegrityError:
            return False
        return True

    def release(self) -> None:
        self._row.delete()

    def finish(self, result: bytes) -> None:
        self._row.update(finished_at=timezone.now(), result=self._cipher.encrypt(result))
        forget_old()  # in case the worker is down

    def result(self) -> bytes | None:
        """None until it is finished, and empty once it is too old to show."""
        row = self._row.first()
        if row is None or row.finished_at is None:
            return None
        is_fresh = row.result and row.finished_at > timezone.now() - RESULT_LIFE
        return self._cipher.decrypt(bytes(row.result)) if is_fresh else b""


def forget_old() -> None:
    """A claim outlasts the sign-in that could repeat it. The next sign-in makes the form's token void."""
    now = timezone.now()
    Submission.objects.filter(sent_at__lt=now - timedelta(seconds=settings.SESSION_COOKIE_AGE)).delete()
    Submission.objects.filter(finished_at__lt=now - RESULT_LIFE).exclude(result=b"").update(result=b"")


def _files(request: HttpRequest) -> list[tuple[str, str, str]]:
    found = []
    for field, uploads in sorted(request.FILES.lists()):
        for upload in uploads:
            digest = hashlib.sha256()
            for chunk in upload.chunks():
                digest.update(chunk)
            upload.seek(0)
            found.append((field, upload.name or "", digest.hexdigest()))
    return found
