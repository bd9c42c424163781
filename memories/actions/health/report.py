"""Reading the health of a node and all below it, or of one custom namespace."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import UTC, date, datetime, timedelta
from itertools import chain
from typing import NamedTuple
from uuid import UUID

from django.utils import timezone

from memories import policy
from memories.actions.health import misses
from memories.actions.steps import acting_afresh, record_about
from memories.places import EVERYWHERE, Place, Region
from memories.storage import findings, records, usage
from memories.storage.findings import Findings, Pair
from memories.storage.records import Record
from orgtree.acting import audit
from orgtree.acting.tenancy import tenant_transaction
from orgtree.addresses import TEAM, WORKSPACE, kind_of
from orgtree.callers import Caller
from orgtree.ids import id_before
from orgtree.tree.lookup import Tree, all_nodes

PARTS = ("conflicts", "duplicates", "unused", "misses")
CHART_DAYS = 30
UNUSED_DAYS = 30
RESTATEMENTS = 1000  # the newest, from which groups are made
LARGEST_GROUP = 50  # the rest of a larger one shows once these are merged
COMMIT_LAG = timedelta(seconds=15)  # an event has its id a little before its transaction commits


class Contradiction(NamedTuple):
    older: Record
    newer: Record


class Duplicates(NamedTuple):
    memories: list[Record]  # the best to keep first
    keepers: list[Record]  # those whose readers and lifetime include every other's
    promote_to: Place | None


class HealthQuery(NamedTuple):
    namespace: str = ""
    parts: Collection[str] = PARTS
    days: int = UNUSED_DAYS  # in which an unused memory was not returned
    limit: int = 20  # of each list
    offset: int = 0  # into the conflicts, duplicates and missed queries
    cursor: UUID | None = None  # into the unused


class HealthReport(NamedTuple):
    namespace: str
    conflicts: list[Contradiction]
    conflict_count: int
    duplicates: list[Duplicates]
    duplicate_count: int
    unused: list[Record]  # oldest first
    next_unused: UUID | None  # a short page has one too, if newer memories are still to be searched
    days: list[usage.Day]
    is_behind: bool  # the newest recalls are not counted yet
    questions: list[misses.MissedQuestion]
    question_count: int


def first_day_of(days: int) -> date:
    """Of a period that ends today."""
    return timezone.now().date() - timedelta(days - 1)


def read_health(caller: Caller, wanted: HealthQuery) -> HealthReport:
    with acting_afresh(caller, "insights"):
        tenant_id, tree, page = caller.tenant_id, Tree(caller), slice(wanted.offset, wanted.offset + wanted.limit)
        reach = policy.reach_of_health(caller, tree, wanted.namespace)
        [region], [everything] = reach.regions, policy.reach_of_health(caller, tree).regions
        links = Findings(tenant_id, region, everything)
        report = HealthReport(reach.place.namespace, [], 0, [], 0, [], None, [], False, [], 0)

        if "conflicts" in wanted.parts:
            pairs = links.newest("changes", wanted.limit, wanted.offset)
            ends = _current(caller, {end for pair in pairs for end in pair})
            conflicts = [
                Contradiction(ends[older], ends[newer]) for older, newer in pairs if {older, newer} <= ends.keys()
            ]
            report = report._replace(conflicts=conflicts, conflict_count=links.count_conflicts())
        if "duplicates" in wanted.parts:
            groups = _connected(links.newest("restates", RESTATEMENTS))
            copies = _current(caller, {key for group in groups[page] for key in group})
            loaded = ([copies[key] for key in group if key in copies] for group in groups[page])
            shown = [as_group(caller, tree, group) for group in loaded if len(group) > 1]
            report = report._replace(duplicates=shown, duplicate_count=len(groups))
        if "unused" in wanted.parts:
            ids, following = usage.unused(tenant_id, region, first_day_of(wanted.days), wanted.cursor, wanted.limit)
            unused = _current(caller, ids)
            report = report._replace(unused=[unused[key] for key in ids if key in unused], next_unused=following)
        if "misses" in wanted.parts:
            asked = misses.questions(caller, region)
            days, is_behind = _days(caller, region)
            report = report._replace(days=days, is_behind=is_behind, questions=asked[page], question_count=len(asked))

        listed = [*chain(*report.conflicts), *report.unused, *chain(*(it.memories for it in report.duplicates))]
        record_about(caller, "insights", listed, at=reach.place, missed_queries=len(report.questions))
        return report


def _connected(pairs: Sequence[Pair]) -> list[list[int]]:
    """Ids, with the newest group first."""
    groups: dict[int, set[int]] = {}
    for older, newer in pairs:
        joined = groups.get(older, {older}) | groups.get(newer, {newer})
        groups |= dict.fromkeys(joined, joined)
    distinct = {max(group): sorted(group, reverse=True)[:LARGEST_GROUP] for group in groups.values()}
    return [distinct[newest] for newest in sorted(distinct, reverse=True)]


def as_group(caller: Caller, tree: Tree, memories: Sequence[Record]) -> Duplicates:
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
        return Duplicates(best_first, keepers, None)
    return Duplicates(best_first, [], Place(shared[-1], project=project))


def _end(memory: Record) -> datetime:
    return memory.expires_at or datetime.max.replace(tzinfo=UTC)


def _covers(keeper: Record, other: Record) -> bool:
    ours, theirs = keeper.place, other.place
    return ours.user == theirs.user and theirs.path[: len(ours.path)] == ours.path and _end(keeper) >= _end(other)


def _current(caller: Caller, ids: Collection[int]) -> dict[int, Record]:
    loaded = records.by_id(caller.tenant_id, ids).items()
    findings.close(caller.tenant_id, [key for key, record in loaded if not record.current])
    return {key: record for key, record in loaded if record.current and policy.may_read(caller, record.place)}


def _days(caller: Caller, region: Region) -> tuple[list[usage.Day], bool]:
    if caller.user:  # the counts are of every user
        return [], False
    within = region.namespaces
    nodes = None if within is None else [node.id for node in all_nodes(caller.tenant_id) if node.address in within]
    return usage.days(caller.tenant_id, nodes, first_day_of(CHART_DAYS))


def conflicts_by_node(caller: Caller) -> Counter[int]:
    """For each node's id, the conflicts that have an end at or below it."""
    with audit.acting(caller, "census"):
        [everything] = policy.reach_of_health(caller, Tree(caller)).regions
        by_ends = Findings(caller.tenant_id, EVERYWHERE, everything).conflicts_by_ends()
        lineages: dict[int | None, frozenset[int]] = {None: frozenset()}
        by_address = {}
        for node in all_nodes(caller.tenant_id) if by_ends else ():
            lineages[node.id] = by_address[node.address] = lineages[node.parent] | {node.id}
        counts = Counter[int]()
        for ends, count in by_ends.items():
            older, newer = (by_address.get(end, by_address[caller.root]) for end in ends)  # a custom one is the root's
            counts.update(dict.fromkeys(older | newer, count))
        return counts


def count_recalls(tenant_id: int) -> bool:
    """The worker's roll-up of a batch of events. Says whether there were any."""
    with tenant_transaction(tenant_id):
        return usage.roll_up(tenant_id, id_before(timezone.now() - COMMIT_LAG), first_day_of(CHART_DAYS))
