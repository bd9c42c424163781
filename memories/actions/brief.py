"""A new agent's bearings: where it is, and what it can recall from each place."""

from collections import Counter
from typing import NamedTuple

from memories import policy
from memories.actions.expire import settle_replacements
from memories.actions.namespaces import list_namespaces
from memories.places import Naming, Place
from memories.storage.listing import count_by_shelf
from memories.storage.selection import Filters, select
from orgtree.acting import audit
from orgtree.callers import Caller
from orgtree.tree.lookup import Tree


class Holding(NamedTuple):
    namespace: str
    access: str  # write, read or inherit
    memories: int


class Briefing(NamedTuple):
    workspace: str | None
    team: str | None
    namespaces: list[Holding]  # from the caller's home up to the organization, and then its grants


def brief(caller: Caller) -> Briefing:
    """It counts what a query that names no place would search."""
    settle_replacements(caller.tenant_id)
    with audit.acting(caller, "briefing"):
        reach = policy.reach_to_recall(caller, Tree(caller), Naming(), inherit=None, cross_scope=False, listing=False)
        selection = select(caller.tenant_id, reach.regions, Filters())
        counts: Counter[str] = Counter()
        for shelf_id, count in count_by_shelf(selection).items():
            if policy.may_read(caller, place := Place(*selection.keys[shelf_id])):
                counts[place.namespace] += count
        access = {listed.address: listed.access for listed in list_namespaces(caller)}
        usual = dict.fromkeys([*reversed(caller.lineage), *sorted(caller.grants)])
        holdings = [Holding(address, access[address], counts[address]) for address in usual if address in access]
        audit.record(
            caller, "briefing", namespaces=(holding.namespace for holding in holdings), users=[reach.place.user]
        )
        if not caller.is_agent:
            return Briefing(None, None, holdings)
        return Briefing(caller.home, policy.parent_team(caller) or None, holdings)
