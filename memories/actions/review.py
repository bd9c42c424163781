"""The queue of proposals, and deciding them. An approval takes the reviewer's right, and keeps the agent as author."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from django.utils import timezone

from memories import limits, policy
from memories.actions.amend import carry_over, store_version
from memories.actions.commit import retire
from memories.actions.propose import may_see, record_proposals, visible_proposal, visible_proposals
from memories.actions.steps import acting_afresh, as_seen_by, key_holders, readable, why_not_current
from memories.places import NamedPlace
from memories.redaction.redactor import Redactor
from memories.storage import proposals, records, shelves, writing
from memories.storage.proposals import Action, Proposed
from memories.storage.records import Record, Retraction
from orgtree.acting import audit
from orgtree.callers import Caller
from orgtree.errors import Conflict, NotFound
from orgtree.models import Event
from orgtree.storage.locks import hold_off_erasures
from orgtree.trail.events import EventFilter, list_events
from orgtree.tree.lookup import Tree

PAGE = 50
USER_PAGE = 100
DECISIONS = 500


class Queue(NamedTuple):
    proposals: list[Proposed]  # oldest first
    next: UUID | None


def list_proposals(caller: Caller, namespace: str = "", cursor: UUID | None = None) -> Queue:
    with acting_afresh(caller, "proposal.list"):
        policy.require_user(caller)
        region = policy.region_of_proposals(caller, namespace)
        found, following = proposals.oldest(caller.tenant_id, region, policy.erasable_author(caller), cursor, PAGE)
        shown = [_as_it_stands(caller, proposal) for proposal in found if may_see(caller, proposal)]
        record_proposals(caller, "proposal.list", shown)
        return Queue(shown, following)


def browse_proposed(caller: Caller, user: str, cursor: UUID | None = None) -> Queue:
    """What waits under one user, for them to see and for their export."""
    with audit.acting(caller, "proposal.list"):
        [region] = policy.reach_to_survey(caller, Tree(caller), NamedPlace.of(user=user)).regions
        found, following = proposals.oldest(caller.tenant_id, region, None, cursor, USER_PAGE)
        if shown := [proposal for proposal in found if may_see(caller, proposal)]:
            record_proposals(caller, "proposal.list", shown)
        return Queue(shown, following)


def read_proposal(caller: Caller, proposal_id: UUID) -> Proposed:
    with audit.acting(caller, "proposal.list"):
        proposal = _as_it_stands(caller, visible_proposal(caller, proposal_id))
        record_proposals(caller, "proposal.list", [proposal])
        return proposal


def find_proposed(caller: Caller, proposal_id: UUID) -> Proposed | None:
    """For an id that may be a memory's instead, so a miss is no denial."""
    with audit.acting(caller, "proposal.list"):
        if shown := visible_proposals(caller, [proposal_id]):
            record_proposals(caller, "proposal.list", shown)
        return next(iter(shown), None)


def decision_on(caller: Caller, proposal_id: UUID) -> Event | None:
    """Among the latest that the caller may see in the trail."""
    for action in ("proposal.approve", "proposal.reject"):
        for event in list_events(caller, EventFilter(action=action, outcome=Event.Outcome.ALLOWED), DECISIONS).events:
            if str(proposal_id) in event.detail.get("proposals", ()):
                return event
    return None


def approve(caller: Caller, proposal_id: UUID, replacing: Sequence[UUID] | None = None) -> Record:
    """The new version, or the retracted one. `replacing` is what the reviewer saw it replace: one version or none."""
    with acting_afresh(caller, "proposal.approve"):
        hold_off_erasures(caller.tenant_id)
        places, tree = _decidable(caller, proposal_id).places, Tree(caller)
        for place in places:
            policy.require_live(tree, place)
        locked = shelves.lock_to_commit(caller.tenant_id, places)
        proposal = _take(caller, proposal_id)  # again, now that nobody else can change its target
        name = (proposal.record.place, proposal.record.key or "")
        holder = key_holders(caller.tenant_id, locked, [name]).get(name)
        if proposal.follows_key:
            proposal = proposal._replace(target=holder)
        if replacing is not None and list(replacing) != ([proposal.target.uuid] if proposal.target else []):
            raise Conflict("What it would replace has changed. Look at it again.")
        if problem := obstacle(proposal):
            raise Conflict(problem)
        result = _carry_out(caller, proposal, holder, locked)
        _record_decision(caller, "proposal.approve", proposal, result.uuid)
        return as_seen_by(caller, result)


def reject(caller: Caller, proposal_id: UUID) -> None:
    with audit.acting(caller, "proposal.reject"):
        _record_decision(caller, "proposal.reject", _take(caller, proposal_id))


def obstacle(proposal: Proposed) -> str:
    """Why it can no longer be approved, if so."""
    if proposal.target and not proposal.target.current:
        return f"{why_not_current(proposal.target)} Reject this proposal."
    if proposal.target and proposal.target.locked:
        return "That memory is locked now, so no agent's change applies to it. Reject this proposal."
    return ""


def _carry_out(caller: Caller, proposal: Proposed, holder: Record | None, locked: shelves.Locked) -> Record:
    proposed, target = proposal.record, proposal.target
    if target and proposal.action == Action.MOVE:
        return carry_over(caller, proposed.author, target, proposed.place, locked).record
    if target and proposal.action == Action.RETRACT:
        redactor = Redactor(caller.settings.redact_secrets)  # the setting may be newer than the proposal
        reason = redactor.text(proposal.reason, limits.REASON) if proposal.reason else None
        writing.retract(caller.tenant_id, target.id, Retraction(timezone.now(), proposed.author, reason))
        return readable(caller, target.uuid)
    if repeats := writing.find_repeats(caller.tenant_id, proposed.author.node_id, [proposal.marks]):
        return next(iter(records.by_id(caller.tenant_id, repeats.values()).values()))  # sent again while review was off
    if target:
        retire(caller.tenant_id, target, holder)
    # It is committed now. It occurred when the agent said, or else when it was proposed.
    return store_version(caller, proposed.as_new(timezone.now(), target), locked, proposal.marks).record


def _as_it_stands(caller: Caller, proposal: Proposed) -> Proposed:
    if not proposal.follows_key:
        return proposal._replace(target=proposal.target and as_seen_by(caller, proposal.target))
    holder = records.holding_key(caller.tenant_id, proposal.record.place, proposal.record.key or "")
    return proposal._replace(target=holder, record=proposal.record._replace(supersedes=holder.uuid if holder else None))


def _decidable(caller: Caller, proposal_id: UUID) -> Proposed:
    caller.require_manager()  # before the look-up, so that an agent learns nothing from it
    proposal = visible_proposal(caller, proposal_id)
    policy.require_manage(caller, proposal.places)
    return proposal


def _take(caller: Caller, proposal_id: UUID) -> Proposed:
    """Of two who decide at once, one gets it."""
    proposal = _decidable(caller, proposal_id)
    if not proposals.remove(caller.tenant_id, [proposal_id]):
        raise NotFound("no such proposal waits for the caller", proposals=[proposal_id])
    return proposal


def _record_decision(caller: Caller, action: str, proposal: Proposed, *made: UUID) -> None:
    author = proposal.record.author.actor
    record_proposals(caller, action, [proposal], made, lasting=True, to=proposal.action, proposed_by=author._asdict())
