"""Groups of memories that say the same, and what can be done with each."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from memories.places import Place
from memories.storage.findings import Pair
from memories.storage.records import Record
from orgtree.addresses import TEAM, WORKSPACE, kind_of
from orgtree.callers import Caller
from orgtree.tree.lookup import Tree

LARGEST = 50  # the rest of a larger group shows once these are merged


class Group(NamedTuple):
    memories: list[Record]  # the best to keep first
    keepers: list[Record]  # those whose readers and lifetime include every other's
    promote_to: Place | None


def connected(pairs: Sequence[Pair]) -> list[list[int]]:
    """Ids, with the newest group first."""
    groups: dict[int, set[int]] = {}
    for older, newer in pairs:
        joined = groups.get(older, {older}) | groups.get(newer, {newer})
        groups |= dict.fromkeys(joined, joined)
    distinct = {max(group): sorted(group, reverse=True)[:LARGEST] for group in groups.values()}
    return [distinct[newest] for newest in sorted(distinct, reverse=True)]


def as_group(caller: Caller, tree: Tree, memories: Sequence[Record]) -> Group:
    best_first = sorted(
        memories, key=lambda it: (_end(it), it.locked, it.pinned, -len(it.place.path), it.id), reverse=True
    )
    shared = tree.shared_lineage({memory.place.namespace for memory in memories})
    keepers = [it for it in best_first if it.place.namespace in shared and all(_covers(it, each) for each in memories)]
    project = best_first[0].place.project  # the text that moves never leaves its project
    of_project = all(project in ("", memory.place.project) for memory in memories)
    in_workspaces = all(kind_of(memory.place.namespace) == WORKSPACE and not memory.place.user for memory in memories)
    in_team = shared and kind_of(shared[-1]) == TEAM and caller.oversees(shared[-1])
    if keepers or not (in_workspaces and of_project and in_team):
        return Group(best_first, keepers, None)
    return Group(best_first, [], Place(shared[-1], project=project))


def _end(memory: Record) -> datetime:
    return memory.expires_at or datetime.max.replace(tzinfo=UTC)


def _covers(keeper: Record, other: Record) -> bool:
    ours, theirs = keeper.place, other.place
    return ours.user == theirs.user and theirs.path[: len(ours.path)] == ours.path and _end(keeper) >= _end(other)
