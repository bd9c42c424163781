"""The text of queries that found nothing."""

from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from django.db.models import QuerySet

from memories.models import Miss
from memories.places import Place, Region
from memories.storage.shelves import near
from orgtree.acting import endings
from orgtree.callers import Caller
from orgtree.ids import new_id
from orgtree.storage.acting import hold_version
from orgtree.storage.sql import execute


def add(caller: Caller, place: Place, inherits: bool, query: str, at: datetime) -> None:
    """Only the recall's event may follow. Nothing is kept for a node that is being deleted, or if rights have changed
    during the recall: the token may have been revoked, and its misses erased."""
    tenant_id = caller.tenant_id
    if not execute(_HOLD_NODE, tenant=tenant_id, node=caller.home_id):
        return
    if hold_version(tenant_id, caller.actor.id, changed=False) == caller.rights_version:
        levels = place._asdict() | {"namespace": caller.home, "asked_in": place.namespace}
        asked = {"token_id": caller.actor.id, "query": query, "at": at, "inherits": inherits}
        Miss.objects.create(tenant_id=tenant_id, id=new_id(at), node_id=caller.home_id, **levels, **asked)


_HOLD_NODE = "SELECT FROM orgtree_node WHERE tenant_id = %(tenant)s AND id = %(node)s FOR KEY SHARE SKIP LOCKED"


def erase(tenant_id: int, ids: Collection[UUID]) -> int:
    endings.note_ids(tenant_id, endings.Kind.ERASED, ids)
    return of_tenant(tenant_id).filter(id__in=ids).delete()[0]


def ids_in(tenant_id: int, region: Region, node_id: int | None = None, token_id: UUID | None = None) -> list[UUID]:
    wanted = {"node": node_id, "token_id": token_id and str(token_id)}
    rows = of_tenant(tenant_id).filter(**{test: value for test, value in wanted.items() if value})
    rows = rows.filter(near(region, "namespace") | near(region, "asked_in"))
    return [
        miss_id
        for miss_id, asked_in, home, *levels in rows.values_list("id", "asked_in", *Place._fields)
        if region.holds(Place(home, *levels)) or region.holds(Place(asked_in, *levels))
    ]


def of_tenant(tenant_id: int) -> QuerySet[Miss]:
    return Miss.objects.filter(tenant=tenant_id)
