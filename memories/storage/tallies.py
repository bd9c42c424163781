"""Counting memories by user, by project, or by a field of their metadata."""

from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

from memories.places import Region
from memories.storage.selection import Selection
from memories.storage.shelves import Extent, ShelfKey, memories_in_extent, shelves_near
from memories.storage.where import FieldPath, field_sql
from orgtree.storage.sql import fetch


class Tally(NamedTuple):
    value: Any
    memories: int
    position: str  # what the tallies are sorted by, and the next page begins after


def of_level(
    tenant_id: int, regions: Sequence[Region], level: Literal["user", "project"], after: str, limit: int
) -> list[Tally]:
    """Shelves keep the counts, so no memory is read. The regions must hold whole shelves."""
    source, parameters = shelves_near(regions)
    name = f's."{level}" COLLATE "C"'
    rows = fetch(
        f"""SELECT {name}, sum(s.memory_count)::bigint {source}
            AND (n.expires_at IS NULL OR n.expires_at > now()) AND {name} > %(after)s
            GROUP BY 1 ORDER BY 1 LIMIT %(limit)s""",
        tenant=tenant_id,
        after=after,
        limit=limit,
        **parameters,
    )
    return [Tally(name, memories, name) for name, memories in rows]


def of_field(selection: Selection, path: FieldPath, after: str, limit: int) -> list[Tally]:
    """Strings, numbers, true and false."""
    field, steps = field_sql(path, "field")
    condition = f"{selection.filters.condition()} AND jsonb_typeof({field}) IN ('string', 'number', 'boolean')"
    rows = fetch(
        f"""SELECT value, memories, value::text COLLATE "C" FROM (
                SELECT value, count(*) AS memories FROM ({memories_in_extent(f"{field} AS value", condition)}) m
                GROUP BY value
            ) v WHERE value::text COLLATE "C" > %(after)s ORDER BY 3 LIMIT %(limit)s""",
        tenant=selection.tenant_id,
        after=after,
        limit=limit,
        **steps,
        **selection.extent.parameters(),
        **selection.filters.parameters(),
    )
    return [Tally(*row) for row in rows]


def users_like(tenant_id: int, region: Region, name: str, limit: int) -> list[str]:
    """Those that begin or end like the name: itself first, then its other spellings, then the nearest in length."""
    source, parameters = shelves_near([region])
    plain, wanted = 'lower(btrim(s."user"))', "lower(btrim(%(name)s::text))"
    rows = fetch(
        f"""SELECT s."user" {source} AND s."user" <> ''
                AND (left({plain}, 2) = left({wanted}, 2) OR right({plain}, 2) = right({wanted}, 2))
            GROUP BY 1 ORDER BY s."user" <> %(name)s, {plain} <> {wanted}, left({plain}, 3) <> left({wanted}, 3),
                abs(length(s."user") - length(%(name)s)), 1
            LIMIT %(limit)s""",
        tenant=tenant_id,
        name=name,
        limit=limit,
        **parameters,
    )
    return [user for (user,) in rows]


def versions_in(tenant_id: int, region: Region, without: Collection[str] = ()) -> int:
    """As an erasure counts: replaced, retracted and expired ones too. `without` names namespaces."""
    source, parameters = shelves_near([region])
    extent = Extent()
    for shelf_id, *key in fetch(
        f'SELECT s.id, n.address, s."user", s.project {source}', tenant=tenant_id, **parameters
    ):
        if key[0] not in without:
            extent.add(shelf_id, ShelfKey(*key), [region])
    sql = f"SELECT count(*) FROM ({memories_in_extent('id', 'true')}) m"
    return fetch(sql, tenant=tenant_id, **extent.parameters())[0][0]
