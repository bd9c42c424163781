"""Listing memories: those of a selection by when they occurred, and those of a region in the order of their commits."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from memories.places import EVERYWHERE, Region
from memories.storage import records, shelves
from memories.storage.records import WHOLE_TENANT, Record
from memories.storage.selection import Filters, Selection
from memories.storage.shelves import memories_in_extent
from orgtree.ids import LAST_ID
from orgtree.storage.planning import IN_TENANT, PER_ROW, hashed
from orgtree.storage.sql import fetch, number_array

FEW_MEMORIES = 20_000  # so few are read from their shelves; more are dense enough to meet by walking through the tenant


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


@dataclass(frozen=True)
class Traits(Filters):
    out_of_recall: bool = False  # in a listing: every memory's last version, current or not, and no other trait


_UNEXPIRED = "(expires_at IS NULL OR expires_at > now())"
_LAST = f"""{_UNEXPIRED} AND (current OR NOT EXISTS (
    SELECT FROM memory_plugin.memory
    WHERE tenant_id = %(tenant)s AND first_version = m.first_version AND id > m.id AND {_UNEXPIRED} {PER_ROW}))"""


def last_committed(
    tenant_id: int, region: Region, traits: Traits, cursor: UUID | None, *, page: int, window: int
) -> tuple[list[Record], UUID | None]:
    """A page, and the cursor that goes on from there."""
    condition = _LAST if traits.out_of_recall else traits.condition()
    bounds = traits.parameters() | {"cursor": cursor or LAST_ID, "window": window, "limit": page + 1}
    found, following = walk(tenant_id, region, condition, bounds, backwards=True)
    ids = list(found)[:page]
    loaded = records.by_id(tenant_id, ids)
    return [loaded[key] for key in ids if key in loaded], found[ids[-1]] if len(found) > page else following


def walk(
    tenant_id: int, region: Region, condition: str, bounds: dict[str, Any], *, backwards: bool = False
) -> tuple[dict[int, UUID], UUID | None]:
    """The ids of the versions `m` that meet the condition, in the order of their commits; and where to go on, if more
    may follow. `bounds` has its parameters, a `cursor`, a `limit`, and a `window`: the most versions to look at."""
    beyond, order = ("uuid < %(cursor)s", "uuid DESC") if backwards else ("uuid > %(cursor)s", "uuid")
    in_tenant = f"""FROM memory_plugin.memory
        WHERE tenant_id = %(tenant)s AND {WHOLE_TENANT} AND {beyond} ORDER BY {order}"""
    source, are_few, bounds = f"SELECT * {in_tenant} LIMIT %(window)s", False, bounds | {"tenant": tenant_id}
    if region != EVERYWHERE:
        sizes = dict(shelves.of_region(tenant_id, region).values_list("id", "memory_count"))
        bounds["shelves"], condition = number_array(sizes), f"{condition} AND shelf_id IN {hashed('shelves')}"
        if are_few := sum(sizes.values()) <= min(bounds["window"], FEW_MEMORIES):
            source = f"""SELECT m.* FROM unnest(%(shelves)s::bigint[]) shelf, LATERAL (
                SELECT * FROM memory_plugin.memory WHERE shelf_id = shelf AND {IN_TENANT} AND {beyond} {PER_ROW}
            ) m ORDER BY {order} {PER_ROW}"""
    found = fetch(f"SELECT id, uuid FROM ({source}) m WHERE {condition} ORDER BY {order} LIMIT %(limit)s", **bounds)
    if len(found) == bounds["limit"]:
        return dict(found), found[-1][1]
    edge = [] if are_few else fetch(f"SELECT uuid {in_tenant} OFFSET %(window)s - 1 LIMIT 1", **bounds)
    return dict(found), edge[0][0] if edge else None
