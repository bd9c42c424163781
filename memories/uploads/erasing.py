"""Uploads go when the memories that they may hold do, and a restore does not set them going again."""

from datetime import datetime
from typing import Any
from uuid import UUID

from memories.uploads import claims
from memories.uploads.models import UNDER_WAY, Upload
from orgtree.acting import audit, endings
from orgtree.acting.tenancy import tenant_transaction
from orgtree.callers import Caller
from orgtree.ids import id_after
from orgtree.models import Ending
from orgtree.storage.locks import begin_erasure

ERASED = "The file and its report were deleted, because memories that they may have held were erased."
RESTORED = "The import was stopped, because the database was restored from a backup. What it had stored by then stays."


def erase_with_user(caller: Caller, **kwargs: Any) -> None:
    """Receives `user_erasing`. Every upload goes, since a row that cannot be read may be anyone's."""
    endings.note(caller.tenant_id, endings.Kind.UPLOADS_ERASED)  # even with none here, since a backup may have some
    _erase(caller.tenant_id)


def erase_again(caller: Caller, ending: Ending) -> endings.Outcome:
    """Those that a restore brought back."""
    which: dict[str, Any] = {"pk": ending.subject} if ending.subject else {"pk__lt": id_after(ending.at)}
    with audit.acting(caller, "erase"):
        return endings.Outcome(_erase(caller.tenant_id, **which))


def stop_restored_imports(tenant_id: int, before: datetime) -> list[UUID]:
    """They would store again, under ids that no ledger lists, what may have been erased since."""
    with tenant_transaction(tenant_id):
        begin_erasure(tenant_id)
        imports = Upload.objects.filter(tenant=tenant_id, state__in=UNDER_WAY, dry=False, pk__lt=id_after(before))
        return claims.give_up(tenant_id, imports, RESTORED)


def _erase(tenant_id: int, **which: Any) -> bool:
    begin_erasure(tenant_id)
    uploads = Upload.objects.filter(tenant=tenant_id, **which).exclude(name="")
    # The row stays, emptied, to tell whoever comes back to it.
    return bool(claims.give_up(tenant_id, uploads, ERASED, "erased", name="", choices={}))


def erase_with_tenant(caller: Caller, **kwargs: Any) -> None:
    """Receives `tenant_deleting`."""
    Upload.objects.filter(tenant=caller.tenant_id).delete()
