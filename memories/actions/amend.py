"""Changing one stored memory without writing its text anew: retracting, moving, pinning, renewing and reinstating."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from uuid import UUID

from django.db.models.functions import Now
from django.utils import timezone

from memories import limits, policy
from memories.actions.drafts import Committed, fingerprint_of
from memories.actions.expire import uncover_replaced
from memories.actions.propose import propose_change
from memories.actions.steps import (
    as_seen_by,
    key_holders,
    moved_copy,
    readable,
    record_about,
    require_current,
    why_not_current,
)
from memories.models import Memory
from memories.places import NamedPlace, Place
from memories.redaction.redactor import Redactor, redact
from memories.storage import caps, moves, shelves, writing
from memories.storage.proposals import Action
from memories.storage.records import Author, Record, Retraction
from memories.storage.writing import RepeatMarks
from orgtree.acting import audit
from orgtree.callers import Caller
from orgtree.errors import Conflict, Invalid, NotFound
from orgtree.storage.locks import join_writers
from orgtree.tree.lookup import Tree


@contextmanager
def _amending(caller: Caller, action: str, memory_id: UUID, named_user: str = "") -> Iterator[Record]:
    """The memory tells the policy its place. It is read again once its shelf is locked, and nobody can change it."""
    with audit.acting(caller, action, about=[memory_id]):
        join_writers(caller.tenant_id)
        found = readable(caller, memory_id, named_user)
        policy.require_no_item(caller, found.place, found.key)
        yield found


def retract(caller: Caller, memory_id: UUID, reason: str = "", naming: NamedPlace | None = None) -> Committed:
    """Takes a memory out of recall and leaves it in history. It creates no version."""
    uncover_replaced(caller.tenant_id)
    return retract_under_locks(caller, memory_id, reason, naming)


def retract_under_locks(caller: Caller, memory_id: UUID, reason: str, naming: NamedPlace | None = None) -> Committed:
    """For a transaction that holds shelves' locks already, where uncovering would take others out of order."""
    reason, redacted = redact(reason, limits.REASON) if caller.settings.redact_secrets else (reason, [])
    with _amending(caller, "retract", memory_id) as found:
        policy.require_retract(caller, Tree(caller), found.place, naming)
        locked = shelves.lock_to_commit(caller.tenant_id, [found.place])
        record = readable(caller, memory_id)
        policy.require_unlocked(caller, record.place, record.locked)
        if record.current and policy.must_propose(caller, bool(locked.reviewed)):
            proposal = propose_change(caller, locked, Action.RETRACT, record, record.place, reason)
            return Committed.proposed(proposal, redacted)
        if record.current:
            writing.retract(caller.tenant_id, record.id, Retraction(timezone.now(), Author.of(caller), reason or None))
        elif not _is_retracted_by(caller, record) or moved_copy(caller, record):
            raise Conflict(why_not_current(record))
        record_about(caller, "retract", [record], lasting=True, repeat=not record.current, redacted=redacted)
        return Committed(as_seen_by(caller, readable(caller, memory_id)), False, redacted)


def _is_retracted_by(caller: Caller, record: Record) -> bool:
    return record.retraction is not None and record.retraction.by.identity == Author.of(caller).identity


def move(caller: Caller, memory_id: UUID, naming: NamedPlace) -> Committed:
    """Commits a copy at the named place and retracts the original. Earlier versions stay behind."""
    if not (naming or naming.all_projects):
        raise Invalid.field("scope", "Say where to move it: give a scope or a namespace.")
    uncover_replaced(caller.tenant_id)
    named_user = naming.levels.get("user", "")
    with _amending(caller, "move", memory_id, named_user) as found:
        place = policy.place_to_move(caller, Tree(caller), naming, found.place)
        policy.require_no_item(caller, place, found.key)
        locked = shelves.lock_to_commit(caller.tenant_id, [found.place, place])
        old = readable(caller, memory_id, named_user)
        policy.require_unlocked(caller, old.place, old.locked)
        if old.current and policy.must_propose(caller, bool(locked.reviewed)):
            return Committed.proposed(propose_change(caller, locked, Action.MOVE, old, place), [])
        if old.current:
            moved = carry_over(caller, Author.of(caller), old, place, locked)
        elif _is_retracted_by(caller, old) and (copy := moved_copy(caller, old)) and copy.place == place:
            moved = Committed(as_seen_by(caller, copy), False, [])
        else:
            raise Conflict(why_not_current(old))
        record, created, redacted, *_ = moved
        record_about(caller, "move", [old, record], lasting=True, repeat=not created, redacted=redacted)
        return moved


