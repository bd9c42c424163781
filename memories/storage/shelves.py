"""From places and regions to the shelves that store them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from memories.models import Namespace, Shelf
from memories.places import EVERYWHERE, Place, Region
from orgtree.addresses import CUSTOM, kind_of, slug_of
from orgtree.errors import Conflict, Forbidden
from orgtree.storage.locks import hold_off_erasures, join_writers
from orgtree.storage.planning import PER_ROW
from orgtree.storage.sql import execute, fetch, number_array

CHANGES_KEPT = 64


class ShelfName(NamedTuple):
    namespace: str
    user: str
    project: str

    @classmethod
    def of(cls, place: Place) -> "ShelfName":
        return cls(*place[:3])


@dataclass
class Extent:
    """Regions in terms of storage: whole shelves, and the parts of others that have a certain session and task."""

    whole: list[int] = field(default_factory=list)
    parts: list[tuple[int, str, str | None]] = field(default_factory=list)  # shelf, session, task (None is any)

    def add_all(self, keys: Mapping[int, ShelfName], regions: Sequence[Region]) -> dict[int, ShelfName]:
        """Returns the shelves of which it added anything. Thousands are quick, if the regions name no path."""
        added: dict[int, ShelfName] = {}
        for region in regions:
            if not region.path and region.with_narrower_paths:
                namespaces, users = region.namespaces, region.users
                added |= {
                    shelf_id: key
                    for shelf_id, key in keys.items()
                    if (namespaces is None or key.namespace in namespaces) and (users is None or key.user in users)
                }
        self.whole += added
        others = [shelf_id for shelf_id in keys if shelf_id not in added]
        return added | {shelf_id: keys[shelf_id] for shelf_id in others if self.add(shelf_id, keys[shelf_id], regions)}

    def add(self, shelf_id: int, key: ShelfName, regions: Sequence[Region]) -> bool:
        """Adds as much of the shelf as the regions hold, and says whether that is anything."""
        parts: set[tuple[str, str | None]] = set()
        for region in regions:
            session, task = (*region.path[1:], "", "")[:2]
            at_path = region.holds(Place(*key, session, task)) and region.path[:1] in ((), (key.project,))
            if at_path and not region.with_narrower_paths:
                parts.add((session, task))
            elif at_path:
                if len(region.path) <= 1:
                    self.whole.append(shelf_id)
                    return True
                parts.add((session, task or None))
            parts.update(above for above in (("", ""), (session, "")) if region.holds(Place(*key, *above)))
        self.parts += [
            (shelf_id, session, task) for session, task in parts if task is None or (session, None) not in parts
        ]
        return bool(parts)

    def parameters(self, prefix: str = "") -> dict[str, Any]:
        shelves, sessions, tasks = zip(*self.parts, strict=True) if self.parts else ((), (), ())
        return {
            f"{prefix}whole": number_array(self.whole),
            f"{prefix}part_shelves": number_array(shelves),
            f"{prefix}part_sessions": list(sessions),
            f"{prefix}part_tasks": list(tasks),
        }


def memories_in_extent(
    columns: str, condition: str, per_shelf: str = PER_ROW, prefix: str = "", split: Sequence[str] = ("true",)
) -> str:
    """SQL for the memories of an `Extent`, given its `parameters(prefix)` and `tenant`. The other arguments are SQL.
    A whole shelf is read once for each condition in `split`."""
    select = f"SELECT {columns} FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND {condition}"
    of_shelf = " UNION ALL ".join(f"({select} AND shelf_id = shelf AND {share} {per_shelf})" for share in split)
    return f"""
        SELECT m.* FROM unnest(%({prefix}whole)s::bigint[]) whole(shelf), LATERAL ({of_shelf}) m
        UNION ALL
        SELECT m.* FROM unnest(%({prefix}part_shelves)s::bigint[], %({prefix}part_sessions)s::text[],
                               %({prefix}part_tasks)s::text[]) part(shelf, in_session, in_task),
            LATERAL ({select} AND shelf_id = shelf AND session = in_session AND (in_task IS NULL OR task = in_task)
                     {per_shelf}) m
    """


def note_changed(ids: str) -> str:
    """SQL for an UPDATE of a shelf, given SQL for an array of the versions that leave search or come back to it."""
    listed = f"{ids} || last_changed"
    # Not a slice: one that an UPDATE assigns crashes Citus 14.0.
    newest = f"trim_array({listed}, greatest(cardinality({listed}) - {CHANGES_KEPT}, 0))"
    return f"changes = changes + cardinality({ids}), last_changed = {newest}"


THIS_CHANGED = note_changed("ARRAY[%(id)s::bigint]")


def near(region: Region, namespace: str = "namespace__address") -> Q:
    """For rows that have a namespace and a user, whatever their path."""
    wanted = {f"{namespace}__in": region.namespaces, "user__in": region.users}
    return Q(**{test: names for test, names in wanted.items() if names is not None})


def of_region(tenant_id: int, region: Region) -> QuerySet[Shelf]:
    """The shelves of the region's path and of narrower ones."""
    shelves = Shelf.objects.filter(near(region), tenant=tenant_id, namespace__tenant=tenant_id)
    return shelves.filter(project=region.path[0]) if region.path else shelves


