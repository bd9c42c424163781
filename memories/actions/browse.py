"""Looking through a whole tenant's memories, for those who oversee it."""

from dataclasses import dataclass, replace
from typing import NamedTuple
from uuid import UUID

from memories import policy
from memories.actions.expire import settle_replacements
from memories.actions.read import record_read
from memories.models import Namespace
from memories.places import Naming, Region
from memories.search import queries
from memories.search.ranking import Hit, search
from memories.search.selection import Filters, select
from memories.storage import records
from memories.storage.shelves import shelves_near
from orgtree.actions.common import inspecting
from orgtree.addresses import kind_of
from orgtree.callers import Caller
from orgtree.database import fetch
from orgtree.tree import Tree

PAGE = 25
WINDOW = 200_000  # the most memories that one page of a listing looks at; its cursor goes on from there
_LAST = UUID(int=2**128 - 1)


@dataclass(frozen=True)
class Traits(Filters):
    session: str = ""
    author: str = ""  # a name, an id or a home

    def __bool__(self) -> bool:
        return super().__bool__() or bool(self.session or self.author)

    def condition(self) -> str:
        tests = {
            "session": " AND session = %(session)s",
            "author": " AND %(author)s IN (author_name, author_id, author_home)",
        }
        return super().condition() + "".join(test for name, test in tests.items() if getattr(self, name))


class Browsed(NamedTuple):
    hits: list[Hit]
    next: UUID | None  # a short page has one too, if older memories are still to be searched
    mode: str


def browse(
    caller: Caller,
    traits: Traits,
    *,
    query: str = "",
    namespace: str = "",
    kind: str = "",
    user: str = "",
    project: str = "",
    cursor: UUID | None = None,
) -> Browsed:
    """The best matches of a query; without one, the most recently committed."""
    settle_replacements(caller.tenant_id)
    with inspecting(caller, "browse"):
        naming = Naming(levels={level: name for level, name in (("user", user), ("project", project)) if name})
        reach = policy.reach_to_recall(caller, Tree(caller), naming, inherit=False, cross_scope=True, listing=not query)
        region = _narrowed(caller, reach.regions[0], namespace, kind)
        if query:
            selection = select(caller.tenant_id, [region], traits)
            found = search(selection, queries.pending(selection), query, PAGE, None, None)
            browsed = Browsed(found.hits, None, found.mode)
        else:
            browsed = _newest(caller.tenant_id, region, traits, cursor)
        hits = [
            hit for hit in browsed.hits if region.holds(hit.record.place) and policy.may_read(caller, hit.record.place)
        ]
        record_read(caller, "browse", [hit.record for hit in hits], at=reach.place, mode=browsed.mode)
        return browsed._replace(hits=hits)


def _narrowed(caller: Caller, region: Region, namespace: str, kind: str) -> Region:
    if not namespace and not kind:
        return region
    used = Namespace.objects.filter(tenant=caller.tenant_id).values_list("address", flat=True)
    addresses = [namespace] if namespace else used
    return replace(region, namespaces=frozenset(address for address in addresses if kind in ("", kind_of(address))))


def _newest(tenant_id: int, region: Region, traits: Traits, cursor: UUID | None) -> Browsed:
    parameters = vars(traits) | {"tenant": tenant_id, "before": cursor or _LAST, "window": WINDOW, "limit": PAGE + 1}
    condition, few = traits.condition(), False
    if region != Region(None, None):
        source, wanted = shelves_near([region])
        if region.path:
            wanted["projects"] = list(region.path)  # without the shelves that have no project
        [(parameters["shelves"], count)] = fetch(
            f"SELECT coalesce(array_agg(s.id), '{{}}')::text, coalesce(sum(memory_count), 0) {source}",
            tenant=tenant_id,
            **wanted,
        )
        condition += " AND shelf_id IN (SELECT unnest((SELECT %(shelves)s::bigint[])))"
        few = count <= WINDOW // 10
    # A few shelves are read whole. Otherwise matches are dense enough to meet by walking back through the tenant.
    candidates = _ON_SHELVES if few else f"SELECT * {_OLDER} LIMIT %(window)s"
    rows = fetch(
        f"SELECT id, uuid FROM ({candidates}) m WHERE {condition} ORDER BY uuid DESC LIMIT %(limit)s", **parameters
    )
    if len(rows) > PAGE:
        following = rows[PAGE - 1][1]
    else:
        edge = [] if few else fetch(f"SELECT uuid {_OLDER} OFFSET %(window)s - 1 LIMIT 1", **parameters)
        following = edge[0][0] if edge else None
    loaded = records.by_id(tenant_id, (memory_id for memory_id, _ in rows[:PAGE]))
    return Browsed([Hit(loaded[memory_id]) for memory_id, _ in rows if memory_id in loaded], following, "listing")


# "length >= 0" opens the index by tenant.
_OLDER = """
    FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND length >= 0 AND uuid < %(before)s ORDER BY uuid DESC
"""
_ON_SHELVES = """
    SELECT m.* FROM unnest(%(shelves)s::bigint[]) shelf,
        LATERAL (SELECT * FROM memory_plugin.memory WHERE shelf_id = shelf AND tenant_id + 0 = %(tenant)s OFFSET 0) m
    WHERE uuid < %(before)s
"""
