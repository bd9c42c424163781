"""Erasing for good: by id, place, key or token, and with a node or a tenant."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from django.dispatch import Signal

from memories import policy
from memories.actions.propose import visible_proposal, visible_proposals
from memories.actions.steps import readable, record_about, record_at
from memories.models import Namespace, RecallCount
from memories.places import EVERYWHERE, NamedPlace, Place, Region
from memories.storage import erasing, keys, misses, moves, proposals, records, shelves, writing
from memories.storage.records import Record
from orgtree.acting import audit
from orgtree.acting.guards import no_such
from orgtree.callers import Caller
from orgtree.errors import Conflict, NotFound
from orgtree.models import Node
from orgtree.storage.locks import begin_erasure, join_writers
from orgtree.tokens.actions import overseen_tokens
from orgtree.tree.lookup import Tree

# Sent inside the erasing transaction with `caller`, before any shelf is locked, when the memories of a user or of the
# whole tenant are to go. Not for an agent, which erases only what its workspace wrote.
user_erasing = Signal()


class Receipt(NamedTuple):
    erased: int  # versions, and the proposals that were made there
    event: UUID
    retractions: int = 0  # a token's retractions and moves of others' memories, which are undone
    missed_queries: int = 0
    left: Sequence[Record] = ()  # the memories that still hold the text, because of moves


def erase_memory(caller: Caller, memory_id: UUID) -> Receipt:
    """Erases the memory with all its versions; for an agent, with those that its own workspace wrote."""
    with audit.acting(caller, "erase", about=[memory_id]):
        join_writers(caller.tenant_id)
        record = readable(caller, memory_id)
        place = record.place
        policy.require_erase(caller, Tree(caller), place, record.author.node_id)
        _require_unreviewed(caller, place)
        begin_erasure(caller.tenant_id)
        shelves.lock_regions(caller.tenant_id, [place.region])
        author = policy.erasable_author(caller)
        holder = records.holding_key(caller.tenant_id, place, record.key) if record.key else None
        if holder and holder.key and holder.first_version == record.first_version:
            proposals.remove(caller.tenant_id, proposals.following_key(caller.tenant_id, author, place, holder.key))
        versions = erasing.versions_of(caller.tenant_id, [record.first_version], author)
        left = _left_by_moves(caller, versions)
        erased = erasing.erase(caller.tenant_id, versions)
        event = erased.record(caller, "erase", namespaces=[place.namespace], users=[place.user])
        return Receipt(erased.total, event, left=left)


def erase_proposal(caller: Caller, proposal_id: UUID) -> Receipt:
    """For a member, whose user it waits under. Those who decide proposals reject them."""
    with audit.acting(caller, "erase"):
        begin_erasure(caller.tenant_id)
        record = visible_proposal(caller, proposal_id).record
        policy.require_erase(caller, Tree(caller), record.place, record.author.node_id)
        proposals.remove(caller.tenant_id, [proposal_id])
        return Receipt(1, record_at(caller, "erase", [record.place], lasting=True, erased=0, restored=[], proposals=1))


def read_left_by_moves(caller: Caller, memory_id: UUID) -> list[Record]:
    """What `erase_memory` would leave."""
    with audit.acting(caller, "read", about=[memory_id]):
        versions = erasing.versions_of(caller.tenant_id, [readable(caller, memory_id).first_version], None)
        if left := _left_by_moves(caller, versions):
            record_about(caller, "read", left)
        return left


def _left_by_moves(caller: Caller, erased: Sequence[int] | np.ndarray) -> list[Record]:
    """The originals and copies of these versions, along each chain of moves as far as the caller may read it."""
    left: dict[int, Record] = {}
    reached = erased
    while len(reached) and (near := moves.neighbours(caller.tenant_id, reached)):
        found = records.by_id(caller.tenant_id, np.setdiff1d(near, erased).tolist())
        reached = [key for key in found if key not in left and policy.may_read(caller, found[key].place)]
        left |= {key: found[key] for key in reached}
    return [left[key] for key in sorted(left)]


def erase_place(
    caller: Caller,
    naming: NamedPlace,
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
        begin_erasure(caller.tenant_id)
        if (reach.place.user or reach.regions == (EVERYWHERE,)) and not (dry_run or key or caller.is_agent):
            user_erasing.send(Place, caller=caller)
        levels = [*naming.levels, *(["key"] if key else [])]
        return _erase_reach(caller, reach, dry_run, key=key, cross_scope=cross_scope, levels=levels)


def erase_by_token(caller: Caller, token_id: UUID, *, dry_run: bool = False) -> Receipt:
    """Erases all that a token wrote, and brings back what it had replaced, retracted or moved."""
    with audit.acting(caller, "erase"):
        reach = policy.reach_to_erase_by_token(caller, Tree(caller))
        begin_erasure(caller.tenant_id)
        receipt = _erase_reach(caller, reach, dry_run, token=token_id)
        # A token goes with its workspace, while what it wrote elsewhere stays.
        left_traces = receipt.erased or receipt.retractions
        if not left_traces and not overseen_tokens(caller).filter(id=token_id).exists():
            raise NotFound(no_such(caller, "token"), token=token_id)
        return receipt


def erase_with_node(caller: Caller, node: Node, confirmed: bool, **kwargs: Any) -> None:
    """Receives `node_deleting`."""
    region = Region(frozenset({node.address}), None)
    ids = erasing.ids_in(caller.tenant_id, shelves.lock_regions(caller.tenant_id, [region]))
    proposed = len(proposals.ids_in(caller.tenant_id, region))
    if len(ids) or proposed:
        caller.require_every_user()
        if not confirmed:
            held = f"{len(ids)} memories" + (f" and {proposed} proposals" if proposed else "")
            raise Conflict.field("confirm", f"{node.address} has {held}. Confirm with its slug.")
        erased = erasing.erase(caller.tenant_id, ids)
        erased.record(caller, "erase", namespaces=[node.address], cause="node deleted", proposals=proposed)
    misses.erase(caller.tenant_id, misses.ids_in(caller.tenant_id, region))
    Namespace.objects.filter(tenant=caller.tenant_id, node=node).delete()


def erase_with_tenant(caller: Caller, **kwargs: Any) -> None:
    """Receives `tenant_deleting`."""
    ids = erasing.ids_in(caller.tenant_id, shelves.lock_regions(caller.tenant_id, [EVERYWHERE]))
    erasing.erase(caller.tenant_id, ids).record(caller, "erase", namespaces=[caller.root], cause="tenant deleted")
    for table in (Namespace, RecallCount):
        table.objects.filter(tenant=caller.tenant_id).delete()


def _require_unreviewed(caller: Caller, place: Place) -> None:
    reviewed = Namespace.objects.filter(tenant=caller.tenant_id, address=place.namespace, review=True)
    policy.require_unreviewed(caller, place, reviewed.exists())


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
    if len(ids):
        _require_unreviewed(caller, reach.place)
    proposed = proposals.ids_in(caller.tenant_id, reach.regions[0], author, token, key)
    # A move from where the caller may not read is erased with its destination, but not told of.
    if counted := len(visible_proposals(caller, proposed)):
        detail["proposals"] = counted
    detail |= {"namespaces": [reach.place.namespace], "users": [reach.place.user], "token": token}
    retracted = erasing.retracted_by(caller.tenant_id, extent, token) if token else []
    if token:
        detail["retractions"] = len(retracted)
    if missed := [] if key else misses.ids_in(caller.tenant_id, reach.regions[0], author, token):
        detail["missed_queries"] = len(missed)
    left = [record for record in _left_by_moves(caller, ids) if record.id not in retracted]
    if dry_run:
        event = audit.record(caller, "erase.dry_run", erased=len(ids), **detail)
        return Receipt(len(ids) + counted, event, len(retracted), len(missed), left)
    proposals.remove(caller.tenant_id, proposed)
    misses.erase(caller.tenant_id, missed)
    erased = erasing.erase(caller.tenant_id, ids, always_restore=token is not None)
    undone = [writing.make_current(caller.tenant_id, memory_id) for memory_id in retracted]
    erased.restored.extend(undone)
    return Receipt(erased.total + counted, erased.record(caller, "erase", **detail), len(retracted), len(missed), left)
