from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from memories import policy
from memories.actions.read import readable
from memories.models import Namespace
from memories.places import Naming, Region
from memories.storage import erasing, keys, shelves, writing
from orgtree.core import audit
from orgtree.core.callers import Caller
from orgtree.core.errors import Conflict, NotFound
from orgtree.core.guards import inspecting
from orgtree.models import Node, Token
from orgtree.tree.lookup import Tree


class Receipt(NamedTuple):
    erased: int
    event: UUID
    retractions: int = 0  # a token's retractions and moves of others' memories, which are undone


def erase_memory(caller: Caller, memory_id: UUID) -> Receipt:
    """Erases the memory with all its versions; for an agent, with those that its own workspace wrote."""
    with audit.acting(caller, "erase", about=[memory_id]):
        record = readable(caller, memory_id)
        place = record.place
        policy.require_erase(caller, Tree(caller), place, record.author.node_id)
        shelves.lock_regions(
            caller.tenant_id, [Region(frozenset({place.namespace}), frozenset({place.user}), place.path)]
        )
        versions = erasing.versions_of(caller.tenant_id, [record.first_version], policy.erasable_author(caller))
        erased = erasing.erase(caller.tenant_id, versions)
        return Receipt(erased.total, erased.record(caller, "erase", namespaces=[place.namespace], users=[place.user]))


def erase_place(
    caller: Caller,
    naming: Naming,
    *,
    key: str = "",
    cross_scope: bool = False,
    confirm: str = "",
    dry_run: bool = False,
) -> Receipt:
    """Erases what the place contains, or only the memory that has the key there."""
    with audit.acting(caller, "erase"):
        confirmed = dry_run or confirm == caller.organization
        reach = policy.reach_to_erase(
            caller, Tree(caller), naming, cross_scope=cross_scope, confirmed=confirmed, by_key=bool(key)
        )
        levels = [*naming.levels, *(["key"] if key else [])]
        return _erase_reach(caller, reach, dry_run, key=key, cross_scope=cross_scope, levels=levels)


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
    ids = _ids_with_node(caller, node.address)
    if len(ids):
        caller.require_every_user()
        if not confirmed:
            raise Conflict.field("confirm", f"{node.address} has {len(ids)} memories. Confirm with its slug.")
        erasing.erase(caller.tenant_id, ids).record(caller, "erase", namespaces=[node.address], cause="node deleted")
    Namespace.objects.filter(tenant=caller.tenant_id, node=node).delete()


def count_with_node(caller: Caller, address: str) -> int:
    """How many versions deleting the node would erase."""
    with inspecting(caller, "census"):
        return len(_ids_with_node(caller, address))


def _ids_with_node(caller: Caller, address: str) -> np.ndarray:
    return erasing.ids_in(
        caller.tenant_id, shelves.lock_regions(caller.tenant_id, [Region(frozenset({address}), None)])
    )


def _erase_reach(
    caller: Caller, reach: policy.Reach, dry_run: bool, token: UUID | None = None, key: str = "", **detail: Any
) -> Receipt:
    extent = shelves.lock_regions(caller.tenant_id, reach.regions)
    author = policy.erasable_author(caller)
    ids = (
        erasing.versions_of(caller.tenant_id, keys.memories_named(caller.tenant_id, extent, key), author)
        if key
        else erasing.ids_in(caller.tenant_id, extent, author_node_id=author, token_id=token)
    )
    detail |= {"namespaces": [reach.place.namespace], "users": [reach.place.user], "token": token}
    retracted = erasing.retracted_by(caller.tenant_id, extent, token) if token else []
    if token:
        detail["retractions"] = len(retracted)
    if dry_run:
        return Receipt(len(ids), audit.record(caller, "erase.dry_run", erased=len(ids), **detail), len(retracted))
    erased = erasing.erase(caller.tenant_id, ids, always_restore=token is not None)
    erased.restored.extend(writing.make_current(caller.tenant_id, memory_id) for memory_id in retracted)
    return Receipt(erased.total, erased.record(caller, "erase", **detail), len(retracted))