def carry_over(
    caller: Caller, mover: Author, old: Record, place: Place, locked: shelves.Locked, at: datetime | None = None
) -> Committed:
    """A step of an action that has checked the caller and locked both shelves."""
    if key_holders(caller.tenant_id, locked, [(place, old.key)]):
        raise Conflict.field("key", "A memory at the new place has this one's key. Supersede or retract it.")
    copy = old._replace(place=place, author=mover).as_new(at or timezone.now())
    writing.retract(caller.tenant_id, old.id, Retraction(copy.created_at, mover, moved_to=copy.uuid))
    moved = store_version(caller, copy, locked)
    moves.note_origin(caller.tenant_id, copy.uuid, old.first_version)
    return moved


def store_version(
    caller: Caller, version: Record, locked: shelves.Locked, marks: RepeatMarks | None = None
) -> Committed:
    """For a text that is stored already, as a memory or a proposal, perhaps from when the tenant kept secrets."""
    redactor = Redactor(caller.settings.redact_secrets)
    version = version._replace(**redactor.memory(version.content, version.tags, version.metadata))
    if redactor.kinds or not marks:  # the earlier fingerprint would confirm a guess at the secret
        marks = RepeatMarks(fingerprint_of(version), None)
    caps.require_room(caller, 1)
    new = writing.NewVersion(version, locked[shelves.ShelfName.of(version.place)], *marks)
    return Committed(writing.insert(caller.tenant_id, [new])[0], True, redactor.kinds)


def pin(caller: Caller, memory_id: UUID, pinned: bool) -> Record:
    """Pins or unpins a current version in place. Its fingerprint stays, so its author's retry is still a repeat."""
    uncover_replaced(caller.tenant_id)
    with _amending(caller, "pin", memory_id) as found:
        policy.require_manage(caller, [found.place])
        shelves.lock_to_commit(caller.tenant_id, [found.place])
        require_current(record := readable(caller, memory_id))
        Memory.objects.filter(tenant=caller.tenant_id, id=record.id).update(pinned=pinned)
        record_about(caller, "pin", [record], lasting=True, before={"pinned": record.pinned}, after={"pinned": pinned})
        return record._replace(pinned=pinned)


def renew(caller: Caller, memory_id: UUID, expires_at: datetime) -> Record:
    """Puts off a current version's expiry, in place. It never brings one nearer, so a repeat is harmless."""
    with _amending(caller, "renew", memory_id) as found:
        policy.require_renew(caller, Tree(caller), found.place, found.author.node_id)
        locked = shelves.lock_to_commit(caller.tenant_id, [found.place])
        policy.require_unreviewed(caller, found.place, bool(locked.reviewed))
        require_current(record := readable(caller, memory_id))
        if record.expires_at and record.expires_at < expires_at:
            # It may have expired since the transaction began, and an earlier version have come back.
            unexpired = Memory.objects.filter(tenant=caller.tenant_id, id=record.id, expires_at__gt=Now())
            if not unexpired.update(expires_at=expires_at):
                raise NotFound("the memory has expired", memory_ids=[memory_id])
            record = record._replace(expires_at=expires_at)
        record_about(caller, "renew", [record], expires_at=record.expires_at)
        return record


def reinstate(caller: Caller, memory_id: UUID) -> None:
    """Puts a retracted version back into recall."""
    uncover_replaced(caller.tenant_id)
    with _amending(caller, "restore", memory_id) as found:
        policy.require_settle(caller, Tree(caller), [found.place])
        locked = shelves.lock_to_commit(caller.tenant_id, [found.place])
        record = readable(caller, memory_id)
        if not record.retraction:
            raise Conflict("That memory is not retracted.")
        bring_back(caller, record, locked)
        record_about(caller, "restore", [record], lasting=True, restored=[memory_id], cause="brought back")


def bring_back(caller: Caller, memory: Record, locked: shelves.Locked) -> None:
    """A step of an action that has checked the caller and locked the shelf."""
    if key_holders(caller.tenant_id, locked, [(memory.place, memory.key)]):
        raise Conflict("Another memory has taken the key of one that would come back. Retract that one first.")
    writing.make_current(caller.tenant_id, memory.id)
