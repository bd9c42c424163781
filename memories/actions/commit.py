from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import compress
from uuid import UUID

from django.utils import timezone

from memories import policy
from memories.actions.drafts import Committed, Draft
from memories.actions.expire import uncover_replaced
from memories.actions.propose import propose, record_proposed
from memories.actions.similar import find_similar
from memories.actions.steps import as_seen_by, key_holders, readable, record_at, why_not_current
from memories.places import Place
from memories.redaction.redactor import Redactor
from memories.storage import caps, records, shelves, writing
from memories.storage.proposals import Action, Proposed
from memories.storage.records import Author, Record
from orgtree.acting import audit
from orgtree.callers import Caller
from orgtree.errors import Conflict, Invalid
from orgtree.ids import new_id
from orgtree.storage.locks import join_writers
from orgtree.tree.lookup import Tree


@dataclass
class _Write:
    """One draft on its way through a commit."""

    draft: Draft
    place: Place
    superseded: Record | None
    redacted: list[str] = field(default_factory=list)
    attempt: UUID | None = None
    holder: Record | None = None  # of its key
    marks: writing.RepeatMarks = field(init=False)
    outcome: Committed = field(init=False)


def commit(caller: Caller, drafts: Sequence[Draft]) -> list[Committed]:
    """Stores or proposes all of the drafts, or none."""
    if any(draft.supersedes for draft in drafts):
        uncover_replaced(caller.tenant_id)
    batch = commit_under_locks(caller, drafts)
    # After the transaction, so that no other commit to these shelves waits for the model.
    asks = [draft.similar and not committed.proposal for committed, draft in zip(batch, drafts, strict=True)]
    asking = {committed.record.id: committed.record for committed in compress(batch, asks)}
    similar = dict(zip(asking, find_similar(caller, list(asking.values())), strict=True))
    return [
        committed._replace(similar=similar[committed.record.id]) if is_asking else committed
        for committed, is_asking in zip(batch, asks, strict=True)
    ]


def commit_under_locks(caller: Caller, drafts: Sequence[Draft]) -> list[Committed]:
    """The transaction alone, for an action that holds shelves' locks: uncovering would take more out of order."""
    tenant_id, about = caller.tenant_id, [draft.supersedes for draft in drafts if draft.supersedes]
    with audit.acting(caller, "commit", about):
        # Decide.
        if about:
            join_writers(tenant_id)
        tree = Tree(caller)
        writes = [_decide(caller, tree, draft) for draft in drafts]

        # Lock, so that simultaneous repeats and replacements come one after another.
        locked = shelves.lock_to_commit(tenant_id, (write.place for write in writes))

        for group in _naming_each_key_once(writes):
            # Compare with what is stored.
            holders = key_holders(tenant_id, locked, ((write.place, write.draft.key) for write in group))
            for write in group:
                _follow(caller, write, holders.get((write.place, write.draft.key or "")))
            fresh = _answer_repeats(caller, group)

            # Store, or propose.
            _store(caller, fresh, locked)

        # Record.
        if proposed := [write.outcome.proposal for write in writes if write.outcome.proposal]:
            record_proposed(caller, locked, proposed)
        if stored := [write for write in writes if not write.outcome.proposal]:
            _record_stored(caller, stored)
        return [write.outcome for write in writes]


def _decide(caller: Caller, tree: Tree, draft: Draft) -> _Write:
    superseded = readable(caller, draft.supersedes, draft.naming.levels.get("user", "")) if draft.supersedes else None
    place = policy.place_to_commit(caller, tree, draft.naming, superseded.place if superseded else None)
    policy.require_unlocked(caller, place, bool(draft.locked))
    if draft.expires_at and draft.expires_at <= timezone.now():
        raise Invalid.field("expires_at", "Give a time in the future.")
    policy.require_no_item(caller, place, draft.key, superseded.key if superseded else None)
    if superseded and superseded.key and not draft.key:
        draft = replace(draft, key=superseded.key)
    write = _Write(draft, place, superseded)
    _redact(caller, write)
    if given := draft.idempotency_key:
        # Of the draft as it was sent, since what it keeps from a key's holder may change before a retry.
        write.attempt = writing.fingerprint(Author.of(caller).identity, given, write.draft.fingerprint(place))
    return write


def _redact(caller: Caller, write: _Write) -> None:
    """Before any fingerprint, which would otherwise confirm a guess at the secret."""
    redactor = Redactor(caller.settings.redact_secrets)
    write.draft = write.draft.cleaned_by(redactor)
    write.redacted = sorted({*write.redacted, *redactor.kinds})


def _naming_each_key_once(writes: list[_Write]) -> Iterable[list[_Write]]:
    """Groups to be stored one after another, so that a later draft with a key supersedes an earlier one."""
    groups, uses = defaultdict(list), Counter[tuple[Place, str]]()
    for write in writes:
        names = [(write.place, key) for key in (write.draft.key, write.superseded and write.superseded.key) if key]
        number = max((uses[name] for name in names), default=0)
        groups[number].append(write)
        for name in names:
            uses[name] = number + 1
    return groups.values()


