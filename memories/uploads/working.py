"""Running an upload in the worker, as the person who started it."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from time import monotonic

from django.contrib.auth.models import User

from memories.transfer.importing import import_upload, record_import
from memories.transfer.readers.entries import Options, Remark
from memories.transfer.run import Run, Step
from memories.uploads import claims
from memories.uploads.models import State, Upload, UploadedFile, from_now
from memories.uploads.report import Report
from orgtree.acting import audit
from orgtree.acting.tenancy import tenant_transaction
from orgtree.callers import Actor, Caller, administrator
from orgtree.errors import Forbidden, Refusal
from orgtree.models import Role, Tenant
from orgtree.people import actions as people
from orgtree.storage.locks import hold_off_erasures
from orgtree.storage.outages import is_outage
from orgtree.workers import repeating

logger = logging.getLogger(__name__)

BEAT_SECONDS = 1
ROLE_ENDED = "It was stopped: the role of whoever started it has changed or ended, or the tenant is suspended."
FAULT = "It was stopped by an error in the worker, whose log has the cause."

# One import to a process, so that its other threads go on embedding, which an import may be waiting for.
_importing = threading.Lock()


class _ClaimLost(Exception):
    """Not a refusal, which would cost only one row."""


class _RoleEnded(Exception):
    """Likewise."""


def run_next(tenant_id: int) -> bool:
    """Says whether there was one to run."""
    claims.clear_away(tenant_id)
    if not _importing.acquire(blocking=False):
        return False
    try:
        if file := claims.claim_next(tenant_id):
            _Job(file).work()
        return file is not None
    finally:
        _importing.release()


class _Job:
    def __init__(self, file: UploadedFile) -> None:
        self.upload, self.content, self.report = file.upload, bytes(file.content), Report()
        self.tenant = Tenant.objects.get(pk=self.upload.tenant_id)
        # It finds nothing once the upload is discarded or taken over.
        self.claimed = Upload.objects.filter(tenant=self.tenant, pk=self.upload.pk, claim=self.upload.claim)
        actor = Actor("person", str(self.upload.person_id), self.upload.person_name)
        self.without_rights = administrator(self.tenant, actor, Role.MEMBER)  # only names them in the trail
        self.run = Run(self.without_rights, self, self.upload.dry)
        self.steps_done = self.steps = 0
        self.checked_at = monotonic()

    def work(self) -> None:
        run, state = self.run, State.ENDED
        try:
            with repeating(self._renew, BEAT_SECONDS):
                self._import()
            state = State.CHECKED if run.dry else State.ENDED
        except _ClaimLost:
            self.report.failure = "It was discarded, or taken over."
        except _RoleEnded:
            self.report.failure = ROLE_ENDED
            run.act_as(self.without_rights)  # a lead's team may be gone
            denial = Forbidden("the role ended, or the tenant was suspended, during the import")
            audit.record_denial(run.caller, "import.dry_run" if run.dry else "import", denial)
        except Exception as error:
            if is_outage(error):
                raise  # the claim lapses, and it is tried again
            logger.exception("The import of upload %s failed", self.upload.id)
            self.report.failure = FAULT
        record_import(run, upload=self.upload.id, finished=not self.report.failure)
        self.report.summary, self.report.problems = run.summary(), run.problems
        with tenant_transaction(self.tenant.pk):
            claims.finish(self.tenant.pk, self.claimed, state, self.report)

    def _import(self) -> None:
        self._check()
        try:
            import_upload(self.run, self.upload.name, self.content, Options(**self.upload.choices))
        except Refusal as refusal:
            self.report.fail(Remark.of("", refusal))

    def progress(self, steps: Iterable[Step], total: int) -> Iterator[Step]:
        self.steps = total
        for step in steps:
            if monotonic() > self.checked_at + BEAT_SECONDS:  # an export's nodes and grants come in no batch
                self._check()
            yield step
            self.steps_done += 1

    def tell(self, remark: Remark) -> None:
        self.report.add(remark)

    @contextmanager
    def storing(self) -> Iterator[None]:
        self.run.act_as(_caller_for(self.upload, self.tenant))
        with audit.acting(self.run.caller, "import"):
            if not self.run.dry:
                hold_off_erasures(self.tenant.pk)  # one that came first has taken the claim away
            self._require_claim()
            yield

    def _check(self) -> None:
        self.run.act_as(_caller_for(self.upload, self.tenant))
        self._require_claim()

    def _require_claim(self) -> None:
        with tenant_transaction(self.tenant.pk):
            if not self.claimed.exists():
                raise _ClaimLost
        self.checked_at = monotonic()

    def _renew(self) -> None:
        """On another thread's connection, since an export's dry run is one transaction, which nobody else sees."""
        with tenant_transaction(self.tenant.pk):
            self.claimed.update(due_at=from_now(claims.LEASE), steps_done=self.steps_done, steps=self.steps)


def _caller_for(upload: Upload, tenant: Tenant) -> Caller:
    """Whoever started it, with the rights that they have now."""
    person = User.objects.filter(pk=upload.person_id, is_active=True).first()
    try:
        caller = people.enter(person, tenant.slug)[1] if person else None
    except Refusal:
        raise _RoleEnded from None
    # In another role they would import other rows than the dry run showed.
    if not (caller and caller.manages and caller.home_id == upload.home_id):
        raise _RoleEnded
    return replace(caller, is_import=True)
