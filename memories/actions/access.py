"""Whose access a change to the tree would alter. The policy decides; no rule is kept here."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import Q

from memories import policy
from memories.actions.readers import outsiders, token_name
from memories.places import Place
from orgtree.acting.guards import inspecting, named_node
from orgtree.addresses import CUSTOM, WORKSPACE, kind_of
from orgtree.callers import Caller
from orgtree.models import Grant
from orgtree.people.roles import summarize_people
from orgtree.tokens.actions import overseen_tokens
from orgtree.tokens.snapshot import AccessSnapshot
from orgtree.tree.grants import overseen_grants
from orgtree.tree.nodes import check_move, read_node

NONE, READ, WRITE = LEVELS = ("no access", "read", "read and write")

AccessLevels = dict[str, str]  # one of LEVELS, by namespace


class AccessChange(NamedTuple):
    namespace: str
    before: str
    after: str
    workspaces: list[str]

    @property
    def is_gain(self) -> bool:
        return LEVELS.index(self.after) > LEVELS.index(self.before)


class MovePreview(NamedTuple):
    changes: list[AccessChange]
    stopped: list[str]  # tokens and leads that would come under an archived team
    restarted: list[str]
    new_leads: list[str]
    former_leads: list[str]
    through_unseen_grants: list[AccessChange]  # for a lead, who is not told the namespaces


def preview_move(caller: Caller, address: str, parent: str) -> MovePreview:
    """What an agent in each moved workspace would gain and lose, and which leads would gain and lose the node."""
    with inspecting(caller, "node.preview", leads=True):
        node, destination = read_node(caller, address), named_node(caller, parent)
        check_move(node, destination)
        before = AccessSnapshot.now(caller)
        after = before.with_node(node.pk, parent=destination.pk)
        changes = changes_between(_agents(caller, before, node.pk), _agents(caller, after, node.pk))
        old, new = ({step.address for step in it.lineage(node.pk)} for it in (before, after))
        leads = _leads(caller, before)
        is_archival = any(step.archived for it in (before, after) for step in it.lineage(node.pk))
        worked, works = (_working(caller, it) if is_archival else set() for it in (before, after))
        return MovePreview(
            [change for change in changes if caller.oversees(change.namespace)],
            stopped=sorted(worked - works),
            restarted=sorted(works - worked),
            new_leads=[name for name, team in leads if team in new - old],
            former_leads=[name for name, team in leads if team in old - new],
            through_unseen_grants=[it._replace(namespace="") for it in changes if not caller.oversees(it.namespace)],
        )


def preview_archival(caller: Caller, address: str, archived: bool) -> list[str]:
    """The tokens and leads that would stop, or work again."""
    with inspecting(caller, "node.preview", leads=True):
        before = AccessSnapshot.now(caller)
        after = before.with_node(read_node(caller, address).pk, archived=archived)
        return sorted(_working(caller, before) ^ _working(caller, after))


def preview_grant(caller: Caller, node: str, namespace: str, access: str | None) -> list[AccessChange]:
    """What an agent in each of the node's workspaces would gain or lose by this grant, or with none."""
    with inspecting(caller, "node.preview", leads=True):
        if caller.is_lead or kind_of(namespace) != CUSTOM:
            named_node(caller, namespace)
        node_id, before = named_node(caller, node).pk, AccessSnapshot.now(caller)
        after = before.with_grant(node_id, namespace, access)
        return changes_between(*(_agents(caller, it, node_id, by_name=True) for it in (before, after)))


def writers_of(caller: Caller, namespace: str) -> list[str]:
    """The workspaces whose agents write there."""
    with inspecting(caller, "access.explain", leads=True):
        agents = _agents(caller, AccessSnapshot.now(caller), caller.home_id)
        writers = [home for home, access in agents.items() if access.get(namespace) == WRITE]
        return writers + outsiders(caller, namespace=namespace, access="write")


