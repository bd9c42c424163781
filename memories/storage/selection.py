"""The memories that one recall may return, in a form that the search queries can use."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from functools import cached_property, partial
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from memories.places import Region
from memories.search.terms import fold_tags
from memories.storage.shelves import Extent, ShelfName, memories_in_extent, shelves_near
from memories.storage.where import BY_SIZE, Condition, where_sql
from orgtree.storage.planning import IN_TENANT, PER_ROW, hashed, through_index, unindexed
from orgtree.storage.sql import fetch, number_array

# Among more memories than this, a filter that more than this share of them pass is applied last.
MANY_MEMORIES, COMMON_SHARE = 10_000, 0.075
SPOTS, MEMORIES_A_SPOT = 32, 8  # of the sample that tells the share
# `policy.is_store_item` in SQL. The range is for the index of keys.
_IS_ITEM = """(given_key >= 'langgraph' AND given_key < 'langgrapi' AND given_key ~ '^langgraph[/:]'
    AND metadata ? 'langgraph')"""
_TESTS = {
    # The second test is for a memory from before an upgrade, until the worker has folded its tags.
    "tags": " AND (folded_tags @> %(folded_tags)s::text[] OR tags @> %(tags)s::text[])",
    "since": " AND occurred_at >= %(since)s",
    "until": " AND occurred_at <= %(until)s",
    "key": " AND given_key = %(key)s",
    "session": " AND session = %(session)s",
    "author": " AND %(author)s IN (author_name, author_id, author_home)",
    "without_items_on": f" AND (shelf_id = ANY(%(without_items_on)s::bigint[]) AND {_IS_ITEM}) IS NOT TRUE",
}


@dataclass(frozen=True)
class Filters:
    tags: list[str] = field(default_factory=list)
    since: datetime | None = None
    until: datetime | None = None
    key: str = ""
    where: Sequence[Condition] = ()
    without_items_on: Sequence[int] = ()  # shelves; `select` adds these
    session: str = ""
    author: str = ""  # a name, an id or a home

    def __bool__(self) -> bool:
        return bool(self.where) or any(getattr(self, name) for name in _TESTS)

    def in_zone(self, zone: tzinfo) -> "Filters":
        """A time that has no offset gets this zone's."""
        since, until = (moment and moment.replace(tzinfo=moment.tzinfo or zone) for moment in (self.since, self.until))
        return replace(self, since=since, until=until)

    def parameters(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in _TESTS}
        derived = {"folded_tags": fold_tags(self.tags), "without_items_on": number_array(self.without_items_on)}
        return given | derived | where_sql(self.where)[1]

    def condition(self) -> str:
        """SQL for a memory that is current, unexpired and passes, given `parameters`."""
        live = "current AND (expires_at IS NULL OR expires_at > now())"
        return live + "".join(test for name, test in _TESTS.items() if getattr(self, name)) + where_sql(self.where)[0]


class Size(NamedTuple):
    memories: int
    terms: int


class Expired(NamedTuple):
    """Hidden, but not yet erased."""

    id: int
    shelf_id: int
    terms: int


class Picked(NamedTuple):
    ids: str  # as an array parameter
    memories: int
    terms: int

    def numbers(self) -> list[int]:
        return [int(number) for number in self.ids.strip("{}").split(",") if number]


