"""What there is, without showing a memory: how many, and their users, projects, keys and values of a field."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import Literal

from django.db.models import Count, Sum

from memories import policy
from memories.actions.recalling.deciding import Wanted, decide
from memories.actions.steps import acting_afresh, record_at
from memories.models import Proposal
from memories.places import NamedPlace, Place, Region
from memories.storage import backlog, keys, proposals, shelves, tallies
from memories.storage.selection import Filters, select
from memories.storage.tallies import Tally
from memories.storage.where import FieldPath
from orgtree.acting import audit
from orgtree.acting.guards import PAGE_SIZE, inspecting
from orgtree.callers import Caller
from orgtree.tree.lookup import Tree

VALUES_PAGE = 500
CANDIDATES = 2000  # for a name that may be mistyped


def count_memories(caller: Caller, namespace: str = "") -> dict[str, int]:
    """Current versions by namespace, including any that have expired since the last sweep."""
    with inspecting(caller, "census", leads=True):
        counted = shelves.of_region(caller.tenant_id, Region(caller.subtree if caller.is_lead else None, None))
        named = counted.filter(namespace__address=namespace) if namespace else counted
        return dict(named.values_list("namespace__address").annotate(Sum("memory_count")))


def count_versions(caller: Caller, namespace: str) -> int:
    """All that would go with the namespace. Unlike `count_memories`, it reads the memories' rows."""
    with inspecting(caller, "census", leads=True):
        if not caller.oversees(namespace):
            return 0
        return tallies.versions_in(caller.tenant_id, Region(frozenset({namespace}), None))


def count_under(caller: Caller, user: str) -> int:
    """Versions and proposals."""
    with inspecting(caller, "census"):
        region = Region(None, frozenset({user}))
        return tallies.versions_in(caller.tenant_id, region) + len(proposals.ids_in(caller.tenant_id, region))


def count_with_nodes(caller: Caller, addresses: Collection[str]) -> dict[str, dict[str, int]]:
    """The `memories` and `proposals` that would go with each node that has any. It takes no lock."""
    with inspecting(caller, "census"):
        counts: dict[str, dict[str, int]] = defaultdict(dict)
        for address in count_memories(caller).keys() & addresses:
            if versions := count_versions(caller, address):
                counts[address]["memories"] = versions
        rows = Proposal.objects.filter(tenant=caller.tenant_id, namespace__tenant=caller.tenant_id)
        for address, waiting in rows.values_list("namespace__address").annotate(Count("id")):
            if address in addresses:
                counts[address]["proposals"] = waiting
        return dict(counts)


def count_beyond_erasure(caller: Caller, naming: NamedPlace, cross_scope: bool) -> int:
    """The versions that erasing a user at this place leaves them, on the same path, in the other namespaces that the
    caller manages. An agent is told of none."""
    if not (caller.manages and naming and naming.levels.get("user", caller.user)):
        return 0
    with inspecting(caller, "erase", leads=True):
        tree = Tree(caller)
        [erased] = policy.reach_to_erase(caller, tree, naming, cross_scope=cross_scope, confirmed=True).regions
        if erased.namespaces is None:
            return 0
        [managed] = policy.reach_to_survey(caller, tree, NamedPlace()).regions
        return tallies.versions_in(caller.tenant_id, replace(erased, namespaces=managed.namespaces), erased.namespaces)


def read_backlog(caller: Caller) -> backlog.Backlog:
    with inspecting(caller, "census"):
        return backlog.of_tenant(caller.tenant_id)


def list_names(
    caller: Caller, level: Literal["user", "project"], namespace: str = "", cursor: str = ""
) -> tuple[list[Tally], bool]:
    """Those with stored memories in the tenant, or at and below one namespace; and whether more follow."""
    with inspecting(caller, f"{level}.list", leads=True):
        reach = policy.reach_to_survey(caller, Tree(caller), NamedPlace(namespace))
        found = tallies.of_level(caller.tenant_id, reach.regions[0], level, cursor, PAGE_SIZE + 1)
        audit.record(caller, f"{level}.list", namespaces=[reach.place.namespace], listed=len(found[:PAGE_SIZE]))
        return found[:PAGE_SIZE], len(found) > PAGE_SIZE


def users_like(caller: Caller, name: str) -> list[str]:
    """The name alone, if the caller could export anything under it. Otherwise some that it might stand for."""
    with audit.acting(caller, "user.list"):
        tree = Tree(caller)
        [own] = policy.reach_to_survey(caller, tree, NamedPlace(levels={"user": name})).regions
        if tallies.users_like(caller.tenant_id, own, name, 1) or proposals.ids_in(caller.tenant_id, own):
            return [name]
        reach = policy.reach_to_survey(caller, tree, NamedPlace())
        found = tallies.users_like(caller.tenant_id, reach.regions[0], name, CANDIDATES)
        audit.record(caller, "user.list", namespaces=[reach.place.namespace], users=[name], listed=len(found))
        return found


def list_values(caller: Caller, wanted: Wanted, field: FieldPath, cursor: str = "") -> tuple[list[Tally], bool]:
    """Of the memories that a query would search; and whether more follow."""
    with audit.acting(caller, "values"):
        reach, selection = decide(caller, Tree(caller), wanted, listing=False)
        places = [Place(*key) for key in selection.names.values()]
        policy.require_read(caller, places)
        found = tallies.of_field(selection, field, cursor, VALUES_PAGE + 1)
        audit.record(
            caller,
            "values",
            namespaces=(place.namespace for place in [reach.place, *places]),
            users=[reach.place.user],
            listed=len(found[:VALUES_PAGE]),
            cross_scope=wanted.cross_scope,
        )
        return found[:VALUES_PAGE], len(found) > VALUES_PAGE


def list_keys(caller: Caller, place: Place, prefix: str) -> dict[str, keys.Keyed]:
    """The keys of exactly this place that begin with the prefix, held now or once."""
    with acting_afresh(caller, "key.list"):
        policy.require_read(caller, [place])
        region = replace(place.region, with_narrower_paths=False)
        found = keys.with_prefix(caller.tenant_id, select(caller.tenant_id, [region], Filters()).extent, prefix)
        record_at(caller, "key.list", [place], listed=len(found))
        return found
