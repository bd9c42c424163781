from uuid import UUID

from django.utils import timezone

from memories import limits, policy
from memories.actions.commit import Committed
from memories.actions.expire import settle_replacements
from memories.actions.propose import propose_change
from memories.actions.read import as_seen_by, moved_copy, readable, why_not_current
from memories.redaction.redactor import redact
from memories.storage import shelves, writing
from memories.storage.proposals import Action
from memories.storage.records import Author, Record, Retraction
from orgtree.acting import audit
from orgtree.callers import Caller
from orgtree.errors import Conflict
from orgtree.storage.locks import join_writers
from orgtree.tree.lookup import Tree


def retract(caller: Caller, memory_id: UUID, reason: str = "") -> Committed:
    """Takes a memory out of recall and leaves it in history. It creates no version."""
    settle_replacements(caller.tenant_id)
    return retract_settled(caller, memory_id, reason)


def retract_settled(caller: Caller, memory_id: UUID, reason: str) -> Committed:
    """For a transaction that holds shelves' locks already, where settling would take others out of order."""
    reason, redacted = redact(reason, limits.REASON) if caller.settings.redact_secrets else (reason, [])
    with audit.acting(caller, "retract", about=[memory_id]):
        join_writers(caller.tenant_id)
        place = readable(caller, memory_id).place
        policy.require_retract(caller, Tree(caller), place)
        locked = shelves.lock_to_commit(caller.tenant_id, [place])
        record = readable(caller, memory_id)  # again, now that nobody else can change it
        policy.require_unlocked(caller, record.place, record.locked)
        if record.current and policy.must_propose(caller, bool(locked.reviewed)):
            return Committed.proposed(propose_change(caller, locked, Action.RETRACT, record, place, reason), redacted)
        if record.current:
            writing.retract(caller.tenant_id, record.id, Retraction(timezone.now(), Author.of(caller), reason or None))
        elif not is_retracted_by(caller, record) or moved_copy(caller, record):
            raise Conflict(why_not_current(record))
        audit.record(
            caller,
            "retract",
            namespaces=[place.namespace],
            users=[place.user],
            memory_ids=[memory_id],
            lasting=True,
            repeat=not record.current,
            redacted=redacted,
        )
        return Committed(as_seen_by(caller, readable(caller, memory_id)), False, redacted)


def is_retracted_by(caller: Caller, record: Record) -> bool:
    return record.retraction is not None and record.retraction.by.identity == Author.of(caller).identity
