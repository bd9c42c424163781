"""Reading one memory by id: itself, its versions, and the worker's guesses about it."""

from typing import NamedTuple
from uuid import UUID

from memories import limits, policy
from memories.actions.steps import acting_afresh, as_seen_by, readable, record_about
from memories.search.freshness import Link
from memories.search.judging import LIKELY, Relation
from memories.storage import links, records
from memories.storage.records import Record
from orgtree.callers import Caller
from orgtree.errors import NotFound

GUESSES_SHOWN = 20


class History(NamedTuple):
    versions: list[Record]  # one page, oldest first
    ids: list[UUID]  # of every version, oldest first
    start: int  # the page's place among them
    stop: int

    @property
    def previous(self) -> UUID | None:
        return self.ids[self.start - 1] if self.start else None

    @property
    def next(self) -> UUID | None:
        return self.ids[self.stop] if self.stop < len(self.ids) else None


class Guess(NamedTuple):
    other: Record
    other_is_newer: bool
    relation: Relation
    confidence: float
    contradicts_rule: bool  # the older end is GLOBAL or locked, and the newer one cannot outrank it


class Linked(NamedTuple):
    guesses: list[Guess]  # the surest first
    has_more: bool


def read_memory(caller: Caller, memory_id: UUID) -> Record:
    with acting_afresh(caller, "read"):
        record = readable(caller, memory_id)
        record_about(caller, "read", [record])
        return as_seen_by(caller, record)


def read_history(caller: Caller, memory_id: UUID, cursor: UUID | None = None, limit: int = limits.RESULTS) -> History:
    """From the oldest version, or from the `next` of an earlier page."""
    with acting_afresh(caller, "history"):
        ids = _versions(caller, memory_id)
        start = _position(ids, cursor) if cursor else 0
        return _page(caller, ids, start, start + limit)


def read_history_around(caller: Caller, memory_id: UUID, size: int) -> History:
    """The page that holds this version, where pages are counted from the newest."""
    with acting_afresh(caller, "history"):
        ids = _versions(caller, memory_id)
        stop = len(ids) - ids[::-1].index(memory_id) // size * size
        return _page(caller, ids, max(stop - size, 0), stop)


def read_newest(caller: Caller, memory_id: UUID) -> History:
    """A page of the newest version alone."""
    with acting_afresh(caller, "history"):
        ids = _versions(caller, memory_id)
        return _page(caller, ids, len(ids) - 1, len(ids))


def _versions(caller: Caller, memory_id: UUID) -> list[UUID]:
    """Versions share a place, so whoever may read one may read all."""
    ids = records.version_ids(caller.tenant_id, readable(caller, memory_id))
    if memory_id not in ids:
        raise NotFound("it has just expired or been erased", memory_ids=[memory_id])
    return ids


def _position(ids: list[UUID], cursor: UUID) -> int:
    """The cursor's version may have gone since. Ids begin with their time, so the page then starts at the next."""
    if cursor in ids:
        return ids.index(cursor)
    return next((position for position, uuid in enumerate(ids) if uuid > cursor), len(ids))


def _page(caller: Caller, ids: list[UUID], start: int, stop: int) -> History:
    loaded = records.by_uuid(caller.tenant_id, ids[start:stop])
    versions = [
        loaded[uuid]._replace(replaced_by=ids[after]) if after < len(ids) else as_seen_by(caller, loaded[uuid])
        for after, uuid in enumerate(ids[start:stop], start + 1)
        if uuid in loaded
    ]
    record_about(caller, "history", versions)
    return History(versions, ids, start, stop)


def read_links(caller: Caller, memory_id: UUID) -> Linked:
    """A link counts while both ends are current and unexpired, and the caller may read both."""
    with acting_afresh(caller, "links"):
        caller.require_overseer()
        record = readable(caller, memory_id)
        found = links.of_memory(caller.tenant_id, record, LIKELY, GUESSES_SHOWN + 1) if record.current else []
        guesses = [
            _guess(other, link) for other, link in found if other.current and policy.may_read(caller, other.place)
        ]
        if shown := guesses[:GUESSES_SHOWN]:
            record_about(caller, "links", [guess.other for guess in shown], of=memory_id)
        return Linked(shown, len(guesses) > GUESSES_SHOWN)


def _guess(other: Record, link: Link) -> Guess:
    contradicts_rule = link.upholds_rule and link.relation == "changes"
    return Guess(other, other.id == link.newer.id, link.relation, link.confidence, contradicts_rule)
