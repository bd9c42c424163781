"""Reading how often teams were given context, and which memories reached someone other than their author."""

from typing import NamedTuple

from memories import policy
from memories.actions.health.report import CHART_DAYS, first_day_of
from memories.actions.steps import acting_afresh, record_about
from memories.storage import context_counts, records
from memories.storage.context_counts import Counts
from memories.storage.records import Record
from orgtree.acting import audit
from orgtree.acting.guards import overseen_nodes
from orgtree.addresses import WORKSPACE
from orgtree.callers import Caller
from orgtree.tree.lookup import Tree

PROJECTS = 50  # the busiest pairs of a team and a project
MEMORIES = 20


class ContextCounts(NamedTuple):
    total: Counts
    busiest: dict[tuple[str, str], Counts]  # by team and project; the organization stands for no team
    is_behind: bool  # the newest requests are not counted yet


class ContextReport(NamedTuple):
    counts: ContextCounts
    most_given: list[tuple[Record, int]]  # current versions, each with the times of all its memory's versions


def count_context(caller: Caller) -> Counts:
    with audit.acting(caller, "census"):
        return _count(caller, _teams(caller, Tree(caller), ""), "").total


def read_context_report(caller: Caller, team: str = "", project: str = "") -> ContextReport:
    """Of what was given to this team and those below it. The memories may be from anywhere that the caller reads."""
    with acting_afresh(caller, "insights"):
        tree = Tree(caller)
        teams, reach = _teams(caller, tree, team), policy.reach_of_health(caller, tree)
        times = context_counts.most_given(caller.tenant_id, teams, project, reach.regions[0], MEMORIES)
        picked = records.as_picked(caller.tenant_id, times)
        shown = [memory for memory in picked if policy.may_show(caller, reach, memory.place, memory.pinned)]
        record_about(caller, "insights", shown, at=reach.place, report="context")
        return ContextReport(_count(caller, teams, project), [(memory, times[memory.id]) for memory in shown])


def _teams(caller: Caller, tree: Tree, top: str) -> dict[int, str]:
    """Addresses by id."""
    [region] = policy.reach_of_health(caller, tree, top).regions
    nodes = overseen_nodes(caller).exclude(kind=WORKSPACE)
    return {node.pk: node.address for node in nodes if region.namespaces is None or node.address in region.namespaces}


def _count(caller: Caller, teams: dict[int, str], project: str) -> ContextCounts:
    busiest, total, is_behind = context_counts.by_team_and_project(
        caller.tenant_id, teams, project, first_day_of(CHART_DAYS), PROJECTS
    )
    return ContextCounts(total, {(teams[team], name): counts for (team, name), counts in busiest.items()}, is_behind)
