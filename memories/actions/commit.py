from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import compress
from typing import Any, NamedTuple
from uuid import UUID

from django.utils import timezone

from memories import policy
from memories.actions.expire import settle_replacements
from memories.actions.keys import Name, key_holders
from memories.actions.propose import propose, record_proposed
from memories.actions.read import as_seen_by, readable, why_not_current
from memories.actions.similar import find_similar
from memories.places import Naming, Place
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


@dataclass(frozen=True)
class Draft:
    content: str
    naming: Naming = field(default_factory=Naming)
    tags: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    occurred_at: datetime | None = None
    expires_at: datetime | None = None
    supersedes: UUID | None = None
    pinned: bool = False
    key: str | None = None
    locked: bool | None = None  # None keeps the superseded version's
    idempotency_key: str = ""  # makes a retry a repeat even after the memory has been replaced or retracted
    similar: bool = False  # also say what it may repeat or change
    verbatim: bool = False  # refuse it rather than replace a secret
    decoded: str = ""  # what it holds in an encoded form, in which no secret could be found or replaced
    keeps: tuple[str, ...] = ()  # the fields to take from the superseded version instead

    def cleaned_by(self, redactor: Redactor) -> "Draft":
        cleaned = redactor.memory(self.content, self.tags, self.metadata)
        if redactor.text(self.decoded) != self.decoded or (self.verbatim and redactor.kinds):
            kinds = ", ".join(redactor.kinds)
            raise Invalid.field("verbatim", f"It holds a secret ({kinds}), and this tenant stores none. Take it out.")
        return replace(self, **cleaned) if redactor.kinds else self

    def fingerprint(self, place: Place) -> UUID:
        supplied = (self.content, sorted(self.tags), self.metadata, self.occurred_at, self.expires_at, self.supersedes)
        # Stored fingerprints predate these, so only those that are given add to one.
        added = filter(None, [self.pinned and "pinned", self.key and {"key": self.key}, self.locked and "locked"])
        return writing.fingerprint(place, *supplied, *added)


class Committed(NamedTuple):
    record: Record
    created: bool  # false for a repeat
    redacted: list[str]  # the kinds of secret that were replaced in the draft
    similar: list[Record] | None = None  # if the draft asked
    proposal: Proposed | None = None  # it waits for review, and nothing is stored

    @classmethod
    def proposed(cls, proposal: Proposed, redacted: list[str]) -> "Committed":
        return cls(proposal.record, False, redacted, proposal=proposal)


class _Allowed(NamedTuple):
    draft: Draft
    place: Place
    superseded: Record | None
    redacted: list[str]


def commit(caller: Caller, drafts: Sequence[Draft]) -> list[Committed]:
    """Stores or proposes all of the drafts, or none."""
    if any(draft.supersedes for draft in drafts):
        settle_replacements(caller.tenant_id)
    return commit_settled(caller, drafts)


def commit_settled(caller: Caller, drafts: Sequence[Draft]) -> list[Committed]:
    """For a transaction that holds shelves' locks already, where settling would take others out of order."""
    about = [draft.supersedes for draft in drafts if draft.supersedes]
    with audit.acting(caller, "commit", about, lazily=True):
        if about:
            join_writers(caller.tenant_id)
        tree = Tree(caller)
        allowed = [_authorize(caller, tree, draft) for draft in drafts]
        # With the shelves locked, simultaneous repeats and replacements take turns.
        shelf_ids = shelves.lock_to_commit(caller.tenant_id, (item.place for item in allowed))
        stored: dict[int, Committed] = {}
        for positions in _rounds(allowed):
            stored.update(zip(positions, _store(caller, [allowed[at] for at in positions], shelf_ids), strict=True))
        batch = [stored[position] for position in range(len(drafts))]

        if proposed := [committed.proposal for committed in batch if committed.proposal]:
            record_proposed(caller, shelf_ids, proposed)
        successors = _record_stored(caller, [committed for committed in batch if not committed.proposal])
    # After the transaction, so that no other commit to these shelves waits for the model.
    asks = [draft.similar and not item.proposal for item, draft in zip(batch, drafts, strict=True)]
    asking = {item.record.id: item.record for item in compress(batch, asks)}
    similar = dict(zip(asking, find_similar(caller, list(asking.values())), strict=True))
    return [
        item._replace(
            record=item.record._replace(current=False, replaced_by=later)
            if (later := successors.get(item.record.uuid))
            else item.record,
            similar=similar[item.record.id] if is_asking else None,
        )
        for item, is_asking in zip(batch, asks, strict=True)
    ]


