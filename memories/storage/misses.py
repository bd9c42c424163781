"""The text of queries that found nothing."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import numpy as np
from django.db.models import QuerySet

from memories.models import Miss
from memories.places import Place, Region
from orgtree.acting import endings
from orgtree.callers import Caller
from orgtree.ids import id_before, new_id
from orgtree.storage.sql import execute

MOST_KEPT = 10_000  # in a tenant


class Missed(NamedTuple):
    id: UUID
    home: str
    place: Place  # that the recall was at
    inherits: bool
    query: str
    at: datetime
    vector: np.ndarray | None
    alike: float | None


def add(caller: Caller, place: Place, inherits: bool, query: str, at: datetime) -> None:
    """Only the recall's event may follow. Nothing is kept for a node that is being deleted, or if rights have changed
    during the recall: the token may have been revoked, and its misses erased."""
    execute(
        """INSERT INTO memory_plugin.miss
               (tenant_id, id, node_id, namespace, asked_in, "user", project, session, task, token_id, query, at,
                inherits)
           SELECT tenant_id, %(id)s, id, %(home)s, %(namespace)s, %(user)s, %(project)s, %(session)s, %(task)s,
               %(token)s, %(query)s, %(at)s, %(inherits)s
           FROM orgtree_node WHERE tenant_id = %(tenant)s AND id = %(node)s
               AND (SELECT hold_rights(%(tenant)s::bigint, false, %(token)s::varchar::uuid)) = %(version)s
           FOR KEY SHARE SKIP LOCKED""",
        tenant=caller.tenant_id,
        id=new_id(at),
        node=caller.home_id,
        home=caller.home,
        token=caller.actor.id,
        version=caller.rights_version,
        inherits=inherits,
        query=query,
        at=at,
        **place._asdict(),
    )


def unanswered(tenant_id: int, region: Region, since: datetime, limit: int) -> list[Missed]:
    """Newest first."""
    rows = _near(tenant_id, region).filter(id__gt=id_before(since), answered_by=None).order_by("-id")[:limit]
    return [
        Missed(
            row.id,
            row.namespace,
            Place(row.asked_in, row.user, row.project, row.session, row.task),
            row.inherits,
            row.query,
            row.at,
            None if row.vector is None else np.frombuffer(row.vector, np.float16).astype(np.float32),
            row.alike,
        )
        for row in rows
    ]


def without_vectors(tenant_id: int, limit: int) -> dict[UUID, str]:
    return dict(_of(tenant_id).filter(vector=None).order_by("-id").values_list("id", "query")[:limit])


def set_vector(tenant_id: int, miss_id: UUID, vector: np.ndarray, alike: float) -> None:
    _of(tenant_id).filter(id=miss_id).update(vector=vector.astype(np.float16).tobytes(), alike=alike)


def mark_answered(tenant_id: int, ids: Collection[UUID], memory: UUID) -> int:
    """Says how many of them still waited."""
    return _of(tenant_id).filter(id__in=ids, answered_by=None).update(answered_by=memory)


def reopen(tenant_id: int, memories: Collection[UUID]) -> int:
    return _of(tenant_id).filter(answered_by__in=memories).update(answered_by=None)


def erase_in(tenant_id: int, region: Region) -> None:
    erase(tenant_id, ids_in(tenant_id, region))


def erase(tenant_id: int, ids: Collection[UUID]) -> int:
    endings.note_ids(tenant_id, endings.Kind.ERASED, ids)
    return _of(tenant_id).filter(id__in=ids).delete()[0]


def ids_in(tenant_id: int, region: Region, node_id: int | None = None, token_id: UUID | None = None) -> list[UUID]:
    wanted = {"node": node_id, "token_id": token_id and str(token_id)}
    near = _near(tenant_id, region) | _near(tenant_id, region, "asked_in")
    rows = near.filter(**{test: value for test, value in wanted.items() if value})
    return [
        miss_id
        for miss_id, asked_in, home, *levels in rows.values_list("id", "asked_in", *Place._fields)
        if region.holds(Place(home, *levels)) or region.holds(Place(asked_in, *levels))
    ]


def erase_old(tenant_id: int, before: datetime) -> None:
    """And the oldest of too many."""
    surplus = _of(tenant_id).order_by("-id").values_list("id", flat=True)[MOST_KEPT:].first()
    old = _of(tenant_id).filter(id__lte=max(filter(None, [id_before(before), surplus])))
    erase(tenant_id, list(old.select_for_update(skip_locked=True).values_list("id", flat=True)))


def _of(tenant_id: int) -> QuerySet[Miss]:
    return Miss.objects.filter(tenant=tenant_id)


def _near(tenant_id: int, region: Region, namespace: str = "namespace") -> QuerySet[Miss]:
    wanted = {f"{namespace}__in": region.namespaces, "user__in": region.users}
    return _of(tenant_id).filter(**{test: value for test, value in wanted.items() if value is not None})
