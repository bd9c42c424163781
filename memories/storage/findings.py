"""Conflicts and duplicates: the links that are sure enough to show, between versions that are both current."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from memories.places import Region
from memories.search.judging import LIKELY, SURE, Relation
from memories.storage.shelves import shelves_near
from orgtree.storage.planning import IN_TENANT, hashed
from orgtree.storage.sql import execute, fetch, number_array

EVERYWHERE = Region(None, None)


class Pair(NamedTuple):
    older_id: int
    newer_id: int


class Bounds(NamedTuple):
    """Shelves' ids. None is every one in the tenant."""

    about: list[int] | None  # one end is here
    readable: list[int] | None  # and both are here

    @classmethod
    def of(cls, tenant_id: int, about: Region, readable: Region) -> "Bounds":
        return cls(shelf_ids(tenant_id, about), shelf_ids(tenant_id, readable))

    def sql(self) -> str:
        ends = ("older_shelf_id", "newer_shelf_id")
        tests = ["tenant_id = %(tenant)s AND is_open AND relation = %(relation)s"]
        if self.about is not None:
            tests.append("({})".format(" OR ".join(f"{end} IN {hashed('about')}" for end in ends)))
        if self.readable is not None:
            tests += [f"{end} IN {hashed('readable')}" for end in ends]
        return " AND ".join(tests)

    def parameters(self) -> dict[str, str]:
        return {name: number_array(ids or ()) for name, ids in self._asdict().items()}


def shelf_ids(tenant_id: int, region: Region) -> list[int] | None:
    if region == EVERYWHERE:
        return None
    source, parameters = shelves_near([region])
    return [shelf_id for (shelf_id,) in fetch(f"SELECT s.id {source}", tenant=tenant_id, **parameters)]


def newest(tenant_id: int, bounds: Bounds, relation: Relation, limit: int, offset: int = 0) -> list[Pair]:
    sql = f"""SELECT older_id, newer_id FROM memory_plugin.link WHERE {bounds.sql()}
              ORDER BY newer_id DESC, older_id DESC LIMIT %(limit)s OFFSET %(offset)s"""
    rows = fetch(sql, tenant=tenant_id, relation=relation, limit=limit, offset=offset, **bounds.parameters())
    return list(map(Pair._make, rows))


def count_conflicts(tenant_id: int, bounds: Bounds) -> int:
    sql = f"SELECT count(*) FROM memory_plugin.link WHERE {bounds.sql()}"
    return fetch(sql, tenant=tenant_id, relation="changes", **bounds.parameters())[0][0]


def conflicts_by_ends(tenant_id: int, bounds: Bounds) -> Counter[tuple[str, str]]:
    """By the namespaces of the two ends."""
    sql = f"SELECT older_shelf_id, newer_shelf_id, count(*) FROM memory_plugin.link WHERE {bounds.sql()} GROUP BY 1, 2"
    rows = fetch(sql, tenant=tenant_id, relation="changes", **bounds.parameters())
    source, _ = shelves_near([EVERYWHERE])
    addresses = dict(fetch(f"SELECT s.id, n.address {source}", tenant=tenant_id))
    counts = Counter[tuple[str, str]]()
    for older, newer, count in rows:
        if older in addresses and newer in addresses:
            counts[addresses[older], addresses[newer]] += count
    return counts


def refresh(tenant_id: int, ids: Iterable[int]) -> None:
    """Opens the links of these versions that now deserve it."""
    execute(_REFRESH, tenant=tenant_id, ids=number_array(ids))


def close(tenant_id: int, ids: Iterable[int]) -> None:
    """For versions that stopped being current while another transaction held their links."""
    for memory_id in ids:
        execute(close_sql(), tenant=tenant_id, id=memory_id)


def close_sql() -> str:
    """Closes the links of the version `id`."""
    return f"""UPDATE memory_plugin.link SET is_open = false
               WHERE ctid = ANY(ARRAY(SELECT ctid FROM ({_links_of("%(id)s")}) l WHERE is_open::int = 1))"""


def keep_both(tenant_id: int, ids: Sequence[int], kept: bool = True) -> int:
    """Marks or unmarks the links among these versions, and says how many that changed."""
    changed = execute(_KEEP, tenant=tenant_id, ids=number_array(ids), kept=kept)
    refresh(tenant_id, ids)
    return changed


def _end(name: str) -> str:
    return f"""LATERAL (
        SELECT m.shelf_id, m.current, (SELECT "user" FROM memory_plugin.shelf WHERE id = m.shelf_id AND {IN_TENANT})
        FROM memory_plugin.memory m WHERE id = found.{name}_id AND {IN_TENANT} LIMIT 1) {name}"""


def _links_of(memory_id: str) -> str:
    """SQL for the links from and to a version. It passes over one that is being changed or erased, since a link's ends
    are under different locks and waiting could deadlock."""
    return f"""SELECT ctid, * FROM memory_plugin.link WHERE (older_id = {memory_id} OR newer_id = {memory_id})
               AND {IN_TENANT} FOR NO KEY UPDATE SKIP LOCKED"""


# One user's copy of a shared fact is no duplicate: merging them would change who reads what.
_REFRESH = f"""
    UPDATE memory_plugin.link l SET is_open = true, older_shelf_id = older.shelf_id, newer_shelf_id = newer.shelf_id
    FROM unnest(%(ids)s::bigint[]) key, LATERAL ({_links_of("key")}) found, {_end("older")}, {_end("newer")}
    WHERE l.ctid = found.ctid AND older.current AND newer.current AND NOT found.kept_both AND NOT found.is_open
      AND CASE found.relation WHEN 'changes' THEN found.confidence >= {LIKELY}
                              ELSE found.confidence >= {SURE} AND older."user" = newer."user" END
"""
_KEEP = f"""
    UPDATE memory_plugin.link SET kept_both = %(kept)s, is_open = false
    WHERE older_id = ANY(%(ids)s::bigint[]) AND newer_id = ANY(%(ids)s::bigint[]) AND {IN_TENANT}
      AND kept_both <> %(kept)s
"""
