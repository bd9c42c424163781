"""The queue of proposals, and deciding them. An approval takes the reviewer's right, and keeps the agent as author."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from django.utils import timezone

from memories import limits, policy
from memories.actions.commit import fingerprint_of, retire
from memories.actions.expire import settle_replacements
from memories.actions.keys import key_holders
from memories.actions.move import carry_over
from memories.actions.propose import record_about
from memories.actions.read import as_seen_by, readable, why_not_current
from memories.redaction.redactor import Redactor
from memories.storage import caps, proposals, records, shelves, writing
from memories.storage.proposals import Action, Proposed
from memories.storage.records import Record, Retraction
from memories.storage.selection import is_item
from orgtree.acting import audit
from orgtree.callers import Caller
from orgtree.errors import Conflict, NotFound
from orgtree.ids import new_id
from orgtree.models import Event
from orgtree.storage.locks import hold_off_erasures
from orgtree.trail.events import EventFilter, list_events
from orgtree.tree.lookup import Tree

PAGE = 50
DECISIONS = 500
Pending = Proposed


class Queue(NamedTuple):
    proposals: list[Proposed]  # oldest first
    next: UUID | None


def list_proposals(caller: Caller, namespace: str = "", cursor: UUID | None = None) -> Queue:
    settle_replacements(caller.tenant_id)
    with audit.acting(caller, "proposal.list"):
        policy.require_user(caller)
        region = policy.region_of_proposals(caller, namespace)
        found, following = proposals.oldest(caller.tenant_id, region, policy.erasable_author(caller), cursor, PAGE)
        shown = [_as_it_stands(caller, pending) for pending in found if _may_see(caller, pending)]
        record_about(caller, "proposal.list", shown)
        return Queue(shown, following)


def read_proposal(caller: Caller, proposal_id: UUID) -> Proposed:
    with audit.acting(caller, "proposal.list"):
        pending = _as_it_stands(caller, _visible(caller, proposal_id))
        record_about(caller, "proposal.list", [pending])
        return pending


def decision_on(caller: Caller, proposal_id: UUID) -> Event | None:
    """Among the latest that the caller may see in the trail."""
    for action in ("proposal.approve", "proposal.reject"):
        for event in list_events(caller, EventFilter(action=action, outcome=Event.Outcome.ALLOWED), DECISIONS).events:
            if str(proposal_id) in event.detail.get("proposals", ()):
                return event
    return None


def approve(caller: Caller, proposal_id: UUID, replacing: Sequence[UUID] | None = None) -> Record:
    """The new version, or the retracted one. `replacing` is what the reviewer saw it replace: one version or none."""
    settle_replacements(caller.tenant_id)
    with audit.acting(caller, "proposal.approve"):
        hold_off_erasures(caller.tenant_id)
        places, tree = _decidable(caller, proposal_id).places, Tree(caller)
        for place in places:
            policy.require_live(tree, place)
        locked = shelves.lock_to_commit(caller.tenant_id, places)
        pending = _take(caller, proposal_id)  # again, now that nobody else can change its target
        name = (pending.record.place, pending.record.key or "")
        holder = key_holders(caller.tenant_id, locked, [name]).get(name)
        if pending.follows_key:
            pending = pending._replace(target=holder)
        if replacing is not None and list(replacing) != ([pending.target.uuid] if pending.target else []):
            raise Conflict("What it would replace has changed. Look at it again.")
        if problem := obstacle(pending):
            raise Conflict(problem)
        result = _carry_out(caller, pending, holder, locked)
        _record_decision(caller, "proposal.approve", pending, result.uuid)
        return as_seen_by(caller, result)


def reject(caller: Caller, proposal_id: UUID) -> None:
    with audit.acting(caller, "proposal.reject"):
        _record_decision(caller, "proposal.reject", _take(caller, proposal_id))


def obstacle(pending: Proposed) -> str:
    """Why it can no longer be approved, if so."""
    if pending.target and not pending.target.current:
        return f"{why_not_current(pending.target)} Reject this proposal."
    if pending.target and pending.target.locked:
        return "That memory is locked now, so no agent's change applies to it. Reject this proposal."
    return ""


def _carry_out(caller: Caller, pending: Proposed, holder: Record | None, locked: shelves.Locked) -> Record:
    redactor = Redactor(caller.settings.redact_secrets)  # the setting may be newer than the proposal
    proposed, target = pending.record, pending.target
    if target and pending.action == Action.MOVE:
        return carry_over(caller, proposed.author, target, proposed.place, locked).record
    if target and pending.action == Action.RETRACT:
        reason = redactor.text(pending.reason, limits.REASON) if pending.reason else None
        writing.retract(caller.tenant_id, target.id, Retraction(timezone.now(), proposed.author, reason))
        return readable(caller, target.uuid)
    if repeats := writing.find_repeats(caller.tenant_id, proposed.author.node_id, [pending.marks]):
        return next(iter(records.by_id(caller.tenant_id, repeats.values()).values()))  # sent again while review was off
    if target:
        retire(caller.tenant_id, target, holder)
    caps.require_room(caller, 1)
    record = _as_version(pending)._replace(**redactor.memory(proposed.content, proposed.tags, proposed.metadata))
    # The proposal's fingerprint would confirm a guess at the secret.
    marks = writing.Marks(fingerprint_of(record), None) if redactor.kinds else pending.marks
    version = writing.NewVersion(record, locked[shelves.ShelfKey.of(proposed.place)], *marks)
    return writing.insert(caller.tenant_id, [version])[0]


def _as_version(pending: Proposed) -> Record:
    """It is committed now. It occurred when the agent said, or else when it was proposed."""
    now, old = timezone.now(), pending.target
    uuid = new_id(now)
    return pending.record._replace(
        uuid=uuid,
        created_at=now,
        current=True,
        supersedes=old.uuid if old else None,
        first_version=old.first_version if old else uuid,
    )


def _as_it_stands(caller: Caller, pending: Proposed) -> Proposed:
    if not pending.follows_key:
        return pending._replace(target=pending.target and as_seen_by(caller, pending.target))
    holder = records.holding_key(caller.tenant_id, pending.record.place, pending.record.key or "")
    return pending._replace(target=holder, record=pending.record._replace(supersedes=holder.uuid if holder else None))


def _may_see(caller: Caller, pending: Proposed) -> bool:
    record = pending.record
    if caller.user and not record.place.user and is_item(record.key, record.metadata):  # it may be about another
        return False
    return policy.may_see_proposal(caller, pending.places, record.author.node_id)


def _visible(caller: Caller, proposal_id: UUID) -> Proposed:
    pending = next(iter(proposals.by_id(caller.tenant_id, [proposal_id])), None)
    if pending is None or not _may_see(caller, pending):
        raise NotFound("no such proposal waits for the caller", proposals=[proposal_id])
    return pending


def _decidable(caller: Caller, proposal_id: UUID) -> Proposed:
    caller.require_manager()  # before the look-up, so that an agent learns nothing from it
    pending = _visible(caller, proposal_id)
    policy.require_decide(caller, pending.places)
    return pending


def _take(caller: Caller, proposal_id: UUID) -> Proposed:
    """Of two who decide at once, one gets it."""
    pending = _decidable(caller, proposal_id)
    if not proposals.remove(caller.tenant_id, [proposal_id]):
        raise NotFound("no such proposal waits for the caller", proposals=[proposal_id])
    return pending


def _record_decision(caller: Caller, action: str, pending: Proposed, *made: UUID) -> None:
    author = pending.record.author.actor
    record_about(caller, action, [pending], made, lasting=True, to=pending.action, proposed_by=author._asdict())