@dataclass
class Selection:
    tenant_id: int
    filters: Filters
    model_id: int
    model_name: str
    extent: Extent = field(default_factory=Extent)
    pinned_extent: Extent = field(default_factory=Extent)  # where a listing finds pinned memories: `extent`, or more
    names: dict[int, ShelfName] = field(default_factory=dict)  # of the shelves in either extent
    shelves: dict[int, Size] = field(default_factory=dict)
    expired: list[Expired] = field(default_factory=list)
    has_expired_replacement: bool = False
    has_pending: bool = False  # or a shelf that was passed over has

    @cached_property
    def late_share(self) -> float:
        """The share of memories that pass the filters, if so many do that testing a search's best candidates is
        quicker than picking them all out first. Otherwise 0."""
        if not self.filters or self.filters.key:
            return 0
        sizes = {shelf_id: self.shelves[shelf_id].memories for shelf_id in self.extent.whole}
        if sum(sizes.values()) <= MANY_MEMORIES:
            return 0
        share = share_passing(self.tenant_id, sizes, self.filters.condition(), self.filters.parameters())
        return share if share > COMMON_SHARE else 0

    @property
    def whole(self) -> list[int]:
        """Shelves that search reads without picking their memories out first."""
        return [] if self.filters and not self.late_share else self.extent.whole

    @cached_property
    def picked(self) -> Picked:
        """The memories of the other shelves that are in the selection."""
        extent = Extent(parts=self.extent.parts) if self.whole else self.extent
        if not extent.whole and not extent.parts:
            return Picked("{}", 0, 0)
        split = BY_SIZE if self.filters.where and not self.filters.key else ("true",)
        [row] = fetch(
            f"""SELECT coalesce(array_agg(id), '{{}}')::text, count(*), coalesce(sum(length), 0)
                FROM ({memories_in_extent("id, length", self.filters.condition(), split=split)}) m""",
            tenant=self.tenant_id,
            **extent.parameters(),
            **self.filters.parameters(),
        )
        return Picked(*row)

    @cached_property
    def size(self) -> Size:
        """BM25's statistics, from nothing but what the caller may see."""
        whole = set(self.whole)
        hidden = [expired.terms for expired in self.expired if expired.shelf_id in whole]
        memories, terms = self.size_of(whole)
        return Size(self.picked.memories + memories - len(hidden), self.picked.terms + terms - sum(hidden))

    def size_of(self, shelf_ids: Iterable[int]) -> Size:
        """With every current memory of these shelves."""
        sizes = list(map(self.shelves.__getitem__, shelf_ids))
        return Size(sum(map(itemgetter(0), sizes)), sum(map(itemgetter(1), sizes)))

    def passes_filters(self, memory_id: int) -> bool:
        sql = f"SELECT FROM memory_plugin.memory WHERE id = %(id)s AND {IN_TENANT} AND {self.filters.condition()}"
        return bool(fetch(sql, tenant=self.tenant_id, id=memory_id, **self.filters.parameters()))

    def sieve(self, shelf_id: int) -> Callable[[np.ndarray], np.ndarray] | None:
        """`candidate` for the ids of a shelf's memories, as a mask. None if all are candidates."""
        if shelf_id not in self.whole:
            return partial(np.isin, test_elements=self._picked_ids)
        if hidden := [expired.id for expired in self.expired if expired.shelf_id == shelf_id]:
            return partial(np.isin, test_elements=hidden, invert=True)
        return None

    @cached_property
    def _picked_ids(self) -> np.ndarray:
        return np.array(self.picked.numbers(), np.int64)

    def condition(self, memory: str = "memory_id") -> str:
        """SQL for a row with a `shelf_id` and a memory's id that is in the selection, given `parameters`."""
        return f"{self.candidate(memory)} AND {self.late_test(memory)}" if self.late_share else self.candidate(memory)

    def late_test(self, memory: str = "memory_id") -> str:
        """What `condition` adds to `candidate`. A row whose id is `id` is the memory itself."""
        if memory == "id":
            return self.filters.condition()
        return f"""EXISTS (SELECT FROM memory_plugin.memory
            WHERE tenant_id = %(tenant)s AND id = {memory} AND {self.filters.condition()} {PER_ROW})"""

    def candidate(self, memory: str = "memory_id") -> str:
        """Like `condition`, but without filters that are applied last."""
        sql = "tenant_id = %(tenant)s"
        if len(self.whole) < len(self.shelves):
            sql += f""" AND (shelf_id = ANY(%(whole)s::bigint[])
                             OR {memory} IN {hashed("picked")})"""
        if self.expired:
            sql += f" AND {memory} NOT IN {hashed('expired')}"
        return sql

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return {
            "tenant": self.tenant_id,
            "model": self.model_id,
            "shelves": number_array(self.shelves),
            "whole": number_array(self.whole),
            "picked": self.picked.ids,
            "expired": number_array(expired.id for expired in self.expired),
        } | (self.filters.parameters() if self.late_share else {})