def pinned_to(caller: Caller, user: str) -> list[str]:
    """Tokens, but not people's clients."""
    with inspecting(caller, "access.explain"):
        tokens = overseen_tokens(caller).filter(user=user, person_id=None, revoked_at=None)
        return [f"{token.name} ({token.home.address})" for token in tokens]


def leads_of(caller: Caller, team: str) -> list[str]:
    with inspecting(caller, "access.explain", leads=True):
        return [name for name, led in _leads(caller, AccessSnapshot.now(caller)) if led == team]


def count_unseen_grants(caller: Caller, address: str) -> int:
    """Those to the node or on it whose other end is outside a lead's subtree."""
    with inspecting(caller, "node.preview", leads=True):
        node = read_node(caller, address)
        grants = Grant.objects.filter(Q(node=node) | Q(target=node), tenant=caller.tenant_id)
        return grants.exclude(id__in=overseen_grants(caller).values("id")).count()


def working_now(caller: Caller) -> list[str]:
    """Every token that works, and every person with a role."""
    with inspecting(caller, "access.explain"):
        people = (f"{person.name} ({person.role})" for person in summarize_people(caller.tenant_id))
        return [*map(token_name, AccessSnapshot.now(caller).live_tokens()), *people]


def _agents(caller: Caller, snapshot: AccessSnapshot, node_id: int, by_name: bool = False) -> dict[str, AccessLevels]:
    """Of each workspace at or below the node."""
    lineages = (snapshot.lineage(node.id) for node in snapshot.nodes.values() if kind_of(node.address) == WORKSPACE)
    below = (lineage for lineage in lineages if any(step.id == node_id for step in lineage))
    return {lineage[-1].address: _access(snapshot.caller_at(lineage, caller.actor), by_name) for lineage in below}


def _leads(caller: Caller, snapshot: AccessSnapshot) -> list[tuple[str, str]]:
    """Tokens and people, each with its team."""
    tokens = [(f"{name} ({team})", team) for name, team in snapshot.lead_tokens() if caller.oversees(team)]
    return tokens + _leading_people(caller)


def _leading_people(caller: Caller) -> list[tuple[str, str]]:
    """A tenant's people are not for a lead to list."""
    return [
        (f"{person.name} (lead of {person.team})" if caller.sees_tenant else f"the lead of {person.team}", person.team)
        for person in summarize_people(caller.tenant_id)
        if person.team and caller.oversees(person.team)
    ]


def _working(caller: Caller, snapshot: AccessSnapshot) -> set[str]:
    live = {node.address for node in snapshot.nodes.values() if not any(s.archived for s in snapshot.lineage(node.id))}
    return {*map(token_name, snapshot.live_tokens()), *(name for name, team in _leading_people(caller) if team in live)}


def access_by_workspace(caller: Caller, snapshot: AccessSnapshot, workspaces: Iterable[int]) -> dict[str, AccessLevels]:
    """What an agent in each of these may do. One under an archived node may do nothing."""
    return {
        lineage[-1].address: _access(snapshot.caller_at(lineage, caller.actor))
        for lineage in map(snapshot.lineage, workspaces)
        if not any(step.archived for step in lineage)
    }


def changes_between(before: dict[str, AccessLevels], after: dict[str, AccessLevels]) -> list[AccessChange]:
    changes = defaultdict(list)
    for workspace in before | after:
        old, new = before.get(workspace, {}), after.get(workspace, {})
        for namespace in old | new:
            if (had := old.get(namespace, NONE)) != (has := new.get(namespace, NONE)):
                changes[namespace, had, has].append(workspace)
    return [AccessChange(*key, workspaces) for key, workspaces in sorted(changes.items())]


def _access(agent: Caller, by_name: bool = False) -> AccessLevels:
    """`by_name` leaves out what the agent only inherits, to which a grant on the organization adds."""
    return {
        place.namespace: WRITE if policy.may_write(agent, place) else READ if policy.may_read(agent, place) else NONE
        for place in map(Place, {*agent.lineage, *agent.grants})
        if not (by_name and policy.only_inherits(agent, place.namespace))
    }
