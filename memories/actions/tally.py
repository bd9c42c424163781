"""What there is, without reading the memories: users, projects, and the values of a metadata field."""

from typing import Literal

from memories import policy
from memories.actions.recalling.deciding import Wanted, decide
from memories.places import Naming, Place
from memories.storage import proposals, tallies
from memories.storage.tallies import Tally
from memories.storage.where import FieldPath
from orgtree.acting import audit
from orgtree.acting.guards import PAGE_SIZE, inspecting
from orgtree.callers import Caller
from orgtree.tree.lookup import Tree

VALUES_PAGE = 500
CANDIDATES = 2000  # for a name that may be mistyped


def list_names(
    caller: Caller, level: Literal["user", "project"], namespace: str = "", cursor: str = ""
) -> tuple[list[Tally], bool]:
    """Those with stored memories in the tenant, or at and below one namespace; and whether more follow."""
    with inspecting(caller, f"{level}.list", leads=True):
        reach = policy.reach_to_recall(
            caller, Tree(caller), Naming(namespace), inherit=False, cross_scope=True, listing=False
        )
        found = tallies.of_level(caller.tenant_id, reach.regions, level, cursor, PAGE_SIZE + 1)
        audit.record(caller, f"{level}.list", namespaces=[reach.place.namespace], listed=len(found[:PAGE_SIZE]))
        return found[:PAGE_SIZE], len(found) > PAGE_SIZE


def users_like(caller: Caller, name: str) -> list[str]:
    """The name alone, if the caller could export anything under it. Otherwise some that it might stand for."""
    with audit.acting(caller, "user.list"):
        tree = Tree(caller)
        [own] = policy.reach_to_survey(caller, tree, Naming(levels={"user": name})).regions
        if tallies.users_like(caller.tenant_id, own, name, 1) or proposals.ids_in(caller.tenant_id, own):
            return [name]
        reach = policy.reach_to_survey(caller, tree, Naming())
        found = tallies.users_like(caller.tenant_id, reach.regions[0], name, CANDIDATES)
        audit.record(caller, "user.list", namespaces=[reach.place.namespace], users=[name], listed=len(found))
        return found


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
