"""How many memories there are, and how many wait for vectors."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from django.db.models import Count, Sum

from memories import policy
from memories.models import Proposal, Shelf
from memories.places import Naming, Region
from memories.storage import backlog, tallies
from orgtree.acting.guards import inspecting
from orgtree.callers import Caller
from orgtree.tree.lookup import Tree


def count_memories(caller: Caller, namespace: str = "") -> dict[str, int]:
    """Current versions by namespace, including any that have expired since the last sweep."""
    with inspecting(caller, "census", leads=True):
        shelves = Shelf.objects.filter(tenant=caller.tenant_id, namespace__tenant=caller.tenant_id)
        if caller.is_lead:
            shelves = shelves.filter(namespace__address__in=caller.subtree)
        named = shelves.filter(namespace__address=namespace) if namespace else shelves
        return dict(named.values_list("namespace__address").annotate(Sum("memory_count")))


def count_versions(caller: Caller, namespace: str) -> int:
    """All that would go with the namespace. Unlike `count_memories`, it reads the memories' rows."""
    with inspecting(caller, "census", leads=True):
        if not caller.oversees(namespace):
            return 0
        return tallies.versions_in(caller.tenant_id, Region(frozenset({namespace}), None))


def count_with_nodes(caller: Caller, addresses: Collection[str]) -> dict[str, dict[str, int]]:
    """The `memories` and `proposals` that would go with each node that has any. It takes no lock."""
    with inspecting(caller, "census"):
        counts: dict[str, dict[str, int]] = defaultdict(dict)
        for address in count_memories(caller).keys() & addresses:
            if versions := count_versions(caller, address):
                counts[address]["memories"] = versions
        proposals = Proposal.objects.filter(tenant=caller.tenant_id, namespace__tenant=caller.tenant_id)
        for address, waiting in proposals.values_list("namespace__address").annotate(Count("id")):
            if address in addresses:
                counts[address]["proposals"] = waiting
        return dict(counts)


def count_beyond_erasure(caller: Caller, naming: Naming, cross_scope: bool) -> int:
    """The versions that erasing a user at this place leaves them, on the same path, in the other namespaces that the
    caller manages. An agent is told of none."""
    if not (caller.manages and naming and naming.levels.get("user", caller.user)):
        return 0
    with inspecting(caller, "erase", leads=True):
        tree = Tree(caller)
        [erased] = policy.reach_to_erase(caller, tree, naming, cross_scope=cross_scope, confirmed=True).regions
        if erased.namespaces is None:
            return 0
        [managed] = policy.reach_to_survey(caller, tree, Naming()).regions
        return tallies.versions_in(caller.tenant_id, replace(erased, namespaces=managed.namespaces), erased.namespaces)


def read_backlog(caller: Caller) -> backlog.Backlog:
    with inspecting(caller, "census"):
        return backlog.of_tenant(caller.tenant_id)
