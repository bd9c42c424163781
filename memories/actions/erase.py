from typing import Any, NamedTuple
from uuid import UUID

from memories import policy
from memories.actions.read import readable
from memories.models import Memory, Namespace
from memories.places import Naming, Region
from memories.storage import erasing, shelves, writing
from orgtree.core import audit
from orgtree.core.callers import Caller
from orgtree.core.errors import Conflict, NotFound
from orgtree.models import Node, Token
from orgtree.tree.lookup import Tree


class Receipt(NamedTuple):
    erased: int
    event: UUID
    retractions: int = 0  # a token's retractions and moves of others' memories, which are undone


def erase_memory(caller: Caller, memory_id: UUID) -> Receipt:
    """Erases the memory with all its versions; for an agent, with those that its own workspace wrote."""
    with audit.acting(caller, "erase"):
        record = readable(caller, memory_id)
        place = record.place
        policy.require_erase(caller, Tree(caller), place, record.author.node_id)
        shelves.lock_regions(
            caller.tenant_id, [Region(frozenset({place.namespace}), frozenset({place.user}), place.path)]
        )
        versions = Memory.objects.filter(tenant=caller.tenant_id, first_version=record.first_version)
        if author := policy.erasable_author(caller):
            versions = versions.filter(author_node_id=author)
        erased = erasing.erase(caller.tenant_id, list(versions.values_list("id", flat=True)))
        return Receipt(erased.total, erased.record(caller, "erase", namespaces=[place.namespace], users=[place.user]))


def erase_place(
    caller: Caller, naming: Naming, *, cross_scope: bool = False, confirm: str = "", dry_run: bool = False
) -> Receipt:
    with audit.acting(caller, "erase"):
        confirmed = dry_run or confirm == caller.organization
        reach = policy.reach_to_erase(caller, Tree(caller), naming, cross_scope=cross_scope, confirmed=confirmed)
        return _erase_reach(caller, reach, dry_run, cross_scope=cross_scope, levels=list(naming.levels))


def erase_by_token(caller: Caller, token_id: UUID, *, dry_run: bool = False) -> Receipt:
    """Erases all that a token wrote, and brings back what it had replaced, retracted or moved."""
    with audit.acting(caller, "erase"):
        receipt = _erase_reach(caller, policy.reach_to_erase_by_token(caller), dry_run, token=token_id)
        # A token goes with its workspace, while what it wrote elsewhere stays.
        left_traces = receipt.erased or receipt.retractions
        if not left_traces and not Token.objects.filter(tenant=caller.tenant_id, id=token_id).exists():
            raise NotFound("no such token in this tenant", token=token_id)
        return receipt


def erase_with_node(caller: Caller, node: Node, confirmed: bool, **kwargs: Any) -> None:
    """Receives `node_deleting`."""
    extent = shelves.lock_regions(caller.tenant_id, [Region(frozenset({node.address}), None)])
    ids = erasing.ids_in(caller.tenant_id, extent)
    if len(ids):
        caller.require_every_user()
        if not confirmed:
            raise Conflict.field("confirm", f"{node.address} has {len(ids)} memories. Confirm with its slug.")
        erasing.erase(caller.tenant_id, ids).record(caller, "erase", namespaces=[node.address], cause="node deleted")
    Namespace.objects.filter(tenant=caller.tenant_id, node=node).delete()


def _erase_reach(
    caller: Caller, reach: policy.Reach, dry_run: bool, token: UUID | None = None, **detail: Any
) -> Receipt:
    extent = shelves.lock_regions(caller.tenant_id, reach.regions)
    ids = erasing.ids_in(caller.tenant_id, extent, author_node_id=policy.erasable_author(caller), token_id=token)
    detail |= {"namespaces": [reach.place.namespace], "users": [reach.place.user], "token": token}
    retracted = erasing.retracted_by(caller.tenant_id, extent, token) if token else []
    if token:
        detail["retractions"] = len(retracted)
    if dry_run:
        return Receipt(len(ids), audit.record(caller, "erase.dry_run", erased=len(ids), **detail), len(retracted))
    erased = erasing.erase(caller.tenant_id, ids, always_restore=token is not None)
    erased.restored.extend(writing.make_current(caller.tenant_id, memory_id) for memory_id in retracted)
    return Receipt(erased.total, erased.record(caller, "erase", **detail), len(retracted))
