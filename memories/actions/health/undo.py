"""Taking back what was done about a report, and bringing back a retracted memory."""

from uuid import UUID

from django.utils import timezone

from memories import policy
from memories.actions.expire import settle_replacements
from memories.actions.health.settle import SETTLE
from memories.actions.keys import key_holders
from memories.actions.read import readable, record_read
from memories.storage import erasing, findings, misses, records, shelves, writing
from memories.storage.records import Author, Record, Retraction
from orgtree.core import audit
from orgtree.core.callers import Caller
from orgtree.core.errors import Conflict, NotFound
from orgtree.models import Event
from orgtree.storage.locks import hold_off_erasures
from orgtree.trail.events import EventFilter, list_events, read_event
from orgtree.tree.lookup import Tree

UNDO = "insight.undo"
REMEMBERED = 100  # of the tenant's latest deeds, for a page's history


def recent_deeds(caller: Caller, namespace: str, limit: int) -> list[tuple[Event, bool]]:
    """Those at or below the namespace, newest first, each with whether it was undone."""
    with audit.acting(caller, "audit.list"):
        within = policy.regions_of_health(caller, Tree(caller), namespace)[0].regions[0].namespaces
        deeds, undoings = (
            list_events(caller, EventFilter(action=action, outcome=Event.Outcome.ALLOWED), REMEMBERED).events
            for action in (SETTLE, UNDO)
        )
        undone = {event.detail.get("of") for event in undoings}
        here = [deed for deed in deeds if "kind" in deed.detail and (within is None or within & {*deed.namespaces})]
        return [(deed, str(deed.id) in undone) for deed in here[:limit]]


def undo(caller: Caller, event_id: UUID) -> None:
    """It leaves alone whatever has been changed or erased since."""
    settle_replacements(caller.tenant_id)
    with audit.acting(caller, UNDO):
        caller.require_manager()
        hold_off_erasures(caller.tenant_id)  # or it could make an erased user's shelf again, and leave it empty
        deed = read_event(caller, event_id)
        if deed.action != SETTLE or "kind" not in deed.detail:
            raise NotFound("no such deed that the caller may see whole")
        ids = [*deed.memory_ids, *map(UUID, filter(None, [deed.detail.get("answer")]))]
        places = [memory.place for memory in records.by_uuid(caller.tenant_id, ids).values()]
        policy.require_settle(caller, Tree(caller), places)
        locked = shelves.lock_to_commit(caller.tenant_id, places)
        memories = {str(uuid): memory for uuid, memory in records.by_uuid(caller.tenant_id, ids).items()}
        if not _take_back(caller, deed, memories, locked):
            raise Conflict("It was undone already, or its memories have changed since.")
        record_read(caller, UNDO, list(memories.values()), lasting=True, of=event_id, kind=deed.detail["kind"])


def _take_back(caller: Caller, deed: Event, memories: dict[str, Record], locked: shelves.Locked) -> int:
    """Says how many things changed."""
    tenant_id, detail = caller.tenant_id, deed.detail
    if detail["kind"] == "kept all":
        return findings.keep_both(tenant_id, [memory.id for memory in memories.values()], kept=False)
    added = [memories[key] for key in detail["added"] if key in memories]
    if any(not memory.current and (not memory.retraction or memory.retraction.moved_to) for memory in added):
        raise Conflict("The memory that this added has been replaced or moved since, so the old ones are out of date.")
    added = [memory for memory in added if memory.current]
    # The time tells this deed's retractions from later ones.
    retracted = [memories[key] for key in detail["retracted"] if key in memories]
    back = [memory for memory in retracted if memory.retraction and memory.retraction.at.isoformat() == detail["at"]]
    for memory in back:
        _bring_back(caller, memory, locked)
    for memory in added:
        _take_out(caller, memory)
    reopened = misses.reopen(tenant_id, [UUID(detail["answer"])]) if "answer" in detail else 0
    return len(added) + len(back) + reopened


def _take_out(caller: Caller, memory: Record) -> None:
    if memory.supersedes:
        # Writing the old text anew would make it this caller's, and erasing by its author's token would then miss it.
        erased = erasing.erase(caller.tenant_id, [memory.id], always_restore=True)
        erased.record(caller, "erase", namespaces=[memory.place.namespace], cause="a correction was undone")
    else:
        undone = Retraction(timezone.now(), Author.of(caller), "Adding it was undone.")
        writing.retract(caller.tenant_id, memory.id, undone)


def reinstate(caller: Caller, memory_id: UUID) -> None:
    """Puts a retracted version back into recall."""
    settle_replacements(caller.tenant_id)
    with audit.acting(caller, "restore", about=[memory_id]):
        place = readable(caller, memory_id).place
        policy.require_settle(caller, Tree(caller), [place])
        locked = shelves.lock_to_commit(caller.tenant_id, [place])
        memory = readable(caller, memory_id)  # again, now that nobody else can change it
        if not memory.retraction:
            raise Conflict("That memory is not retracted.")
        _bring_back(caller, memory, locked)
        record_read(caller, "restore", [memory], lasting=True, restored=[memory_id], cause="brought back")


def _bring_back(caller: Caller, memory: Record, locked: shelves.Locked) -> None:
    if key_holders(caller.tenant_id, locked, [(memory.place, memory.key)]):
        raise Conflict("Another memory has taken the key of one that would come back. Retract that one first.")
    writing.make_current(caller.tenant_id, memory.id)
