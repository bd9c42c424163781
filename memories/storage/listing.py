"""Listing and counting what a selection holds."""

from collections import Counter
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from memories.storage import records
from memories.storage.records import Record
from memories.storage.selection import Selection
from memories.storage.shelves import memories_in_extent
from orgtree.storage.sql import fetch


class Position(NamedTuple):
    """Where a listing stopped."""

    occurred_at: datetime
    uuid: UUID
    pinned: bool = False


def newest(
    selection: Selection, after: Position | None, limit: int, offset: int = 0
) -> tuple[list[Record], Position | None]:
    """A page of the pinned memories, newest first, and then the others; and where the next page begins."""
    columns, live = "id, occurred_at, uuid, pinned", selection.filters.condition()
    order = "occurred_at DESC, uuid DESC LIMIT %(limit)s"
    older = " AND (occurred_at, uuid) < (%(time)s, %(uuid)s)" if after else ""
    if after and not after.pinned:
        source = memories_in_extent(columns, f"{live} AND NOT pinned{older}", f"ORDER BY {order}")
    else:
        pinned = memories_in_extent(columns, f"{live} AND pinned{older}", f"ORDER BY {order}", prefix="pinned_")
        source = f"{pinned} UNION ALL {memories_in_extent(columns, f'{live} AND NOT pinned', f'ORDER BY {order}')}"
    rows = fetch(
        f"{source} ORDER BY pinned DESC, occurred_at DESC, uuid DESC OFFSET %(offset)s LIMIT %(page)s",
        tenant=selection.tenant_id,
        time=after and after.occurred_at,
        uuid=after and after.uuid,
        offset=offset,
        page=limit + 1,
        limit=offset + limit + 1,
        **selection.extent.parameters(),
        **selection.pinned_extent.parameters("pinned_"),
        **selection.filters.parameters(),
    )
    page = {memory_id: Position(*position) for memory_id, *position in rows[:limit]}
    return records.as_picked(selection.tenant_id, page), page[next(reversed(page))] if len(rows) > limit else None


def count_by_shelf(selection: Selection) -> Counter[int]:
    """How many memories the selection has on each shelf. Whole shelves keep their own counts."""
    counts = Counter({shelf: selection.shelves[shelf].memories for shelf in selection.whole})
    counts.subtract([expired.shelf_id for expired in selection.expired if expired.shelf_id in counts])
    if selection.picked.memories:
        picked = """SELECT shelf_id, count(*) FROM memory_plugin.memory
            WHERE tenant_id = %(tenant)s AND id = ANY(%(picked)s::bigint[]) GROUP BY shelf_id"""
        counts.update(dict(fetch(picked, **selection.parameters)))
    return counts
