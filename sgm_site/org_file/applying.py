"""Carrying out a plan in one transaction, with the events that the API's actions would leave."""

from collections.abc import Collection

from orgtree.acting import audit
from orgtree.acting.guards import changing
from orgtree.callers import Caller
from orgtree.errors import Conflict
from orgtree.models import Node, Token
from orgtree.tokens import actions as tokens
from orgtree.tree import grants, nodes
from sgm_site.org_file.history import BY_FILE
from sgm_site.org_file.planning import Plan
from sgm_site.org_file.reading import OrgFile


def apply(
    caller: Caller, wanted: OrgFile, *, prune: bool, widen: bool, confirmed: Collection[str]
) -> tuple[Plan, list[tuple[Token, str]]]:
    """What it did, and the new tokens with their secrets."""
    with changing(caller, "apply"):
        plan = Plan(caller, wanted, prune=prune)
        if obstacles := plan.obstacles(widen=widen, confirmed=confirmed):
            raise Conflict("\n".join([*plan.widenings, *obstacles]))
        if not plan.steps:
            return plan, []
        secrets = _carry_out(caller, plan, confirmed)
        steps = len(plan.steps)
        audit.record(caller, "apply", namespaces=[caller.root], lasting=True, steps=steps, prune=prune, widen=widen)
        return plan, secrets


def _carry_out(caller: Caller, plan: Plan, confirmed: Collection[str]) -> list[tuple[Token, str]]:
    tree = nodes.place_nodes(caller, plan.placed, **BY_FILE)
    for (namespace, node), access in plan.granted.items():
        if grant := plan.grants.get((namespace, node)):
            grants.set_access(caller, grant, access, **BY_FILE)
        else:
            grants.add_grant(caller, namespace, tree.get(namespace), tree[node], access, **BY_FILE)
    for key in plan.withdrawn:
        grants.remove_grant(caller, plan.grants[key], **BY_FILE)
    secrets = []
    for token in plan.issued:
        token.tenant_id, token.home = caller.tenant_id, tree[token.home.address]
        secrets.append((token, tokens.add_token(caller, token, **BY_FILE)))
    for token, changes in plan.changed:
        tokens.record_settings(caller, token, changes, **BY_FILE)
    for token in plan.revoked:
        tokens.record_revocation(caller, token, **BY_FILE)
    # A revocation waits for whoever has written to its token's row, so that comes after all that is slow.
    nodes.remove_nodes(caller, tree, plan.doomed, confirmed)
    if plan.moved:
        nodes.node_moved.send(Node, caller=caller)
    tokens.save_recorded(caller, [token for token, _ in plan.changed], plan.revoked)
    return secrets
