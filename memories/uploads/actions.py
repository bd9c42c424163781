"""What an admin or a lead does with an upload. Events hold its id and size, and never its name."""

from dataclasses import asdict
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from memories import policy
from memories.transfer.readers.entries import Options
from memories.uploads.models import FILE_BYTES, UNDER_WAY, State, Upload, UploadedFile
from orgtree.acting import audit, endings
from orgtree.acting.guards import changing, no_such
from orgtree.callers import Caller
from orgtree.errors import Conflict, NotFound, TooLarge
from orgtree.workers import nudge

OPEN_UPLOADS = 5  # of one person
TOO_LARGE = f"The file is over {FILE_BYTES // 10**6} MB. Split it, or import it on the server with ./sgm import."


def upload_file(caller: Caller, name: str, content: bytes, choices: Options) -> UUID:
    """Stores it, and queues its dry run. The caller is a person."""
    with changing(caller, "import.upload", leads=True):
        if len(content) > FILE_BYTES:
            raise TooLarge(TOO_LARGE)
        if _uploads(caller).filter(person_id=caller.actor.id).exclude(state=State.ENDED).count() >= OPEN_UPLOADS:
            raise Conflict(f"You have {OPEN_UPLOADS} files here already. Import or discard one first.")
        queued = _queued(caller, choices, dry=True)
        upload = Upload.objects.create(tenant_id=caller.tenant_id, name=name, size=len(content), **queued)
        UploadedFile.objects.create(tenant_id=caller.tenant_id, upload=upload, content=content)
        audit.record(caller, "import.upload", upload=upload.id, step="uploaded", size=upload.size)
        nudge("uploads")
        return upload.id


def list_uploads(caller: Caller) -> list[Upload]:
    """Without their reports."""
    with audit.acting(caller, "import.upload"):
        return list(_uploads(caller).defer("report", "choices").order_by("-id"))


def read_progress(caller: Caller, upload_id: UUID) -> Upload:
    """Without its report."""
    with audit.acting(caller, "import.upload"):
        return _one(caller, _uploads(caller).defer("report", "choices"), upload_id)


def read_upload(caller: Caller, upload_id: UUID) -> Upload:
    with audit.acting(caller, "import.upload"):
        upload = _one(caller, _uploads(caller), upload_id)
        if upload.report:  # it quotes the file
            audit.record(caller, "import.upload", upload=upload_id, step="report read")
        return upload


def start_run(caller: Caller, upload_id: UUID, choices: Options, *, dry: bool) -> bool:
    """Says whether it is a dry run. It is one, too, unless these choices have just got through one in this role."""
    with audit.acting(caller, "import.dry_run" if dry else "import"):
        upload = _one(caller, _uploads(caller).select_for_update(), upload_id)
        if not upload.awaits_decision:
            raise Conflict("This file is being checked or imported already, or its import has ended.")
        is_checked = (asdict(choices), caller.home_id) == (upload.choices, upload.home_id)
        dry = dry or not is_checked or bool(upload.report["failure"])
        _uploads(caller).filter(pk=upload_id).update(**_queued(caller, choices, dry))
        audit.record(caller, "import.upload", upload=upload_id, step="dry run queued" if dry else "import queued")
        nudge("uploads")
        return dry


def discard_upload(caller: Caller, upload_id: UUID) -> None:
    """Deletes the file and its report. A worker that has it stops before its next batch."""
    with audit.acting(caller, "import.upload"):
        _one(caller, _uploads(caller).select_for_update(), upload_id)
        Upload.objects.filter(tenant=caller.tenant_id, pk=upload_id).delete()
        audit.record(caller, "import.upload", upload=upload_id, step="discarded")
        endings.note(caller.tenant_id, endings.Kind.UPLOADS_ERASED, upload_id)


def _uploads(caller: Caller) -> QuerySet[Upload]:
    """Those that the caller may see. One that has been left alone is hidden whether or not a worker has deleted it."""
    uploads = Upload.objects.filter(Q(state__in=UNDER_WAY) | Q(due_at__gt=Now()), tenant=caller.tenant_id)
    if policy.sees_every_upload(caller):
        return uploads
    return uploads.filter(person_id=caller.actor.id, home_id=caller.home_id)


def _one(caller: Caller, uploads: QuerySet[Upload], upload_id: UUID) -> Upload:
    upload = uploads.filter(pk=upload_id).first()
    if upload is None:
        raise NotFound(no_such(caller, "upload"))
    return upload


def _queued(caller: Caller, choices: Options, dry: bool) -> dict[str, Any]:
    starter = {"person_id": caller.actor.id, "person_name": caller.actor.name, "home_id": caller.home_id}
    start = {"state": State.WAITING, "due_at": Now(), "attempts": 0, "steps_done": 0, "steps": 0, "report": {}}
    return {"dry": dry, "choices": asdict(choices)} | starter | start
