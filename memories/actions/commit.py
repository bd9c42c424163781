from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.utils import timezone

from memories import policy
from memories.actions.expire import settle_replacements
from memories.actions.read import readable, why_not_current
from memories.actions.similar import find_similar
from memories.places import Naming, Place
from memories.redaction import redact
from memories.storage import caps, records, shelves, writing
from memories.storage.records import Author, Record
from orgtree.core import audit
from orgtree.core.callers import Caller
from orgtree.core.errors import Conflict, Invalid
from orgtree.core.keys import new_id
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
    similar: bool = False  # also say what it may repeat or change
    keeps: tuple[str, ...] = ()  # the fields to take from the superseded version instead

    def fingerprint(self, place: Place) -> UUID:
        supplied = (self.content, sorted(self.tags), self.metadata, self.occurred_at, self.expires_at, self.supersedes)
        # Stored fingerprints predate pins, so only a pin adds to one.
        return writing.fingerprint(place, *supplied, *(["pinned"] if self.pinned else []))


class Committed(NamedTuple):
    record: Record
    created: bool  # false for a repeat
    redacted: list[str]  # the kinds of secret that were replaced in the draft
    similar: list[Record] | None = None  # if the draft asked


class _Allowed(NamedTuple):
    draft: Draft
    place: Place
    superseded: Record | None
    fingerprint: UUID
    redacted: list[str]


def commit(caller: Caller, drafts: Sequence[Draft]) -> list[Committed]:
    """Stores all of the drafts or none."""
    if any(draft.supersedes for draft in drafts):
        settle_replacements(caller.tenant_id)
    with audit.acting(caller, "commit"):
        tree = Tree(caller)
        allowed = [_authorize(caller, tree, draft) for draft in drafts]
        # With the shelves locked, simultaneous repeats and replacements take turns.
        shelf_ids = shelves.lock_to_commit(caller.tenant_id, (item.place for item in allowed))
        repeats = writing.find_repeats(caller.tenant_id, caller.home_id, (item.fingerprint for item in allowed))
        repeated = records.by_id(caller.tenant_id, repeats.values())
        stored = {fingerprint: repeated[memory_id] for fingerprint, memory_id in repeats.items()}

        now = timezone.now()
        new: dict[UUID, writing.NewVersion] = {}
        for item in allowed:
            if item.fingerprint not in stored and item.fingerprint not in new:
                if item.superseded and not writing.retire(caller.tenant_id, item.superseded.id):
                    latest = records.by_id(caller.tenant_id, [item.superseded.id]).get(item.superseded.id)
                    raise Conflict.field("supersedes", why_not_current(latest or item.superseded))
                # A microsecond apart, so that a batch keeps its order.
                record = _record(caller, item, now + timedelta(microseconds=len(new)))
                shelf_id = shelf_ids[shelves.ShelfKey.of(item.place)]
                new[item.fingerprint] = writing.NewVersion(record, shelf_id, item.fingerprint)
        caps.require_room(caller, len(new))
        stored.update(zip(new, writing.insert(caller.tenant_id, list(new.values())), strict=True))

        superseded = [version.record.supersedes for version in new.values() if version.record.supersedes]
        audit.record(
            caller,
            "commit",
            namespaces=(item.place.namespace for item in allowed),
            users=(item.place.user for item in allowed),
            memory_ids=(record.uuid for record in stored.values()),
            lasting=True,
            created=len(new),
            superseded=superseded,
            redacted=sorted({kind for item in allowed for kind in item.redacted}),
        )
    # After the transaction, so that no other commit to these shelves waits for the model.
    asking = {item.fingerprint: stored[item.fingerprint] for item in allowed if item.draft.similar}
    similar = dict(zip(asking, find_similar(caller, list(asking.values())), strict=True))
    return [
        Committed(
            stored[item.fingerprint],
            new.pop(item.fingerprint, None) is not None,
            item.redacted,
            similar[item.fingerprint] if item.draft.similar else None,
        )
        for item in allowed
    ]


def fingerprint_of(version: Record) -> UUID:
    """That of a commit which would make the version, so that its author's repeats are still recognised."""
    occurred_at = None if version.occurred_at == version.created_at else version.occurred_at
    return Draft(
        version.content,
        tags=version.tags,
        metadata=version.metadata,
        occurred_at=occurred_at,
        expires_at=version.expires_at,
        supersedes=version.supersedes,
        pinned=version.pinned,
    ).fingerprint(version.place)


def _authorize(caller: Caller, tree: Tree, draft: Draft) -> _Allowed:
    superseded = readable(caller, draft.supersedes, draft.naming.levels.get("user", "")) if draft.supersedes else None
    place = policy.place_to_commit(caller, tree, draft.naming, superseded.place if superseded else None)
    if draft.expires_at and draft.expires_at <= timezone.now():
        raise Invalid.field("expires_at", "Give a time in the future.")
    if superseded:
        draft = replace(draft, **{name: getattr(superseded, name) for name in draft.keeps})
    # Before the fingerprint, which would otherwise confirm a guess at the secret.
    content, redacted = redact(draft.content) if caller.settings.redact_secrets else (draft.content, [])
    if redacted:
        draft = replace(draft, content=content)
    return _Allowed(draft, place, superseded, draft.fingerprint(place), redacted)


def _record(caller: Caller, item: _Allowed, created_at: datetime) -> Record:
    draft, uuid = item.draft, new_id(created_at)
    return Record(
        place=item.place,
        author=Author.of(caller),
        id=0,
        uuid=uuid,
        content=draft.content,
        tags=draft.tags,
        metadata=draft.metadata,
        created_at=created_at,
        occurred_at=draft.occurred_at or created_at,
        expires_at=draft.expires_at,
        supersedes=draft.supersedes,
        first_version=item.superseded.first_version if item.superseded else uuid,
        current=True,
        embedded=False,
        pinned=draft.pinned,
    )
