"""Works through the memories that wait for their vectors, a batch from each tenant in turn."""

import logging
from collections.abc import Iterator
from itertools import accumulate

from django.db import transaction

from memories.embedding import serving
from memories.embedding.encoders import Chunk, Encoder
from memories.models import EmbeddingModel
from memories.storage import backlog, records
from orgtree.acting.tenancy import tenant_transaction

logger = logging.getLogger(__name__)

BATCH_MEMORIES = 32
BATCH_CHARACTERS = 16_000

_last_tenant = 0


def embed_batches() -> Iterator[int]:
    """Embeds a batch at each step and yields its size, until nothing is due."""
    while claim := _next_turn():
        tenant_id, model_id, encoder = claim
        ids = _claim(tenant_id, model_id)
        if not ids:  # another worker was quicker
            return
        yield _embed(tenant_id, model_id, encoder, ids)


def _next_turn() -> tuple[int, int, Encoder] | None:
    """What recall is waiting for comes before a model that is not in use yet."""
    global _last_tenant
    for model in EmbeddingModel.objects.exclude(state=EmbeddingModel.State.RETIRED).order_by("id"):
        tenant_id = backlog.next_tenant(model.pk, after=_last_tenant) or backlog.next_tenant(model.pk, after=0)
        if tenant_id and (encoder := serving.encoder(model.name)):
            _last_tenant = tenant_id
            return tenant_id, model.pk, encoder
    return None


def _claim(tenant_id: int, model_id: int) -> list[int]:
    with transaction.atomic():
        due = backlog.lock_due(tenant_id, model_id, BATCH_MEMORIES)
        # A text that has brought a worker down before goes alone, so that it takes no others with it again.
        sizes = accumulate(row.characters if row.attempts < 2 else BATCH_CHARACTERS + 1 for row in due)
        ids = [row.id for row, size in zip(due, sizes, strict=True) if size <= BATCH_CHARACTERS or row is due[0]]
        backlog.lease(tenant_id, model_id, ids)
    return ids


def _embed(tenant_id: int, model_id: int, encoder: Encoder, ids: list[int]) -> int:
    with tenant_transaction(tenant_id):
        texts = records.contents(tenant_id, ids)
    embedded: dict[int, list[Chunk]] = {}
    for memory_id, content in texts.items():
        try:
            [embedded[memory_id]] = encoder.encode_memories([content])
        except Exception as error:
            logger.exception("A memory could not be embedded; it will be tried again")
            backlog.note_failure(tenant_id, model_id, memory_id, type(error).__name__)
    with tenant_transaction(tenant_id):
        return backlog.store_vectors(tenant_id, model_id, embedded)
