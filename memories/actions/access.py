"""Who can read a place, and what a change to the tree would alter. The policy decides; no rule is kept here."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

from memories import policy
from memories.places import Place
from orgtree.core.addresses import WORKSPACE, kind_of
from orgtree.core.callers import Caller
from orgtree.core.guards import inspecting, named_node
from orgtree.tokens.snapshot import AccessSnapshot, PersonSummary
from orgtree.tree.nodes import check_move, read_node

NONE, READ, WRITE = LEVELS = ("no access", "read", "read and write")

Access = dict[str, str]  # one of LEVELS, by namespace


class Change(NamedTuple):
    namespace: str
    before: str
    after: str
    workspaces: list[str]

    @property
    def is_gain(self) -> bool:
        return LEVELS.index(self.after) > LEVELS.index(self.before)


class MovePreview(NamedTuple):
    changes: list[Change]
    stopped: list[str]  # workspaces that would come under an archived team
    restarted: list[str]


def who_can_read(caller: Caller, place: Place) -> dict[str, list[Caller]]:
    """The live tokens that can, by the reason why."""
    with inspecting(caller, "access.explain", leads=True):
        return readers_in(AccessSnapshot.now(caller), place)


def readers_in(snapshot: AccessSnapshot, place: Place) -> dict[str, list[Caller]]:
    readers = defaultdict(list)
    for token in snapshot.live_tokens():
        if policy.may_read(token, place):
            readers[_why(snapshot, token, place)].append(token)
    return dict(sorted(readers.items()))


def people_who_read(snapshot: AccessSnapshot, people: Iterable[PersonSummary], place: Place) -> list[tuple[str, str]]:
    """Names and roles."""
    callers = ((person, snapshot.person_as_caller(person)) for person in people)
    return sorted((person.name, person.role) for person, caller in callers if caller and policy.may_read(caller, place))


def _why(snapshot: AccessSnapshot, token: Caller, place: Place) -> str:
    """Found by taking rights away until the policy says no."""
    if token.is_lead:
        return f"The lead of {token.home} reads its subtree"
    if not token.is_agent:
        return f"The {token.role} role reads the whole tenant"
    if token.cross_scope and not policy.may_read(replace(token, cross_scope=False), place):
        return "Has the cross-scope right"
    by_grant = f"A grant to {', '.join(snapshot.grantees(token.home_id, place.namespace))}"
    if token.grants and not policy.may_read(replace(token, cross_scope=False, grants={}), place):
        return by_grant
    if policy.only_inherits(token, place.namespace):
        return "Every agent inherits the organization's facts" if token.inherit else "Any agent may read it by its id"
    if token.home == place.namespace:
        return "At home in this workspace"
    if token.inherit:
        return f"At home below {place.namespace}"
    if place.namespace == token.root:  # which only a grant lets an agent name
        return f"{by_grant}, when it asks for it: it does not inherit"
    return f"At home below {place.namespace}, when it asks for it: it does not inherit"


def preview_move(caller: Caller, address: str, parent: str) -> MovePreview:
    """What an agent in each moved workspace would gain and lose; for a lead, within its subtree."""
    with inspecting(caller, "node.preview", leads=True):
        node, destination = read_node(caller, address), named_node(caller, parent)
        check_move(node, destination)
        snapshot, preview = AccessSnapshot.now(caller), MovePreview([], [], [])
        above = snapshot.lineage(destination.pk)
        before, after = {}, {}
        for workspace in snapshot.nodes.values():
            old = snapshot.lineage(workspace.id) if kind_of(workspace.address) == WORKSPACE else []
            if not any(step.id == node.pk for step in old):
                continue
            new = above + old[node.level :]
            before[workspace.address] = _access(snapshot.caller_at(old, caller.actor))
            after[workspace.address] = _access(snapshot.caller_at(new, caller.actor))
            was_stopped, is_stopped = (any(step.archived for step in lineage) for lineage in (old, new))
            if was_stopped != is_stopped:
                (preview.stopped if is_stopped else preview.restarted).append(workspace.address)
        changes = [change for change in changes_between(before, after) if caller.oversees(change.namespace)]
        return preview._replace(changes=changes)


def access_by_workspace(caller: Caller, without: Collection[str] = ()) -> dict[str, Access]:
    """What an agent in each workspace may do now. One under an archived node may do nothing."""
    with inspecting(caller, "access.explain"):
        snapshot = AccessSnapshot.now(caller)
        lineages = {node.address: snapshot.lineage(node.id) for node in snapshot.nodes.values()}
        return {
            address: _access(snapshot.caller_at(lineage, caller.actor))
            for address, lineage in lineages.items()
            if kind_of(address) == WORKSPACE and address not in without and not any(step.archived for step in lineage)
        }


def changes_between(before: dict[str, Access], after: dict[str, Access]) -> list[Change]:
    changes = defaultdict(list)
    for workspace in before | after:
        old, new = before.get(workspace, {}), after.get(workspace, {})
        for namespace in old | new:
            if (had := old.get(namespace, NONE)) != (has := new.get(namespace, NONE)):
                changes[namespace, had, has].append(workspace)
    return [Change(*key, workspaces) for key, workspaces in sorted(changes.items())]


def _access(agent: Caller) -> Access:
    return {
        place.namespace: WRITE if policy.may_write(agent, place) else READ if policy.may_read(agent, place) else NONE
        for place in map(Place, {*agent.lineage, *agent.grants})
    }
