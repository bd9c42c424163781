"""Reading a memory's versions, a page at a time. Versions share a place, so whoever may read one may read all."""

from typing import NamedTuple
from uuid import UUID

from memories import limits
from memories.actions.expire import settle_replacements
from memories.actions.read import as_seen_by, readable, record_read
from memories.storage import records
from memories.storage.records import Record
from orgtree.acting import audit
from orgtree.callers import Caller
from orgtree.errors import NotFound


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


def read_history(caller: Caller, memory_id: UUID, cursor: UUID | None = None, limit: int = limits.RESULTS) -> History:
    """From the oldest version, or from the `next` of an earlier page."""
    settle_replacements(caller.tenant_id)
    with audit.acting(caller, "history"):
        keys, ids = _versions(caller, memory_id)
        start = _position(ids, cursor) if cursor else 0
        return _page(caller, keys, ids, start, start + limit)


def read_history_around(caller: Caller, memory_id: UUID, size: int) -> History:
    """The page that holds this version, where pages are counted from the newest."""
    settle_replacements(caller.tenant_id)
    with audit.acting(caller, "history"):
        keys, ids = _versions(caller, memory_id)
        stop = len(ids) - ids[::-1].index(memory_id) // size * size
        return _page(caller, keys, ids, max(stop - size, 0), stop)


def read_newest(caller: Caller, memory_id: UUID) -> History:
    """A page of the newest version alone."""
    settle_replacements(caller.tenant_id)
    with audit.acting(caller, "history"):
        keys, ids = _versions(caller, memory_id)
        return _page(caller, keys, ids, len(ids) - 1, len(ids))


def _versions(caller: Caller, memory_id: UUID) -> tuple[list[int], list[UUID]]:
    found = dict(records.version_ids(caller.tenant_id, readable(caller, memory_id)))
    if memory_id not in found.values():
        raise NotFound("it has just expired or been erased", memory_ids=[memory_id])
    return list(found), list(found.values())


def _position(ids: list[UUID], cursor: UUID) -> int:
    """The cursor's version may have gone since. Ids begin with their time, so the page then starts at the next."""
    if cursor in ids:
        return ids.index(cursor)
    return next((position for position, uuid in enumerate(ids) if uuid > cursor), len(ids))


def _page(caller: Caller, keys: list[int], ids: list[UUID], start: int, stop: int) -> History:
    loaded = records.by_id(caller.tenant_id, keys[start:stop])
    versions = [
        loaded[key]._replace(replaced_by=ids[after]) if after < len(ids) else as_seen_by(caller, loaded[key])
        for after, key in enumerate(keys[start:stop], start + 1)
        if key in loaded
    ]
    record_read(caller, "history", versions)
    return History(versions, ids, start, stop)
