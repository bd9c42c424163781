"""The queue of memories that wait for their vectors, and storing the vectors."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import Count, Min, Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone
from pgvector import HalfVector

from memories.embedding.encoders import Chunk
from memories.models import PendingEmbedding
from orgtree.storage.planning import IN_TENANT, PER_ROW, unindexed
from orgtree.storage.shards import tenants_in_queue, within_reach
from orgtree.storage.sql import execute, fetch, number_array

# A claim is a lease, not a lock: a killed worker's batch comes round again, and an erase never waits for the model.
# It doubles with each attempt, up to about two hours, so a text that keeps failing stays out of the way.
LEASE_SECONDS = 15
BACKLOG_COUNTED = 100_000


class Summary(NamedTuple):
    waiting: int
    failing: int
    age_seconds: float


class Backlog(NamedTuple):
    waiting: int
    oldest: datetime | None
    failures: dict[str, int]  # by the exception's class

    @property
    def has_more(self) -> bool:
        return self.waiting == BACKLOG_COUNTED


class Due(NamedTuple):
    id: int
    characters: int
    attempts: int


def backlog_summary() -> Summary:
    """Of all tenants together, for the operator."""
    found = within_reach(PendingEmbedding.objects.all()).aggregate(
        waiting=Count("memory"), failing=Count("memory", filter=~Q(failure="")), oldest=Min("queued_at")
    )
    now = timezone.now()
    return Summary(found["waiting"], found["failing"], max((now - (found["oldest"] or now)).total_seconds(), 0))


def of_tenant(tenant_id: int) -> Backlog:
    rows = fetch(
        """SELECT failure, count(*), min(queued_at)
           FROM (SELECT * FROM memories_pendingembedding WHERE tenant_id = %(tenant)s LIMIT %(limit)s) p
           GROUP BY failure""",
        tenant=tenant_id,
        limit=BACKLOG_COUNTED,
    )
    return Backlog(
        sum(count for _, count, _ in rows),
        min((oldest for *_, oldest in rows), default=None),
        {failure: count for failure, count, _ in rows if failure},
    )


def tenants_waiting(model_id: int) -> list[int]:
    due = "model_id = %(model)s AND due_at <= now() ORDER BY due_at"
    return tenants_in_queue("memories_pendingembedding", due, model=model_id)


def lock_due(tenant_id: int, model_id: int, limit: int) -> list[Due]:
    due = PendingEmbedding.objects.filter(tenant=tenant_id, model=model_id, due_at__lte=Now()).order_by("due_at")
    rows = due.select_for_update(skip_locked=True).values_list("memory", "characters", "attempts")
    return [Due(*row) for row in rows[:limit]]


_THESE = f"memory_id = ANY(%(ids)s::bigint[]) AND {unindexed('model_id')} = %(model)s AND {IN_TENANT}"


def lease(tenant_id: int, model_id: int, ids: Sequence[int]) -> None:
    # In UTC the sum is immutable, as Citus requires of what an UPDATE works out from a column.
    due = "timezone('UTC', timezone('UTC', now()) + make_interval(secs => %(seconds)s * 2 ^ least(attempts, 9)))"
    execute(
        f"""UPDATE memories_pendingembedding SET attempts = attempts + 1, due_at = {due}
            WHERE {_THESE}""",
        tenant=tenant_id,
        model=model_id,
        ids=number_array(ids),
        seconds=LEASE_SECONDS,
    )


def note_failure(tenant_id: int, model_id: int, memory_id: int, failure: str) -> None:
    PendingEmbedding.objects.filter(tenant=tenant_id, model=model_id, memory=memory_id).update(failure=failure)


def store_vectors(tenant_id: int, model_id: int, embedded: dict[int, list[Chunk]]) -> int:
    """Takes the memories off the backlog, and says how many. One that is no longer on it is left alone."""
    # Skips a memory that is being erased or replaced; its backlog row goes, or comes round again.
    held = {row[0]: row for row in fetch(_HOLD, tenant=tenant_id, ids=number_array(embedded))}
    finish = f"DELETE FROM memories_pendingembedding WHERE {_THESE} RETURNING memory_id"
    finished = [held[key] for (key,) in fetch(finish, tenant=tenant_id, model=model_id, ids=number_array(held))]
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


def lock_model_switch() -> None:
    """One change of the models' states at a time. Commits and recalls only read them, and do not wait."""
    execute("LOCK TABLE memories_embeddingmodel IN SHARE ROW EXCLUSIVE MODE")


def writers() -> set[str]:
    """The open transactions that have locked a shelf, in any tenant."""
    return {transaction for (transaction,) in fetch(_WRITERS)}


_WRITERS = """
    SELECT virtualtransaction FROM pg_locks
    WHERE relation = 'memory_plugin.shelf'::regclass AND mode = 'RowShareLock'
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


def retry_failed(model_id: int) -> None:
    """Row by row, so that it cannot deadlock with an erasure of several."""
    for tenant_id, memory_id in list(failed(model_id).values_list("tenant", "memory")):
        PendingEmbedding.objects.filter(tenant=tenant_id, model=model_id, memory=memory_id).update(
            failure="", due_at=Now()
        )


def failed(model_id: int) -> QuerySet[PendingEmbedding]:
    """Of all tenants together, for the operator."""
    return PendingEmbedding.objects.filter(model=model_id).exclude(failure="")


def without_vectors(tenant_id: int, shelf_id: int, model_id: int) -> list[int]:
    """The shelf's current memories that the model has not embedded."""
    sql = f"""SELECT array_agg(id) FROM memory_plugin.memory m
              WHERE tenant_id = %(tenant)s AND shelf_id = %(shelf)s AND {_UNEMBEDDED}"""
    return fetch(sql, tenant=tenant_id, shelf=shelf_id, model=model_id)[0][0] or []


def queue(tenant_id: int, ids: Sequence[int], model_id: int) -> None:
    """The caller holds their shelf's lock."""
    execute(_QUEUE, tenant=tenant_id, ids=number_array(ids), model=model_id)


_UNEMBEDDED = """current AND NOT EXISTS (
    SELECT FROM memory_plugin.chunk WHERE tenant_id = %(tenant)s AND memory_id = m.id AND model_id = %(model)s::int
)"""
_QUEUE = f"""
    INSERT INTO memories_pendingembedding (tenant_id, shelf_id, memory_id, model_id, characters)
    SELECT tenant_id, shelf_id, id, %(model)s::int, length(content) FROM unnest(%(ids)s::bigint[]) key,
        LATERAL (SELECT * FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND id = key {PER_ROW}) m
    WHERE {_UNEMBEDDED} ON CONFLICT DO NOTHING
"""
