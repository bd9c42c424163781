"""Holding an agent's write for review: steps of the actions that write, which have locked the shelves."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.utils import timezone

from memories import limits
from memories.places import Place
from memories.storage import erasing, proposals, writing
from memories.storage.proposals import Proposed
from memories.storage.records import Author, Record
from memories.storage.shelves import Locked
from orgtree.acting import audit
from orgtree.callers import Caller
from orgtree.errors import Conflict
from orgtree.ids import new_id


def propose(caller: Caller, pending: Proposed) -> Proposed:
    """A repeat gives the one that waits already. A workspace's latest word on a key takes its earlier one's place."""
    tenant_id, record = caller.tenant_id, pending.record
    if waiting := proposals.by_fingerprint(tenant_id, caller.home_id, pending.marks.fingerprint):
        return waiting._replace(target=pending.target)
    if pending.follows_key:
        earlier = proposals.following_key(tenant_id, caller.home_id, record.place, record.key or "")
        proposals.remove(tenant_id, earlier)
        pending = pending._replace(withdrawn=tuple(earlier))
    if proposals.count_by(tenant_id, record.author) >= limits.PROPOSALS:
        raise Conflict(f"{limits.PROPOSALS} proposals of this token wait already. A lead must decide some first.")
    proposals.add(tenant_id, pending)
    return pending


def propose_change(
    caller: Caller, locked: Locked, action: str, target: Record, place: Place, reason: str = ""
) -> Proposed:
    """A retraction or a move."""
    now = timezone.now()
    record = proposals.as_proposed(target, place, Author.of(caller), new_id(now), now)
    marks = writing.Marks(fingerprint_of_change(action, target, place), None)
    pending = propose(caller, Proposed(action, record, marks, target, reason=reason))
    record_proposed(caller, locked, [pending])
    return pending


def fingerprint_of_change(action: str, target: Record, place: Place) -> UUID:
    return writing.fingerprint(action, target.uuid, place)


def record_proposed(caller: Caller, locked: Locked, proposed: Sequence[Proposed]) -> None:
    erasing.drop_if_empty(caller.tenant_id, locked.values())
    withdrawn = [earlier for pending in proposed for earlier in pending.withdrawn]
    record_about(caller, "proposal.create", proposed, lasting=True, withdrawn=withdrawn)


def record_about(
    caller: Caller, action: str, about: Sequence[Proposed], made: Sequence[UUID] = (), **detail: Any
) -> None:
    places = [place for pending in about for place in pending.places]
    audit.record(
        caller,
        action,
        namespaces=(place.namespace for place in places),
        users=(place.user for place in places),
        memory_ids=[*made, *(pending.target.uuid for pending in about if pending.target)],
        proposals=[pending.record.uuid for pending in about],
        **detail,
    )
