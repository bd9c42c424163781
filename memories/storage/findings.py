"""Conflicts and duplicates: the links that are sure enough to show, between versions that are both current."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from memories.places import EVERYWHERE, Region
from memories.search.judging import LIKELY, SURE, Relation
from memories.storage import shelves
from orgtree.storage.planning import IN_TENANT, hashed
from orgtree.storage.sql import execute, fetch, number_array

Pair = tuple[int, int]  # the ids of an older version and a newer one


class Findings:
    """The open links that have an end in the region `about`, and both in `readable`."""

    def __init__(self, tenant_id: int, about: Region, readable: Region) -> None:
        self._tenant_id, self._shelves = tenant_id, {}
        self._source = "FROM memory_plugin.link WHERE tenant_id = %(tenant)s AND is_open AND relation = %(relation)s"
        for name, region, joint in (("about", about, "OR"), ("readable", readable, "AND")):
            if region != EVERYWHERE:
                self._shelves[name] = number_array(shelves.of_region(tenant_id, region).values_list("id", flat=True))
                self._source += f" AND (older_shelf_id IN {hashed(name)} {joint} newer_shelf_id IN {hashed(name)})"

    def newest(self, relation: Relation, limit: int, offset: int = 0) -> list[Pair]:
        page = "ORDER BY newer_id DESC, older_id DESC LIMIT %(limit)s OFFSET %(offset)s"
        return self._fetch("older_id, newer_id", page, relation=relation, limit=limit, offset=offset)

    def count_conflicts(self) -> int:
        return self._fetch("count(*)", relation="changes")[0][0]

    def conflicts_by_ends(self) -> Counter[tuple[str, str]]:
        """By the namespaces of the two ends."""
        rows = self._fetch("older_shelf_id, newer_shelf_id, count(*)", "GROUP BY 1, 2", relation="changes")
        addresses = dict(shelves.of_region(self._tenant_id, EVERYWHERE).values_list("id", "namespace__address"))
        counts = Counter[tuple[str, str]]()
        for older, newer, count in rows:
            if older in addresses and newer in addresses:
                counts[addresses[older], addresses[newer]] += count
        return counts

    def _fetch(self, columns: str, rest: str = "", **parameters: Any) -> list[Any]:
        return fetch(f"SELECT {columns} {self._source} {rest}", tenant=self._tenant_id, **self._shelves, **parameters)


def refresh(tenant_id: int, ids: Iterable[int]) -> None:
    """Opens the links of these versions that now deserve it."""
    execute(_REFRESH, tenant=tenant_id, ids=number_array(ids))


def close(tenant_id: int, ids: Iterable[int]) -> None:
    """For versions that stopped being current while another transaction held their links."""
    for memory_id in ids:
        execute(CLOSE, tenant=tenant_id, id=memory_id)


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


# For the links of the version `id`.
CLOSE = f"""UPDATE memory_plugin.link SET is_open = false
            WHERE {IN_TENANT}
              AND ctid = ANY(ARRAY(SELECT ctid FROM ({_links_of("%(id)s")}) l WHERE is_open::int = 1))"""
# One user's copy of a shared fact is no duplicate: merging them would change who reads what.
_REFRESH = f"""
    UPDATE memory_plugin.link l SET is_open = true, older_shelf_id = older.shelf_id, newer_shelf_id = newer.shelf_id
    FROM unnest(%(ids)s::bigint[]) key, LATERAL ({_links_of("key")}) found, {_end("older")}, {_end("newer")}
    WHERE l.{IN_TENANT} AND l.ctid = found.ctid
      AND older.current AND newer.current AND NOT found.kept_both AND NOT found.is_open
      AND CASE WHEN found.relation = 'changes' THEN found.confidence >= {LIKELY}
               ELSE found.confidence >= {SURE} AND older."user" = newer."user" END
"""
_KEEP = f"""
    UPDATE memory_plugin.link SET kept_both = %(kept)s, is_open = false
    WHERE older_id = ANY(%(ids)s::bigint[]) AND newer_id = ANY(%(ids)s::bigint[]) AND {IN_TENANT}
      AND kept_both <> %(kept)s
"""
