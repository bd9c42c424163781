"""What a caller sends to be stored, and what it gets back."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from memories.places import NamedPlace, Place
from memories.redaction.redactor import Redactor
from memories.storage import writing
from memories.storage.proposals import Proposed
from memories.storage.records import Record
from orgtree.errors import Invalid


@dataclass(frozen=True)
class Draft:
    content: str
    naming: NamedPlace = field(default_factory=NamedPlace)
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
