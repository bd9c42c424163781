"""Changes the embedding model in place. Recall keeps to the old vectors until every memory has a new one.

Each step can be run again, so an interrupted change resumes where it stopped.
"""

import time
from collections.abc import Iterator

from django.db import transaction
from django.db.models import Max

from memories import nudge
from memories.actions import embed
from memories.models import Chunk, EmbeddingModel, PendingEmbedding, Shelf
from memories.storage import backlog
from orgtree.core import audit
from orgtree.core.callers import Actor, administrator
from orgtree.core.tenancy import tenant_transaction
from orgtree.models import Tenant

State = EmbeddingModel.State

# For recalls that chose the old model just before it was retired.
GRACE_SECONDS = 2


def begin(name: str) -> EmbeddingModel | None:
    """The model to fill, with every memory queued for it; None if it is in use already."""
    with transaction.atomic():
        # Waits for commits that queued for the old model alone. Later ones queue for both.
        backlog.wait_for_commits()
        EmbeddingModel.objects.filter(state=State.NEXT).exclude(name=name).update(state=State.RETIRED)
        if EmbeddingModel.objects.filter(state=State.ACTIVE, name=name).exists():
            return None
        model, _ = EmbeddingModel.objects.get_or_create(state=State.NEXT, name=name)
    for tenant_id, shelf_id in _shelves():
        with tenant_transaction(tenant_id):
            backlog.queue_shelf(tenant_id, shelf_id, model.pk)
    nudge.nudge()
    return model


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


def activate(model: EmbeddingModel, actor: Actor) -> bool:
    """False if another change has overtaken this one."""
    with transaction.atomic():
        if not EmbeddingModel.objects.select_for_update().filter(pk=model.pk, state=State.NEXT):
            return False
        EmbeddingModel.objects.filter(state=State.ACTIVE).update(state=State.RETIRED)
        EmbeddingModel.objects.filter(pk=model.pk).update(state=State.ACTIVE)
    for tenant in Tenant.objects.filter(deleted_at=None):
        with tenant_transaction(tenant.pk):
            audit.record(administrator(tenant, actor), "model.switch", lasting=True, model=model.pk)
    time.sleep(GRACE_SECONDS)
    return True


def drop_retired() -> None:
    retired = list(EmbeddingModel.objects.filter(state=State.RETIRED).values_list("pk", flat=True))
    for tenant_id, shelf_id in _shelves() if retired else ():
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
