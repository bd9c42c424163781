"""Taking back what was done about a report, and bringing back a retracted memory."""

from typing import NamedTuple
from uuid import UUID

from django.utils import timezone

from memories import policy
from memories.actions.amend import bring_back
from memories.actions.health.settle import SETTLE, UNUSED, Consequences
from memories.actions.steps import acting_afresh, record_about
from memories.storage import erasing, findings, misses, records, shelves, writing
from memories.storage.records import Author, Record, Retraction
from orgtree.acting import audit
from orgtree.callers import Caller
from orgtree.errors import Conflict, NotFound
from orgtree.models import Event
from orgtree.storage.locks import hold_off_erasures
from orgtree.trail.events import EventFilter, list_events, read_event
from orgtree.tree.lookup import Tree

UNDO = "insight.undo"
NOTHING_TO_UNDO = "It was undone already, or its memories have changed since."
REMEMBERED = 100  # of the tenant's latest deeds, for a page's history


def recent_deeds(caller: Caller, namespace: str, limit: int) -> list[tuple[Event, bool]]:
    """Those at or below the namespace, newest first, each with whether it was undone."""
    with audit.acting(caller, "audit.list"):
        within = policy.reach_of_health(caller, Tree(caller), namespace).regions[0].namespaces
        deeds, undoings = (
            list_events(caller, EventFilter(action=action, outcome=Event.Outcome.ALLOWED), REMEMBERED).events
            for action in (SETTLE, UNDO)
        )
        undone = {event.detail.get("of") for event in undoings}
        here = [deed for deed in deeds if "kind" in deed.detail and (within is None or within & {*deed.namespaces})]
        return [(deed, str(deed.id) in undone) for deed in here[:limit]]


class _Reversal(NamedTuple):
    out: list[Record]  # what the deed added
    back: list[Record]  # what it retracted
    replaced: list[Record]  # what its correction superseded
    left: int  # unused memories that have been erased or changed since


def preview_undo(caller: Caller, event_id: UUID) -> Consequences:
    with acting_afresh(caller, UNDO):
        deed = _deed(caller, event_id)
        memories = _memories_of(caller, deed)
        out, back, replaced, _ = _reversal(deed, memories)
        record_about(caller, "insights", list(memories.values()))
        return Consequences(out, [*replaced, *back], [it for it in memories.values() if it.current and it not in out])


def undo(caller: Caller, event_id: UUID) -> int:
    """Restores all that the deed changed, or refuses. Only unused memories come back one by one: it says how many of
    those could not."""
    with acting_afresh(caller, UNDO):
        deed, tenant_id = _deed(caller, event_id), caller.tenant_id
        hold_off_erasures(tenant_id)  # or it could make an erased user's shelf again, and leave it empty
        locked = shelves.lock_to_commit(tenant_id, [memory.place for memory in _memories_of(caller, deed).values()])
        memories = _memories_of(caller, deed)  # again, now that nobody else can change them
        out, back, _, left = _reversal(deed, memories)
        for memory in out:
            _take_out(caller, memory)
        for memory in back:
            bring_back(caller, memory, locked)
        changed = len(out) + len(back)
        if deed.detail["kind"] == "kept all":
            changed += findings.keep_both(tenant_id, [memory.id for memory in memories.values()], kept=False)
        if "answer" in deed.detail:
            changed += misses.of_tenant(tenant_id).filter(answered_by=deed.detail["answer"]).update(answered_by=None)
        if not changed:
            raise Conflict(NOTHING_TO_UNDO)
        record_about(caller, UNDO, list(memories.values()), lasting=True, of=event_id, kind=deed.detail["kind"])
        return left


def _deed(caller: Caller, event_id: UUID) -> Event:
    caller.require_manager()
    deed = read_event(caller, event_id)
    if deed.action != SETTLE or "kind" not in deed.detail:
        raise NotFound("no such deed that the caller may see whole")
    return deed


def _memories_of(caller: Caller, deed: Event) -> dict[str, Record]:
    ids = [*deed.memory_ids, *map(UUID, filter(None, [deed.detail.get("answer")]))]
    memories = records.by_uuid(caller.tenant_id, ids)
    policy.require_settle(caller, Tree(caller), [memory.place for memory in memories.values()])
    return {str(uuid): memory for uuid, memory in memories.items()}


def _reversal(deed: Event, memories: dict[str, Record]) -> _Reversal:
    detail = deed.detail
    added = [memories[key] for key in detail["added"] if key in memories]
    if any(not memory.current and (not memory.retraction or memory.retraction.moved_to) for memory in added):
        raise Conflict("The memory that this added has been replaced or moved since, so the old ones are out of date.")
    replaced = [memories[key] for memory in added if (key := str(memory.supersedes)) in memories]
    if detail["kind"] == "corrected":
        if not added:
            raise Conflict(NOTHING_TO_UNDO)
        if not added[0].current:
            raise Conflict("The correction has been retracted since. Bring it back from its page first.")
        if not replaced:
            raise Conflict("The text that the correction replaced has been erased since, so it cannot come back.")
    # The time tells this deed's retractions from later ones.
    retracted = [memories[key] for key in detail["retracted"] if key in memories]
    back = [memory for memory in retracted if memory.retraction and memory.retraction.at.isoformat() == detail["at"]]
    left = len(detail["retracted"]) - len(back) - sum(memory.current for memory in retracted)
    if left and detail["kind"] != UNUSED:
        raise Conflict("A memory that this retracted has been erased or changed since, so it cannot come back.")
    return _Reversal([memory for memory in added if memory.current], back, replaced, left)


def _take_out(caller: Caller, memory: Record) -> None:
    if memory.supersedes:
        # Writing the old text anew would make it this caller's, and erasing by its author's token would then miss it.
        erased = erasing.erase(caller.tenant_id, [memory.id], always_restore=True)
        erased.record(caller, "erase", namespaces=[memory.place.namespace], cause="a correction was undone")
    else:
        undone = Retraction(timezone.now(), Author.of(caller), "Adding it was undone.")
        writing.retract(caller.tenant_id, memory.id, undone)
