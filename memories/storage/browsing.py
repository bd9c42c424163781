"""Listing a whole tenant's memories in the order of their commits."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from memories.places import Region
from memories.storage import records
from memories.storage.records import WHOLE_TENANT, Record
from memories.storage.selection import Filters
from memories.storage.shelves import shelves_near
from orgtree.ids import LAST_ID
from orgtree.storage.planning import IN_TENANT, PER_ROW, hashed
from orgtree.storage.sql import fetch


@dataclass(frozen=True)
class Traits(Filters):
    session: str = ""
    author: str = ""  # a name, an id or a home
    out_of_recall: bool = False  # in a listing: every memory's last version, current or not, and no other trait

    def __bool__(self) -> bool:
        return super().__bool__() or bool(self.session or self.author)

    def parameters(self) -> dict[str, Any]:
        return super().parameters() | {"session": self.session, "author": self.author}

    def condition(self) -> str:
        tests = {
            "session": " AND session = %(session)s",
            "author": " AND %(author)s IN (author_name, author_id, author_home)",
        }
        return super().condition() + "".join(test for name, test in tests.items() if getattr(self, name))


def newest(
    tenant_id: int, region: Region, traits: Traits, cursor: UUID | None, *, page: int, window: int
) -> tuple[list[Record], UUID | None]:
    """A page, from a look at no more than `window` memories, and the cursor that goes on from there."""
    parameters = traits.parameters()
    parameters |= {"tenant": tenant_id, "before": cursor or LAST_ID, "window": window, "limit": page + 1}
    condition, few = _LAST if traits.out_of_recall else traits.condition(), False
    if region != Region(None, None):
        source, wanted = shelves_near([region])
        if region.path:
            wanted["projects"] = list(region.path)  # without the shelves that have no project
        [(parameters["shelves"], count)] = fetch(
            f"SELECT coalesce(array_agg(s.id), '{{}}')::text, coalesce(sum(memory_count), 0) {source}",
            tenant=tenant_id,
            **wanted,
        )
        condition += f" AND shelf_id IN {hashed('shelves')}"
        few = count <= window // 10
    # A few shelves are read whole. Otherwise matches are dense enough to meet by walking back through the tenant.
    candidates = _ON_SHELVES if few else f"SELECT * {_OLDER} LIMIT %(window)s"
    rows = fetch(
        f"SELECT id, uuid FROM ({candidates}) m WHERE {condition} ORDER BY uuid DESC LIMIT %(limit)s", **parameters
    )
    if len(rows) > page:
        following = rows[page - 1][1]
    else:
        edge = [] if few else fetch(f"SELECT uuid {_OLDER} OFFSET %(window)s - 1 LIMIT 1", **parameters)
        following = edge[0][0] if edge else None
    loaded = records.by_id(tenant_id, [memory_id for memory_id, _ in rows[:page]])
    return [loaded[memory_id] for memory_id, _ in rows if memory_id in loaded], following


_UNEXPIRED = "(expires_at IS NULL OR expires_at > now())"
_LAST = f"""{_UNEXPIRED} AND (current OR NOT EXISTS (
    SELECT FROM memory_plugin.memory
    WHERE tenant_id = %(tenant)s AND first_version = m.first_version AND id > m.id AND {_UNEXPIRED} {PER_ROW}))"""
_OLDER = f"""
    FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND {WHOLE_TENANT} AND uuid < %(before)s ORDER BY uuid DESC
"""
_ON_SHELVES = f"""
    SELECT m.* FROM unnest(%(shelves)s::bigint[]) shelf,
        LATERAL (SELECT * FROM memory_plugin.memory WHERE shelf_id = shelf AND {IN_TENANT} {PER_ROW}) m
    WHERE uuid < %(before)s
"""