def _record_stored(caller: Caller, stored: list[Committed]) -> dict[UUID, UUID]:
    """Returns each replaced version's successor."""
    new = [committed.record for committed in stored if committed.created]
    successors = {record.supersedes: record.uuid for record in new if record.supersedes}
    if stored:
        audit.record(
            caller,
            "commit",
            namespaces=(committed.record.place.namespace for committed in stored),
            users=(committed.record.place.user for committed in stored),
            memory_ids=[*(committed.record.uuid for committed in stored), *successors],
            lasting=True,
            closing=True,
            created=len(new),
            superseded=list(successors),
            redacted=sorted({kind for committed in stored for kind in committed.redacted}),
        )
    return successors


def fingerprint_of(version: Record) -> UUID:
    """That of a commit which would make the version, so that its author's repeats are still recognised."""
    occurred_at = None if version.occurred_at == version.created_at else version.occurred_at
    return Draft(
        version.content,
        tags=version.tags,
        metadata=version.metadata,
        occurred_at=occurred_at,
        expires_at=version.expires_at,
        supersedes=None if version.key else version.supersedes,  # a key finds what to supersede by itself
        pinned=version.pinned,
        key=version.key,
        locked=version.locked,
    ).fingerprint(version.place)


def _authorize(caller: Caller, tree: Tree, draft: Draft) -> _Allowed:
    superseded = readable(caller, draft.supersedes, draft.naming.levels.get("user", "")) if draft.supersedes else None
    place = policy.place_to_commit(caller, tree, draft.naming, superseded.place if superseded else None)
    policy.require_unlocked(caller, place, bool(draft.locked))
    if draft.expires_at and draft.expires_at <= timezone.now():
        raise Invalid.field("expires_at", "Give a time in the future.")
    if superseded and superseded.key and not draft.key:
        draft = replace(draft, key=superseded.key)
    return _without_secrets(caller, _Allowed(draft, place, superseded, []))


def _without_secrets(caller: Caller, item: _Allowed) -> _Allowed:
    """Before the fingerprint, which would otherwise confirm a guess at the secret."""
    redactor = Redactor(caller.settings.redact_secrets)
    draft = item.draft.cleaned_by(redactor)
    return item._replace(draft=draft, redacted=sorted({*item.redacted, *redactor.kinds}))


def _rounds(allowed: list[_Allowed]) -> list[list[int]]:
    """The drafts' positions, in groups that name each key once, so that a later draft supersedes an earlier one."""
    rounds, uses = defaultdict(list), Counter[Name]()
    for position, item in enumerate(allowed):
        names = [(item.place, key) for key in (item.draft.key, item.superseded and item.superseded.key) if key]
        number = max((uses[name] for name in names), default=0)
        rounds[number].append(position)
        for name in names:
            uses[name] = number + 1
    return list(rounds.values())


