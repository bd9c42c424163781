import asyncio
import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any, cast

from langgraph.store.base import (
    BaseStore,
    GetOp,
    IndexConfig,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
)

from sgm_client.calls import PAGE
from sgm_client.clients import SGM
from sgm_client.errors import Conflict, Forbidden, NotFound
from sgm_client.langgraph import items
from sgm_client.langgraph.items import Namespace
from sgm_client.models import Json, Memory
from sgm_client.options import Draft, Place, Selecting

logger = logging.getLogger(__name__)

BATCH_ITEMS, BATCH_BYTES = 500, 4_000_000
RANKED_OFFSET = 1000  # the server ranks no further
RENEWAL_SHARE = 0.01  # a read renews an item only if that adds this much of its time to live


class SGMStore(BaseStore):
    """Keeps its items at one place of SGM: the token's workspace, or `scope` or `namespace`.

    A LangGraph namespace is only a filter within that place, so no tuple reaches what the token may not see.
    """

    supports_ttl = True

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        scope: str | Mapping[str, str] | None = None,
        namespace: str | None = None,
        client: SGM | None = None,
        ttl: TTLConfig | None = None,
        index: IndexConfig | None = None,
    ) -> None:
        """`client`, such as `SGM().for_user("alice")`, stands in for `url` and `token`. Of `index`, only `fields`
        counts: the server has the model."""
        if client and (url or token):
            raise ValueError("Give a client, or a URL and a token, not both.")
        self.client = client or SGM(url, token)
        self.ttl_config = ttl
        self._fields = (index or {}).get("fields") or ["$"]
        named = {"scope": scope, "namespace": namespace}
        self._place = cast(Place, {name: value for name, value in named.items() if value is not None})
        self._unrenewable_homes: set[str] = set()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, reads see none of the batch's writes, and the last write to an item wins."""
        ops = list(ops)
        writes = {(op.namespace, op.key): op for op in ops if isinstance(op, PutOp)}.values()
        drafts = [items.draft_of(put, self._fields) for put in writes if put.value is not None]
        results = [None if isinstance(op, PutOp) else self._read(op) for op in ops]
        for some in _batches(drafts):
            stored = self.client.commit_many(draft | self._place for draft in some)
            if kinds := sorted({kind for memory in stored for kind in memory.redacted}):
                logger.warning("SGM replaced secrets in an item, which will not come back as put: %s", ", ".join(kinds))
        for put in writes:
            if put.value is None:
                self._delete(items.key_of(put.namespace, put.key))
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        # On a thread: an async client belongs to one event loop, and a store outlives many.
        return await asyncio.to_thread(self.batch, list(ops))

    def _read(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            return self._get(op)
        if isinstance(op, SearchOp):
            return self._search(op)
        if isinstance(op, ListNamespacesOp):
            return self._list_namespaces(op)
        raise ValueError(f"Unknown operation {type(op).__name__}.")

    def _get(self, op: GetOp) -> Item | None:
        memory = self.client.get(items.key_of(op.namespace, op.key), **self._place)
        for found in self._items([memory] if memory else [], op.refresh_ttl):
            found.namespace, found.key = op.namespace, op.key  # the stored ones may be redacted
            return Item(**{name: getattr(found, name) for name in Item.__slots__})
        return None

    def _search(self, op: SearchOp) -> list[SearchItem]:
        where = items.where_of(op.namespace_prefix, op.filter)
        if not op.query or op.query.isspace():
            return self._items(self._pages(None, where, op.offset, op.limit), op.refresh_ttl)
        found = self._pages(op.query, where | {items.INDEXED: True}, op.offset, op.limit)
        if len(found) < op.limit:  # items with nothing to search follow the others
            counts = dict(self.client.values(items.INDEXED, **self._selecting(where)))
            if counts.get(False):
                offset = max(op.offset - counts.get(True, 0), 0)
                found += self._pages(None, where | {items.INDEXED: False}, offset, op.limit - len(found))
        return self._items(found, op.refresh_ttl)

    def _pages(self, query: str | None, where: Json, offset: int, limit: int) -> list[Memory]:
        found: dict[str | None, Memory] = {}  # by key, in case a write shifts the pages
        size = min(PAGE, limit)  # the same for every page, or ranked ones could overlap
        for start in range(offset, offset + limit, PAGE):
            if query and start > RANKED_OFFSET:
                break
            page = self.client.recall(query, offset=start, limit=size, **self._selecting(where))
            found.update((memory.key, memory) for memory in page)
            if len(page) < size:
                break
        return list(found.values())[:limit]

    def _list_namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        conditions = op.match_conditions or ()
        prefix = next((tuple(wanted.path) for wanted in conditions if wanted.match_type == "prefix"), ())
        certain = prefix[: prefix.index("*")] if "*" in prefix else prefix
        paths = self.client.values(items.NAMESPACE, **self._selecting(items.where_of(certain)))
        namespaces = (items.namespace_of(path) for path, _ in paths)
        matching = {found[: op.max_depth] for found in namespaces if all(_meets(found, each) for each in conditions)}
        return sorted(matching)[op.offset : op.offset + op.limit]

    def _delete(self, key: str) -> None:
        # An agent erases only its own workspace's versions. Retracting first keeps a teammate's from coming back.
        if memory := self.client.get(key, **self._place):
            with suppress(Conflict, NotFound):  # someone else was quicker
                if self.client.retract(memory.id).status == "proposed":
                    return
        self.client.erase(key=key, **cast(Any, self._place))

    def _selecting(self, where: Json) -> Selecting:
        return {**self._place, "inherit": False, "exact": True, "where": where}

    def _items(self, memories: list[Memory], refresh_ttl: bool) -> list[SearchItem]:
        memories = list(filter(items.is_item, memories))
        for memory in memories if refresh_ttl else ():
            self._renew(memory)
        return list(map(items.item_of, memories))

    def _renew(self, memory: Memory) -> None:
        minutes = memory.metadata["langgraph"].get("ttl")
        if type(minutes) not in (int, float) or not memory.expires_at or memory.author.home in self._unrenewable_homes:
            return
        expiry = items.expiry_after(minutes)
        if expiry - memory.expires_at > RENEWAL_SHARE * timedelta(minutes=minutes):
            try:
                self.client.renew(memory.id, expiry)
            except Forbidden:  # asking again would only fill the audit trail with denials
                self._unrenewable_homes.add(memory.author.home)
            except (Conflict, NotFound):  # it has been replaced or has expired since the read
                pass


def _meets(namespace: Namespace, condition: MatchCondition) -> bool:
    length = len(condition.path)
    part = namespace[:length] if condition.match_type == "prefix" else namespace[max(len(namespace) - length, 0) :]
    return len(part) == length and all(
        wanted in ("*", label) for wanted, label in zip(condition.path, part, strict=True)
    )


def _batches(drafts: list[Draft]) -> Iterator[list[Draft]]:
    batch: list[Draft] = []
    size = 0
    for draft in drafts:
        batch.append(draft)
        size += len(json.dumps(draft, default=str))
        if len(batch) == BATCH_ITEMS or size > BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