def _follow(caller: Caller, write: _Write, holder: Record | None) -> None:
    """Settles which version it replaces, whether its id or its key names that, and what it keeps from it."""
    write.holder, write.superseded = holder, write.superseded or holder
    if old := write.superseded:
        policy.require_unlocked(caller, old.place, old.locked, old.uuid)
        kept = {name: getattr(old, name) for name in write.draft.keeps}
        if write.draft.locked is None:
            kept["locked"] = old.locked
        write.draft = replace(write.draft, **kept)
        if kept.keys() & {"tags", "metadata"}:  # they may hold secrets
            _redact(caller, write)
    write.marks = writing.RepeatMarks(write.draft.fingerprint(write.place), write.attempt)


def _answer_repeats(caller: Caller, writes: list[_Write]) -> list[_Write]:
    """Returns those that repeat nothing."""
    ids = writing.find_repeats(caller.tenant_id, caller.home_id, [write.marks for write in writes])
    found = {key: as_seen_by(caller, record) for key, record in records.by_id(caller.tenant_id, ids.values()).items()}
    repeats = [(write, ids[write.marks.fingerprint]) for write in writes if write.marks.fingerprint in ids]
    for write, memory_id in repeats:
        write.outcome = Committed(found[memory_id], False, write.redacted)
    # Their retries must find them too, whatever replaces them meanwhile.
    writing.note_attempts(caller.tenant_id, {key: write.attempt for write, key in repeats if write.attempt})
    return [write for write in writes if write.marks.fingerprint not in ids]


def _store(caller: Caller, writes: list[_Write], locked: shelves.Locked) -> None:
    now, storing, new = timezone.now(), [], dict[UUID, writing.NewVersion]()
    for position, write in enumerate(writes):
        record = _as_record(caller, write, now + timedelta(microseconds=position))  # so that a batch keeps its order
        if policy.must_propose(caller, write.place.namespace in locked.reviewed):
            write.outcome = Committed.proposed(_propose(caller, write, record), write.redacted)
            continue
        storing.append(write)
        if write.marks.fingerprint not in new:  # or else it repeats an earlier draft of this batch
            if write.superseded:
                retire(caller.tenant_id, write.superseded, write.holder)
            shelf_id = locked[shelves.ShelfName.of(write.place)]
            new[write.marks.fingerprint] = writing.NewVersion(record, shelf_id, *write.marks)
    caps.require_room(caller, len(new))
    stored = dict(zip(new, writing.insert(caller.tenant_id, list(new.values())), strict=True))
    for write in storing:
        is_first = new.pop(write.marks.fingerprint, None) is not None
        write.outcome = Committed(stored[write.marks.fingerprint], is_first, write.redacted)


def _as_record(caller: Caller, write: _Write, created_at: datetime) -> Record:
    draft, old, uuid = write.draft, write.superseded, new_id(created_at)
    return Record(
        place=write.place,
        author=Author.of(caller),
        id=0,
        uuid=uuid,
        content=draft.content,
        tags=draft.tags,
        metadata=draft.metadata,
        created_at=created_at,
        occurred_at=draft.occurred_at or created_at,
        expires_at=draft.expires_at,
        supersedes=old.uuid if old else None,
        first_version=old.first_version if old else uuid,
        current=True,
        embedded=False,
        pinned=draft.pinned,
        key=draft.key,
        locked=bool(draft.locked),
    )


def _propose(caller: Caller, write: _Write, record: Record) -> Proposed:
    if write.superseded and not write.superseded.current:
        raise Conflict.field("supersedes", why_not_current(write.superseded))
    follows_key = bool(write.draft.key) and not write.draft.supersedes
    waiting = record._replace(current=False)
    return propose(caller, Proposed(Action.COMMIT, waiting, write.marks, write.superseded, follows_key))


def retire(tenant_id: int, old: Record, holder_of_key: Record | None) -> None:
    if not writing.retire(tenant_id, old.id):
        latest = records.by_id(tenant_id, [old.id]).get(old.id)
        raise Conflict.field("supersedes", why_not_current(latest or old))
    if holder_of_key and holder_of_key.id != old.id:
        raise Conflict.field("key", "Another memory at this place has the key. Leave out supersedes to replace it.")


def _record_stored(caller: Caller, writes: list[_Write]) -> None:
    """Also marks, in the outcomes, the versions that a later draft of the batch replaced."""
    new = [write.outcome.record for write in writes if write.outcome.created]
    successors = {record.supersedes: record.uuid for record in new if record.supersedes}
    for write in writes:
        if later := successors.get(write.outcome.record.uuid):
            replaced = write.outcome.record._replace(current=False, replaced_by=later)
            write.outcome = write.outcome._replace(record=replaced)
    stored = [write.outcome.record for write in writes]
    record_at(
        caller,
        "commit",
        [record.place for record in stored],
        memory_ids=[*(record.uuid for record in stored), *successors],
        lasting=True,
        created=len(new),
        superseded=list(successors),
        redacted=sorted({kind for write in writes for kind in write.redacted}),
    )
