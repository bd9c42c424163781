"""Counting memories by shelf, by user, by project, or by a field of their metadata."""

from collections import Counter
from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from django.db.models import Sum
from django.db.models.functions import Collate, Now

from memories.places import Region
from memories.storage.selection import Selection
from memories.storage.shelves import Extent, ShelfName, memories_in_extent, of_region, shelves_near
from memories.storage.where import FieldPath, field_sql
from orgtree.storage.sql import fetch


class Tally(NamedTuple):
    value: Any
    memories: int
    position: str  # what the tallies are sorted by, and the next page begins after


def of_level(tenant_id: int, region: Region, level: Literal["user", "project"], after: str, limit: int) -> list[Tally]:
    """Shelves keep the counts, so no memory is read. The region must hold whole shelves."""
    shelves = of_region(tenant_id, region).exclude(namespace__expires_at__lte=Now()).annotate(name=Collate(level, "C"))
    rows = shelves.filter(name__gt=after).values_list("name").annotate(Sum("memory_count")).order_by("name")
    return [Tally(name, memories, name) for name, memories in rows[:limit]]


def count_by_shelf(selection: Selection) -> Counter[int]:
    """How many memories the selection has on each shelf. Whole shelves keep their own counts."""
    counts = Counter({shelf: selection.shelves[shelf].memories for shelf in selection.whole})
    counts.subtract([expired.shelf_id for expired in selection.expired if expired.shelf_id in counts])
    if selection.picked.memories:
        picked = """SELECT shelf_id, count(*) FROM memory_plugin.memory
            WHERE tenant_id = %(tenant)s AND id = ANY(%(picked)s::bigint[]) GROUP BY shelf_id"""
        counts.update(dict(fetch(picked, **selection.parameters)))
    return counts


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
    shelves, extent = of_region(tenant_id, region).exclude(namespace__address__in=without), Extent()
    for shelf_id, *key in shelves.values_list("id", "namespace__address", "user", "project"):
        extent.add(shelf_id, ShelfName(*key), [region])
    sql = f"SELECT count(*) FROM ({memories_in_extent('id', 'true')}) m"
    return fetch(sql, tenant=tenant_id, **extent.parameters())[0][0]
