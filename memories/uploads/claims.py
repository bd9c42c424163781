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
WORKERS_LOST = f"Its worker was lost {ATTEMPTS} times, so it was given up."
NOT_TAKEN = "No worker took it within an hour, so it was given up."


def claim_next(tenant_id: int) -> UploadedFile | None:
    with tenant_transaction(tenant_id):
        ready = _due(tenant_id).filter(state__in=UNDER_WAY, attempts__lt=ATTEMPTS)
        upload_id = ready.select_for_update(skip_locked=True).order_by("due_at").values_list("pk", flat=True).first()
        if upload_id is None:
            return None
        Upload.objects.filter(tenant=tenant_id, pk=upload_id).update(
            state=State.WORKING, claim=uuid4(), due_at=from_now(LEASE), attempts=F("attempts") + 1, steps_done=0
        )
        return UploadedFile.objects.select_related("upload").get(
            tenant=tenant_id, upload__tenant=tenant_id, upload=upload_id
        )


def clear_away(tenant_id: int) -> None:
    """Deletes what has been left alone, and ends the runs that no worker will finish."""
    with tenant_transaction(tenant_id):
        due = _due(tenant_id)
        left = due.exclude(state__in=UNDER_WAY).select_for_update(skip_locked=True)
        ids = list(left.values_list("pk", flat=True))
        due.filter(pk__in=ids).delete()
        _record_step(tenant_id, ids, "expired")
        running = due.filter(state__in=UNDER_WAY)
        give_up(tenant_id, running.filter(attempts__gte=ATTEMPTS), WORKERS_LOST)
        give_up(tenant_id, running.filter(due_at__lte=from_now(-KEPT)), NOT_TAKEN)


def give_up(tenant_id: int, uploads: QuerySet[Upload], why: str, step: str = "given up", **fields: Any) -> list[UUID]:
    ids = finish(tenant_id, uploads, State.ENDED, Report(failure=why), **fields)
    _record_step(tenant_id, ids, step)
    return ids


def _record_step(tenant_id: int, upload_ids: list[UUID], step: str) -> None:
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
