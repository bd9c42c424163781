"""How many memories there are, and how many wait for vectors. Shelves keep the counts, so no memory is read."""

from datetime import datetime
from typing import NamedTuple

from memories.places import Region
from memories.storage.shelves import shelves_near
from orgtree.core.callers import Caller
from orgtree.core.guards import inspecting
from orgtree.storage.sql import fetch

BACKLOG_COUNTED = 100_000


class Backlog(NamedTuple):
    waiting: int
    oldest: datetime | None
    failures: dict[str, int]  # by the exception's class

    @property
    def has_more(self) -> bool:
        return self.waiting == BACKLOG_COUNTED


def count_memories(caller: Caller, namespace: str = "") -> dict[str, int]:
    """Current versions by namespace, including any that have expired since the last sweep."""
    with inspecting(caller, "census"):
        source, parameters = shelves_near([Region(frozenset({namespace}) if namespace else None, None)])
        sql = f"SELECT n.address, sum(s.memory_count)::bigint {source} GROUP BY n.address"
        return dict(fetch(sql, tenant=caller.tenant_id, **parameters))


def read_backlog(caller: Caller) -> Backlog:
    with inspecting(caller, "census"):
        rows = fetch(
            """SELECT failure, count(*), min(queued_at)
               FROM (SELECT * FROM memories_pendingembedding WHERE tenant_id = %(tenant)s LIMIT %(limit)s) p
               GROUP BY failure""",
            tenant=caller.tenant_id,
            limit=BACKLOG_COUNTED,
        )
        return Backlog(
            sum(count for _, count, _ in rows),
            min((oldest for *_, oldest in rows), default=None),
            {failure: count for failure, count, _ in rows if failure},
        )
