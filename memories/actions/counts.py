"""How many memories there are, and how many wait for vectors. Shelves keep the counts, so no memory is read."""

from django.db.models import Sum

from memories.models import Shelf
from memories.storage import backlog
from orgtree.core.callers import Caller
from orgtree.core.guards import inspecting


def count_memories(caller: Caller, namespace: str = "") -> dict[str, int]:
    """Current versions by namespace, including any that have expired since the last sweep."""
    with inspecting(caller, "census"):
        shelves = Shelf.objects.filter(tenant=caller.tenant_id, namespace__tenant=caller.tenant_id)
        named = shelves.filter(namespace__address=namespace) if namespace else shelves
        return dict(named.values_list("namespace__address").annotate(Sum("memory_count")))


def read_backlog(caller: Caller) -> backlog.Backlog:
    with inspecting(caller, "census"):
        return backlog.of_tenant(caller.tenant_id)