def _store(caller: Caller, items: list[_Allowed], shelf_ids: shelves.Locked) -> list[Committed]:
    tenant_id, author = caller.tenant_id, Author.of(caller)
    holders = key_holders(tenant_id, shelf_ids, ((item.place, item.draft.key) for item in items))
    attempts = [_attempt(author, item) for item in items]
    items = [_following(caller, item, holders) for item in items]
    marks = [
        writing.Marks(item.draft.fingerprint(item.place), attempt)
        for item, attempt in zip(items, attempts, strict=True)
    ]
    repeats = writing.find_repeats(tenant_id, caller.home_id, marks)
    repeated = records.by_id(tenant_id, repeats.values())
    stored = {fingerprint: as_seen_by(caller, repeated[memory_id]) for fingerprint, memory_id in repeats.items()}

    # Their retries must find them too, whatever replaces them meanwhile.
    writing.note_attempts(tenant_id, {repeats[mark]: attempt for mark, attempt in marks if attempt and mark in repeats})

    now = timezone.now()
    new: dict[UUID, writing.NewVersion] = {}
    waiting: dict[UUID, Proposed] = {}
    for position, (item, mark) in enumerate(zip(items, marks, strict=True)):
        if mark.fingerprint in stored or mark.fingerprint in new:
            continue
        # A microsecond apart, so that a batch keeps its order.
        record = _record(author, item, now + timedelta(microseconds=position))
        if policy.must_propose(caller, item.place.namespace in shelf_ids.reviewed):
            waiting[mark.fingerprint] = _propose(caller, item, record, mark)
            continue
        if item.superseded:
            retire(tenant_id, item.superseded, holders.get((item.place, item.draft.key or "")))
        new[mark.fingerprint] = writing.NewVersion(record, shelf_ids[shelves.ShelfKey.of(item.place)], *mark)
    caps.require_room(caller, len(new))
    stored.update(zip(new, writing.insert(tenant_id, list(new.values())), strict=True))
    return [
        Committed.proposed(waiting[fingerprint], item.redacted)
        if fingerprint in waiting
        else Committed(stored[fingerprint], new.pop(fingerprint, None) is not None, item.redacted)
        for item, (fingerprint, _) in zip(items, marks, strict=True)
    ]


def _propose(caller: Caller, item: _Allowed, record: Record, marks: writing.Marks) -> Proposed:
    if item.superseded and not item.superseded.current:
        raise Conflict.field("supersedes", why_not_current(item.superseded))
    follows_key = bool(item.draft.key) and not item.draft.supersedes
    return propose(caller, Proposed(Action.COMMIT, record._replace(current=False), marks, item.superseded, follows_key))


def _following(caller: Caller, item: _Allowed, holders: Mapping[Name, Record]) -> _Allowed:
    """With the version that it replaces, whether its id or its key names that, and what it keeps from it."""
    old = item.superseded or holders.get((item.place, item.draft.key or ""))
    if not old:
        return item
    policy.require_unlocked(caller, old.place, old.locked, old.uuid)
    kept = {name: getattr(old, name) for name in item.draft.keeps}
    if item.draft.locked is None:
        kept["locked"] = old.locked
    item = item._replace(draft=replace(item.draft, **kept), superseded=old)
    return _without_secrets(caller, item) if kept.keys() & {"tags", "metadata"} else item  # they may hold secrets


def _attempt(author: Author, item: _Allowed) -> UUID | None:
    """Of the draft as it was sent, since what it keeps from a key's holder may change before a retry."""
    given = item.draft.idempotency_key
    return writing.fingerprint(author.identity, given, item.draft.fingerprint(item.place)) if given else None


def retire(tenant_id: int, old: Record, holder_of_key: Record | None) -> None:
    if not writing.retire(tenant_id, old.id):
        latest = records.by_id(tenant_id, [old.id]).get(old.id)
        raise Conflict.field("supersedes", why_not_current(latest or old))
    if holder_of_key and holder_of_key.id != old.id:
        raise Conflict.field("key", "Another memory at this place has the key. Leave out supersedes to replace it.")


def _record(author: Author, item: _Allowed, created_at: datetime) -> Record:
    draft, old, uuid = item.draft, item.superseded, new_id(created_at)
    return Record(
        place=item.place,
        author=author,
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