def shelves_near(regions: Sequence[Region]) -> tuple[str, dict[str, Any]]:
    """A FROM and WHERE for namespaces `n` and shelves `s` that the regions might hold, and its parameters."""
    wanted = {
        "addresses": _union(region.namespaces for region in regions),
        "users": _union(region.users for region in regions),
        "projects": _union({region.path[0], ""} if region.path else None for region in regions),
    }
    tests = {
        "addresses": " AND n.address = ANY(%(addresses)s::text[])",
        "users": ' AND s."user" = ANY(%(users)s::text[])',
        "projects": " AND s.project = ANY(%(projects)s::text[])",
    }
    sql = """
        FROM memory_plugin.namespace n JOIN memory_plugin.shelf s ON s.namespace_id = n.id
        WHERE n.tenant_id = %(tenant)s AND s.tenant_id = %(tenant)s
    """
    return sql + "".join(tests[name] for name, names in wanted.items() if names is not None), wanted


def _union(sets: Iterable[Iterable[str] | None]) -> list[str] | None:
    names: set[str] = set()
    for some in sets:
        if some is None:
            return None
        names.update(some)
    return list(names)


# Everything locks shelves in this order, which is also how Python sorts their keys, so nothing deadlocks.
_IN_ORDER = 'ORDER BY n.address COLLATE "C", s."user" COLLATE "C", s.project COLLATE "C" FOR NO KEY UPDATE OF s'


def lock_regions(tenant_id: int, regions: Sequence[Region]) -> Extent:
    source, parameters = shelves_near(regions)
    extent = Extent()
    join_writers(tenant_id)
    for shelf_id, *key in fetch(
        f'SELECT s.id, n.address, s."user", s.project {source} {_IN_ORDER}', tenant=tenant_id, **parameters
    ):
        extent.add(shelf_id, ShelfName(*key), regions)
    return extent


def lock_shelves(tenant_id: int, shelf_ids: Iterable[int]) -> None:
    source, _ = shelves_near([EVERYWHERE])
    execute(
        f"SELECT {source} AND s.id = ANY(%(ids)s::bigint[]) {_IN_ORDER}", tenant=tenant_id, ids=number_array(shelf_ids)
    )


class Locked(dict[ShelfName, int]):
    """Shelves' ids, and which of their namespaces are under review."""

    def __init__(self) -> None:
        self.reviewed: set[str] = set()


def lock_to_commit(tenant_id: int, places: Iterable[Place]) -> Locked:
    """The places' shelves, which are made, with their namespaces, if they are new."""
    shelves = Locked()
    keys = sorted(set(map(ShelfName.of, places)))
    if len(keys) > 1:
        hold_off_erasures(tenant_id)
    else:
        join_writers(tenant_id)
    per_namespace = Counter(key.namespace for key in keys)
    for key in keys:
        # A deletion locks the node and then its shelves, so the node must not be wanted between two of them.
        if per_namespace.pop(key.namespace, 0) > 1:
            ensure_namespace(tenant_id, key.namespace)
        while not (rows := fetch(_LOCK_ONE, tenant=tenant_id, **key._asdict())):
            namespace_id = ensure_namespace(tenant_id, key.namespace)
            new = Shelf(tenant_id=tenant_id, namespace_id=namespace_id, user=key.user, project=key.project)
            Shelf.objects.bulk_create([new], ignore_conflicts=True)
        [(shelves[key], expired, reviewed)] = rows
        if reviewed:
            shelves.reviewed.add(key.namespace)
        if expired:
            raise Conflict(f"The namespace {key.namespace} has expired.")
    return shelves


_LOCK_ONE = """
    SELECT s.id, n.expires_at <= now(), n.review
    FROM memory_plugin.namespace n JOIN memory_plugin.shelf s ON s.namespace_id = n.id
    WHERE n.tenant_id = %(tenant)s AND n.address = %(namespace)s
      AND s.tenant_id = %(tenant)s AND s."user" = %(user)s AND s.project = %(project)s
    FOR NO KEY UPDATE OF s
"""


def ensure_namespace(tenant_id: int, address: str) -> int:
    """The namespace's id. Its node, or the root for a custom one, cannot be deleted until the transaction ends."""
    custom = kind_of(address) == CUSTOM
    which = "kind = 'org'" if custom else "kind = %(kind)s AND slug = %(slug)s"
    join_writers(tenant_id)
    nodes = fetch(
        f"SELECT id FROM orgtree_node WHERE tenant_id = %(tenant)s AND {which} FOR KEY SHARE",
        tenant=tenant_id,
        kind=kind_of(address),
        slug=slug_of(address),
    )
    if not nodes:
        raise Forbidden("no such node in this tenant", namespaces=[address])
    new = Namespace(tenant_id=tenant_id, address=address, node_id=None if custom else nodes[0][0])
    Namespace.objects.bulk_create([new], ignore_conflicts=True)
    return Namespace.objects.values_list("id", flat=True).get(tenant=tenant_id, address=address)
