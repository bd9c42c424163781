"""Works through the memories that wait for their vectors, a batch from each tenant in turn."""

import logging
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from django.db import connection, transaction
from pgvector import HalfVector

from memories.embedding import serving
from memories.embedding.encoders import Chunk, Encoder
from memories.models import EmbeddingModel
from orgtree.core.tenancy import tenant_transaction
from orgtree.storage.sql import execute, fetch, number_array

logger = logging.getLogger(__name__)

BATCH_MEMORIES = 32
BATCH_CHARACTERS = 16_000
# A claim is a lease, not a lock: a killed worker's batch comes round again, and an erase never waits for the model.
# It doubles with each attempt, up to about two hours, so a text that keeps failing stays out of the way.
LEASE_SECONDS = 15

_last_tenant = 0


class Summary(NamedTuple):
    waiting: int
    failing: int
    age_seconds: float


def backlog_summary() -> Summary:
    """Of all tenants together, for the operator."""
    [row] = fetch("""
        SELECT count(*), count(*) FILTER (WHERE failure <> ''),
            coalesce(extract(epoch FROM now() - min(queued_at)), 0)::float8
        FROM memories_pendingembedding
    """)
    return Summary(*row)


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
        rows = fetch(_NEXT_TENANT, model=model.pk, after=_last_tenant) or fetch(_NEXT_TENANT, model=model.pk, after=0)
        if rows and (encoder := serving.encoder(model.name)):
            [(_last_tenant,)] = rows
            return rows[0][0], model.pk, encoder
    return None


# It names no tenant because it finds the next one.
_NEXT_TENANT = """
    SELECT tenant_id FROM memories_pendingembedding
    WHERE model_id = %(model)s AND tenant_id > %(after)s AND due_at <= now() ORDER BY tenant_id LIMIT 1
"""


def _claim(tenant_id: int, model_id: int) -> list[int]:
    with transaction.atomic():
        due = fetch(_DUE, tenant=tenant_id, model=model_id, limit=BATCH_MEMORIES)
        # A text that has brought a worker down before goes alone, so that it takes no others with it again.
        sizes = accumulate(characters if attempts < 2 else BATCH_CHARACTERS + 1 for _, characters, attempts in due)
        ids = [row[0] for row, size in zip(due, sizes, strict=True) if size <= BATCH_CHARACTERS or row is due[0]]
        execute(_LEASE, tenant=tenant_id, model=model_id, ids=number_array(ids), seconds=LEASE_SECONDS)
    return ids


_DUE = """
    SELECT memory_id, characters, attempts FROM memories_pendingembedding
    WHERE tenant_id = %(tenant)s AND model_id = %(model)s AND due_at <= now()
    ORDER BY due_at LIMIT %(limit)s FOR UPDATE SKIP LOCKED
"""
# "+ 0" keeps the planner off the index by tenant, which a new tenant's missing statistics make look cheap.
_THESE = "memory_id = ANY(%(ids)s::bigint[]) AND model_id + 0 = %(model)s AND tenant_id + 0 = %(tenant)s"
_LEASE = f"""
    UPDATE memories_pendingembedding
    SET attempts = attempts + 1, due_at = now() + make_interval(secs => %(seconds)s * 2 ^ least(attempts, 9))
    WHERE {_THESE}
"""


def _embed(tenant_id: int, model_id: int, encoder: Encoder, ids: list[int]) -> int:
    with tenant_transaction(tenant_id):
        texts = fetch(_TEXTS, tenant=tenant_id, ids=number_array(ids))
    embedded: dict[int, list[Chunk]] = {}
    for memory_id, content in texts:
        try:
            [embedded[memory_id]] = encoder.encode_memories([content])
        except Exception as error:
            logger.exception("A memory could not be embedded; it will be tried again")
            note = f"UPDATE memories_pendingembedding SET failure = %(failure)s WHERE {_THESE}"
            execute(note, tenant=tenant_id, model=model_id, ids=number_array([memory_id]), failure=type(error).__name__)
    return store_vectors(tenant_id, model_id, embedded)


_TEXTS = """
    SELECT m.* FROM unnest(%(ids)s::bigint[]) key,
        LATERAL (SELECT id, content FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND id = key LIMIT 1) m
"""


def store_vectors(tenant_id: int, model_id: int, embedded: dict[int, list[Chunk]]) -> int:
    """Takes the memories off the backlog. One that is no longer on it is left alone."""
    with tenant_transaction(tenant_id):
        # Skips a memory that is being erased or replaced; its backlog row goes, or comes round again.
        held = {row[0]: row for row in fetch(_HOLD, tenant=tenant_id, ids=number_array(embedded))}
        finish = f"DELETE FROM memories_pendingembedding WHERE {_THESE} RETURNING memory_id"
        finished = [held[row[0]] for row in fetch(finish, tenant=tenant_id, model=model_id, ids=number_array(held))]
        rows: list[dict[str, Any]] = [
            {"tenant": tenant_id, "model": model_id, "memory": memory_id, "shelf": shelf_id, "length": length}
            | {"start": chunk.start, "stop": chunk.end, "vector": HalfVector(chunk.vector)}
            for memory_id, shelf_id, length in finished
            for chunk in embedded[memory_id]
        ]
        with connection.cursor() as cursor:
            cursor.executemany(_INSERT_CHUNK, rows)
    return len(finished)


_HOLD = """
    SELECT m.* FROM unnest(%(ids)s::bigint[]) key, LATERAL (
        SELECT id, shelf_id, length FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND id = key
        FOR KEY SHARE SKIP LOCKED
    ) m
"""
_INSERT_CHUNK = """
    INSERT INTO memory_plugin.chunk
        (tenant_id, model_id, memory_id, shelf_id, length, start, stop, embedding, signature)
    VALUES (%(tenant)s, %(model)s, %(memory)s, %(shelf)s::bigint, %(length)s::int, %(start)s::int, %(stop)s::int,
            %(vector)s::halfvec, binary_quantize(%(vector)s::halfvec))
    ON CONFLICT DO NOTHING
"""
