"""The second look at a write of memories, when rights have changed while it ran."""

from typing import Any

from memories import policy
from memories.models import Namespace
from memories.places import Place
from orgtree.callers import Caller
from orgtree.tree.lookup import Tree

# The events of actions that an archived node refuses. The others take away, or leave the memories as they are.
_NEED_LIVE_NODE = frozenset(
    {"commit", "move", "renew", "restore", "retract"}
    | {"insight.settle", "insight.undo", "proposal.approve", "proposal.create"}
)


def require_still_allowed(caller: Caller, now: Caller, action: str, namespaces: list[str], **kwargs: Any) -> None:
    """Receives `rechecking`."""
    tree = Tree(now)
    restores_export = action == "restore" and (caller.is_import or caller.actor.kind == "command")
    for place in map(Place, namespaces):
        policy.require_kept(caller, now, tree, place, sweeps=action == "erase")
        if caller.is_agent or (action in _NEED_LIVE_NODE and not restores_export):
            policy.require_live(tree, place)
    if action != "proposal.create":
        reviewed = Namespace.objects.filter(tenant=caller.tenant_id, address__in=namespaces, review=True)
        for namespace in reviewed.filter(reviewed_after__gte=caller.rights_version):
            policy.require_unreviewed(caller, Place(namespace.address), is_reviewed=True)
