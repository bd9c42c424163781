"""Which worker has an upload. A claim lapses unless it is renewed, and another worker then starts the file again."""

from dataclasses import asdict
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from django.db.models import F, QuerySet
from django.db.models.functions import Now

from memories.uploads.models import KEPT, UNDER_WAY, State, Upload, UploadedFile, from_now
from memories.uploads.report import Report
from orgtree.acting import audit
from orgtree.acting.tenancy import tenant_transaction
from orgtree.callers import system_caller

LEASE = timedelta(seconds=30)
ATTEMPTS = 3  # since the file may be what kills its workers


class Claim:
    def __init__(self, upload: Upload, content: bytes) -> None:
        self.upload, self.content = upload, content

    def holds(self) -> bool:
        """Not once the upload is discarded or taken over."""
        with tenant_transaction(self.upload.tenant_id):
            return self._own().exists()

    def renew(self, steps_done: int, steps: int) -> None:
        with tenant_transaction(self.upload.tenant_id):
            self._own().update(due_at=from_now(LEASE), steps_done=steps_done, steps=steps)

    def finish(self, state: State, report: Report) -> None:
        with tenant_transaction(self.upload.tenant_id):
            finish(self.upload.tenant_id, self._own(), state, report)

    def _own(self) -> QuerySet[Upload]:
        return Upload.objects.filter(tenant=self.upload.tenant_id, pk=self.upload.pk, claim=self.upload.claim)


def claim_next(tenant_id: int) -> Claim | None:
    with tenant_transaction(tenant_id):
        ready = _due(tenant_id).filter(state__in=UNDER_WAY, attempts__lt=ATTEMPTS)
        upload = ready.select_for_update(skip_locked=True).order_by("due_at").first()
        if upload is None:
            return None
        upload.claim = uuid4()
        taken: dict[str, Any] = {"state": State.WORKING, "claim": upload.claim, "due_at": from_now(LEASE)}
        Upload.objects.filter(tenant=tenant_id, pk=upload.pk).update(attempts=F("attempts") + 1, steps_done=0, **taken)
        return Claim(upload, bytes(UploadedFile.objects.get(tenant=tenant_id, upload=upload).content))


def sweep(tenant_id: int) -> bool:
    """Deletes what has been left alone, and ends the runs that no worker will finish."""
    with tenant_transaction(tenant_id):
        due = _due(tenant_id)
        left = due.exclude(state__in=UNDER_WAY).select_for_update(skip_locked=True)
        ids = list(left.values_list("pk", flat=True))
        due.filter(pk__in=ids).delete()
        record_step(tenant_id, ids, "expired")
        running = due.filter(state__in=UNDER_WAY)
        for hopeless, why in (
            (running.filter(attempts__gte=ATTEMPTS), f"Its worker was lost {ATTEMPTS} times, so it was given up."),
            (running.filter(due_at__lte=from_now(-KEPT)), "No worker took it within an hour, so it was given up."),
        ):
            record_step(tenant_id, finish(tenant_id, hopeless, State.ENDED, Report(failure=why)), "given up")
    return False


def record_step(tenant_id: int, upload_ids: list[UUID], step: str) -> None:
    """For what no person asked of these uploads."""
    for upload_id in upload_ids:
        audit.record(system_caller(tenant_id), "import.upload", upload=upload_id, step=step)


def _due(tenant_id: int) -> QuerySet[Upload]:
    return Upload.objects.filter(tenant=tenant_id, due_at__lte=Now())


def finish(tenant_id: int, uploads: QuerySet[Upload], state: State, report: Report, **fields: Any) -> list[UUID]:
    if ids := list(uploads.select_for_update().order_by("pk").values_list("pk", flat=True)):
        finished = Upload.objects.filter(tenant=tenant_id, pk__in=ids)
        finished.update(state=state, claim=None, report=asdict(report), due_at=from_now(KEPT), **fields)
        if state == State.ENDED:
            UploadedFile.objects.filter(tenant=tenant_id, upload__in=ids).delete()
    return ids