def select(tenant_id: int, regions: Sequence[Region], filters: Filters, if_pinned: Sequence[Region] = ()) -> Selection:
    source, parameters = shelves_near([*regions, *if_pinned])
    with_items = f"""array_agg(s.id) FILTER (WHERE s."user" = '' AND EXISTS (SELECT FROM memory_plugin.memory
        WHERE tenant_id = %(tenant)s AND shelf_id = s.id AND current AND {_IS_ITEM} {PER_ROW}))"""
    takes_items = all(region.with_store_items for region in regions)
    [(model_id, model_name, shelves, item_shelves, has_pending, expired)] = fetch(
        f"""
        SELECT model.id, model.name, near.shelves, near.with_items,
            (SELECT shelf_id FROM memories_pendingembedding
             WHERE shelf_id = ANY(near.ids) AND {unindexed("model_id")} = model.id AND {IN_TENANT}
             ORDER BY shelf_id LIMIT 1) IS NOT NULL,
            (SELECT json_agg(json_build_array(id, shelf_id, length, current, supersedes IS NOT NULL)) FROM (
                SELECT * FROM memory_plugin.memory
                WHERE tenant_id = %(tenant)s AND shelf_id = ANY(near.ids) AND expires_at <= now()
                {through_index("shelf_id, expires_at")}) expired)
        FROM memories_embeddingmodel model, (
            SELECT array_agg(s.id), json_build_array(array_agg(s.id), array_agg(n.address), array_agg(s."user"),
                array_agg(s.project), array_agg(s.memory_count), array_agg(s.term_count)),
                {"NULL" if takes_items else with_items}
            {source} AND (n.expires_at IS NULL OR n.expires_at > now())
        ) near(ids, shelves, with_items) WHERE state = 'active'
        """,
        tenant=tenant_id,
        **parameters,
    )
    filters = replace(filters, without_items_on=item_shelves or ())
    selection = Selection(tenant_id, filters, model_id, model_name, has_pending=has_pending)
    ids, addresses, users, projects, memory_counts, term_counts = (column or () for column in shelves)
    near = dict(zip(ids, _each(ShelfName, addresses, users, projects), strict=True))
    sizes = dict(zip(ids, _each(Size, memory_counts, term_counts), strict=True))
    selection.names = selection.extent.add_all(near, regions)
    selection.shelves = {shelf_id: sizes[shelf_id] for shelf_id in selection.names}
    if if_pinned:
        selection.names |= selection.pinned_extent.add_all(near, [*regions, *if_pinned])
    else:
        selection.pinned_extent = selection.extent
    for memory_id, shelf_id, length, current, is_replacement in expired or ():
        if shelf_id in selection.names:
            selection.has_expired_replacement |= is_replacement
        if current and shelf_id in selection.shelves:
            selection.expired.append(Expired(memory_id, shelf_id, length))
    return selection


def _each(kind: type[tuple[Any, ...]], *columns: Sequence[Any]) -> Iterator[Any]:
    """Named tuples, in a third of the time that their constructor takes."""
    return map(tuple.__new__, repeat(kind), zip(*columns, strict=True))


def share_passing(tenant_id: int, sizes: Mapping[int, int], condition: str, parameters: dict[str, Any]) -> float:
    """A guess, from a sample of the shelves with these sizes. Its spots are spread over the shelves and their times,
    and not over ids, which would let other callers' memories decide the sample."""
    counts = np.array(list(sizes.values()))
    ends = counts.cumsum()
    spots = (np.arange(SPOTS) + 0.5) * ends[-1] / SPOTS
    rows = ends.searchsorted(spots)
    on_shelf = "FROM memory_plugin.memory WHERE tenant_id = %(tenant)s AND shelf_id = shelf AND current"
    [(share,)] = fetch(
        f"""
        SELECT count(*) FILTER (WHERE {condition})::float8 / greatest(count(*), 1)
        FROM unnest(%(shelves)s::bigint[], %(ages)s::float8[]) spot(shelf, age), LATERAL (
            SELECT (SELECT occurred_at {on_shelf} ORDER BY occurred_at LIMIT 1),
                (SELECT occurred_at {on_shelf} ORDER BY occurred_at DESC LIMIT 1) LIMIT 1
        ) span(oldest, newest), LATERAL (
            SELECT * {on_shelf} AND occurred_at <= newest - age * (newest - oldest)
            ORDER BY occurred_at DESC LIMIT {MEMORIES_A_SPOT}
        ) m
        """,
        tenant=tenant_id,
        shelves=number_array(np.array(list(sizes))[rows].tolist()),
        ages=((ends[rows] - spots) / counts[rows]).tolist(),
        **parameters,
    )
    return share
