"""Steps of actions: holding an agent's write for review, with the shelves locked, and finding what is held."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.utils import timezone

from memories import limits, policy
from memories.actions.steps import record_at
from memories.places import Place
from memories.storage import erasing, proposals, writing
from memories.storage.proposals import Proposed
from memories.storage.records import Author, Record
from memories.storage.shelves import Locked
from orgtree.callers import Caller
from orgtree.errors import Conflict, NotFound
from orgtree.ids import new_id


def propose(caller: Caller, proposal: Proposed) -> Proposed:
    """A repeat gives the one that waits already. A workspace's latest word on a key takes its earlier one's place."""
    tenant_id, record = caller.tenant_id, proposal.record
    if waiting := proposals.by_fingerprint(tenant_id, caller.home_id, proposal.marks.fingerprint):
        return waiting._replace(target=proposal.target)
    if proposal.follows_key:
        # People share a workspace, and none may withdraw a colleague's word.
        only_own = caller.actor.id if policy.is_shared(caller, record.place) else ""
        earlier = proposals.following_key(tenant_id, caller.home_id, record.place, record.key or "", only_own)
        proposals.remove(tenant_id, earlier)
        proposal = proposal._replace(withdrawn=tuple(earlier))
    if proposals.count_by(tenant_id, record.author) >= limits.PROPOSALS:
        raise Conflict(f"{limits.PROPOSALS} proposals of this token wait already. A lead must decide some first.")
    proposals.add(tenant_id, proposal)
    return proposal


def propose_change(
    caller: Caller, locked: Locked, action: str, target: Record, place: Place, reason: str = ""
) -> Proposed:
    """A retraction or a move."""
    now = timezone.now()
    record = proposals.as_proposed(target, place, Author.of(caller), new_id(now), now)
    marks = writing.RepeatMarks(fingerprint_of_change(action, target, place), None)
    proposal = propose(caller, Proposed(action, record, marks, target, reason=reason))
    record_proposed(caller, locked, [proposal])
    return proposal


def fingerprint_of_change(action: str, target: Record, place: Place) -> UUID:
    return writing.fingerprint(action, target.uuid, place)


def may_see(caller: Caller, proposal: Proposed) -> bool:
    record = proposal.record
    is_withheld = policy.withholds_item(caller.user, record.place, record.key, record.metadata)
    return not is_withheld and policy.may_see_proposal(caller, proposal.places, record.author.node_id)


def visible_proposals(caller: Caller, proposal_ids: Sequence[UUID]) -> list[Proposed]:
    return [proposal for proposal in proposals.by_id(caller.tenant_id, proposal_ids) if may_see(caller, proposal)]


def visible_proposal(caller: Caller, proposal_id: UUID) -> Proposed:
    if not (found := visible_proposals(caller, [proposal_id])):
        raise NotFound("no such proposal waits for the caller", proposals=[proposal_id])
    return found[0]


def record_proposed(caller: Caller, locked: Locked, proposed: Sequence[Proposed]) -> None:
    erasing.drop_if_empty(caller.tenant_id, locked.values())
    withdrawn = [earlier for proposal in proposed for earlier in proposal.withdrawn]
    record_proposals(caller, "proposal.create", proposed, lasting=True, withdrawn=withdrawn)


def record_proposals(
    caller: Caller, action: str, about: Sequence[Proposed], made: Sequence[UUID] = (), **detail: Any
) -> None:
    places = [place for proposal in about for place in proposal.places]
    memory_ids = [*made, *(proposal.target.uuid for proposal in about if proposal.target)]
    record_at(caller, action, places, memory_ids=memory_ids, proposals=[it.record.uuid for it in about], **detail)
