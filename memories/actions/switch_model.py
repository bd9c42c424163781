"""Changes the embedding model in place. Recall keeps to the old vectors until every memory has a new one.

Each step can be run again, so an interrupted change resumes where it stopped.
"""

import time
from collections import Counter
from collections.abc import Iterator

from django.db import transaction
from django.db.models import Max

from memories.actions import embed
from memories.models import Chunk, EmbeddingModel, PendingEmbedding, Shelf
from memories.storage import backlog, shelves
from orgtree.acting import audit
from orgtree.acting.tenancy import tenant_transaction
from orgtree.callers import Actor, administrator
from orgtree.models import Tenant
from orgtree.workers import nudge

State = EmbeddingModel.State

# For recalls that chose the old model just before it was retired.
GRACE_SECONDS = 2
QUEUE_BATCH = 1000


class SomeFailed(Exception):
    """Recall would no longer find those memories by meaning."""

    def __init__(self, failures: Counter[str]) -> None:
        self.failures = failures  # by the exception's class


def begin(name: str) -> EmbeddingModel | None:
    """The model to fill, with every memory queued for it, failed ones too; None if it is in use already."""
    with transaction.atomic():
        backlog.lock_model_switch()
        EmbeddingModel.objects.filter(state=State.NEXT).exclude(name=name).update(state=State.RETIRED)
        if EmbeddingModel.objects.filter(state=State.ACTIVE, name=name).exists():
            return None
        model, _ = EmbeddingModel.objects.get_or_create(state=State.NEXT, name=name)
    _outwait_commits()  # which queued for the old model alone; later ones queue for both
    for tenant_id, shelf_id in _shelves():
        _queue_shelf(tenant_id, shelf_id, model.pk)
    backlog.retry_failed(model.pk)
    nudge()
    return model


def _outwait_commits() -> None:
    """Returns when those under way now have ended. Waiting for a lock instead would queue all later ones behind it.

    A write locks its shelves before it reads the models, so one that is not among these sees their new states.
    """
    under_way = backlog.writers()
    while under_way:
        time.sleep(0.05)
        under_way &= backlog.writers()


def _queue_shelf(tenant_id: int, shelf_id: int, model_id: int) -> None:
    with tenant_transaction(tenant_id):
        ids = backlog.without_vectors(tenant_id, shelf_id, model_id)
    for start in range(0, len(ids), QUEUE_BATCH):
        with tenant_transaction(tenant_id):
            shelves.lock_shelves(tenant_id, [shelf_id])
            backlog.queue(tenant_id, ids[start : start + QUEUE_BATCH], model_id)


def fill(model: EmbeddingModel) -> Iterator[int]:
    """Embeds beside the workers, yielding how many are left. It waits for neither failing texts nor newer commits."""
    queued = PendingEmbedding.objects.filter(model=model)
    waiting = queued.filter(memory_id__lte=queued.aggregate(last=Max("memory_id", default=0))["last"], failure="")
    while left := waiting.count():
        yield left
        until = time.monotonic() + 1
        for _ in embed.embed_batches():
            if time.monotonic() > until:
                break
        else:
            time.sleep(0.2)  # the rest is with the workers
    yield 0


def activate(model: EmbeddingModel, actor: Actor, allow_failed: bool = False) -> bool:
    """False if another change has overtaken this one."""
    with transaction.atomic():
        backlog.lock_model_switch()
        if not EmbeddingModel.objects.filter(pk=model.pk, state=State.NEXT).exists():
            return False
        if not allow_failed and (failures := Counter(backlog.failed(model.pk).values_list("failure", flat=True))):
            raise SomeFailed(failures)
        EmbeddingModel.objects.filter(state=State.ACTIVE).update(state=State.RETIRED)
        EmbeddingModel.objects.filter(pk=model.pk).update(state=State.ACTIVE)
    for tenant in Tenant.objects.filter(deleted_at=None):
        with tenant_transaction(tenant.pk):
            audit.record(administrator(tenant, actor), "model.switch", lasting=True, model=model.pk)
    time.sleep(GRACE_SECONDS)
    return True


def drop_retired() -> None:
    retired = list(EmbeddingModel.objects.filter(state=State.RETIRED).values_list("pk", flat=True))
    if not retired:
        return
    _outwait_commits()  # which may have queued for them
    for tenant_id, shelf_id in _shelves():
        with tenant_transaction(tenant_id):
            # The backlog first: deleting its rows waits for a worker that is storing their vectors.
            for derived in (PendingEmbedding, Chunk):
                derived.objects.filter(tenant=tenant_id, shelf_id=shelf_id, model__in=retired).delete()
    EmbeddingModel.objects.filter(pk__in=retired).delete()


def _shelves() -> Iterator[tuple[int, int]]:
    for tenant_id in Tenant.objects.values_list("pk", flat=True):
        with tenant_transaction(tenant_id):
            shelf_ids = list(Shelf.objects.filter(tenant=tenant_id).values_list("pk", flat=True))
        yield from ((tenant_id, shelf_id) for shelf_id in shelf_ids)
