"""What there is, without reading the memories: users, projects, and the values of a metadata field."""

from typing import Literal

from memories import policy
from memories.actions.recalling.deciding import Wanted, decide
from memories.places import Naming, Place
from memories.storage import tallies
from memories.storage.tallies import Tally
from memories.storage.where import FieldPath
from orgtree.core import audit
from orgtree.core.callers import Caller
from orgtree.core.guards import PAGE_SIZE, inspecting
from orgtree.tree.lookup import Tree

VALUES_PAGE = 500


def list_names(
    caller: Caller, level: Literal["user", "project"], namespace: str = "", cursor: str = ""
) -> tuple[list[Tally], bool]:
    """Those with stored memories in the tenant, or at and below one namespace; and whether more follow."""
    with inspecting(caller, f"{level}.list"):
        reach = policy.reach_to_recall(
            caller, Tree(caller), Naming(namespace), inherit=False, cross_scope=True, listing=False
        )
        found = tallies.of_level(caller.tenant_id, reach.regions, level, cursor, PAGE_SIZE + 1)
        audit.record(caller, f"{level}.list", namespaces=[reach.place.namespace], listed=len(found[:PAGE_SIZE]))
        return found[:PAGE_SIZE], len(found) > PAGE_SIZE


def list_values(caller: Caller, wanted: Wanted, field: FieldPath, cursor: str = "") -> tuple[list[Tally], bool]:
    """Of the memories that a query would search; and whether more follow."""
    with audit.acting(caller, "values"):
        reach, selection = decide(caller, Tree(caller), wanted, listing=False)
        places = [Place(*key) for key in selection.keys.values()]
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
