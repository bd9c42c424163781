import asyncio
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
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
from sgm_client.errors import Conflict, Forbidden, NotFound, Proposed
from sgm_client.langgraph import items
from sgm_client.langgraph.items import Namespace
from sgm_client.models import Json, Memory
from sgm_client.options import Draft, Place, Selecting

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
        user_at: int | None = None,
    ) -> None:
        """`client`, such as `SGM().for_user("alice")`, stands in for `url` and `token`. Of `index`, only `fields`
        counts: the server has the model. `user_at` is the position in a namespace of its user's name."""
        if client and (url or token):
            raise ValueError("Give a client, or a URL and a token, not both.")
        if user_at is not None and (type(user_at) is not int or user_at < 0):
            raise ValueError("user_at is a position in a namespace, counted from 0.")
        self._fields = (index or {}).get("fields") or ["$"]
        _require_sequence("fields", self._fields)
        self._user_at = user_at
        self.client = client or SGM(url, token)
        self.ttl_config = ttl
        named = {"scope": scope, "namespace": namespace}
        self._place = cast(Place, {name: value for name, value in named.items() if value is not None})
        self._unrenewable_homes: set[str] = set()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, reads see none of the batch's writes, and the last write to an item wins."""
        ops = list(ops)
        for op in ops:
            _require_tuples(op)
        writes = {(op.namespace, op.key): op for op in ops if isinstance(op, PutOp)}.values()
        drafts: defaultdict[str | None, list[Draft]] = defaultdict(list)  # by user
        for put in writes:
            user = self._client_for(put.namespace).connection.user
            if put.value is not None:
                drafts[user].append(items.draft_of(put, self._fields) | self._place)
        results = [None if isinstance(op, PutOp) else self._read(op) for op in ops]
        for user, own in drafts.items():
            for some in _batches(own):
                _require_done(self._client_of(user).commit_many(some))
        for put in writes:
            client, key = self._client_for(put.namespace), items.key_of(put.namespace, put.key)
            if self._without_user(client, key):
                self._delete(self.client, key)
            if put.value is None:
                self._delete(client, key)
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

    def _client_for(self, namespace: Namespace) -> SGM:
        names_user = self._user_at is not None and self._user_at < len(namespace)
        return self._client_of(namespace[self._user_at or 0] if names_user else None)

    def _client_of(self, user: str | None) -> SGM:
        return self.client if user is None else self.client.for_user(user)

    def _clients_under(self, prefix: Namespace) -> list[SGM]:
        """The user's, and then the one for items that were put without `user_at`."""
        client = self._client_for(prefix)
        if self._user_at is not None and not client.connection.user:
            raise ValueError(f"Users' items are kept apart, so the prefix must name one user, at {self._user_at}.")
        return [client, self.client] if self._has_two_places(client) else [client]

    def _has_two_places(self, client: SGM) -> bool:
        return client.connection.user != self.client.connection.user and self._reaches_no_user

    @cached_property
    def _reaches_no_user(self) -> bool:
        token = self.client.request("GET", "/whoami")
        return not (token["user"] or token["require_user"])

    def _without_user(self, client: SGM, key: str) -> Memory | None:
        """A user's item that was put without `user_at`. The next put or delete removes it."""
        return self.client.get(key, **self._place) if self._has_two_places(client) else None

    def _get(self, op: GetOp) -> Item | None:
        client, key = self._client_for(op.namespace), items.key_of(op.namespace, op.key)
        memory = client.get(key, **self._place) or self._without_user(client, key)
        for found in self._items([memory] if memory else [], op.refresh_ttl):
            found.namespace, found.key = op.namespace, op.key  # the stored ones may be redacted
            return Item(**{name: getattr(found, name) for name in Item.__slots__})
        return None

    def _search(self, op: SearchOp) -> list[SearchItem]:
        client, *others = self._clients_under(op.namespace_prefix)
        everything = self._selecting(items.where_of(op.namespace_prefix))
        if not any(other.recall(limit=1, **everything) for other in others):
            return self._items(self._find(client, op), op.refresh_ttl)
        from_start = op._replace(offset=0, limit=op.offset + op.limit)
        earlier = [old for old in self._find(self.client, from_start) if not client.get(old.key or "", **self._place)]
        found = self._find(client, from_start) + earlier
        found.sort(key=lambda memory: (memory.relevance is not None, memory.relevance, memory.created_at), reverse=True)
        return self._items(found[op.offset : from_start.limit], op.refresh_ttl)

    def _find(self, client: SGM, op: SearchOp) -> list[Memory]:
        where = items.where_of(op.namespace_prefix, op.filter)
        if not op.query or op.query.isspace():
            return self._pages(client, None, where, op.offset, op.limit)
        found = self._pages(client, op.query, where | {items.INDEXED: True}, op.offset, op.limit)
        if len(found) < op.limit:  # items with nothing to search follow the others
            counts = dict(client.values(items.INDEXED, **self._selecting(where)))
            if counts.get(False):
                offset = max(op.offset - counts.get(True, 0), 0)
                found += self._pages(client, None, where | {items.INDEXED: False}, offset, op.limit - len(found))
        return found

    def _pages(self, client: SGM, query: str | None, where: Json, offset: int, limit: int) -> list[Memory]:
        found: dict[str | None, Memory] = {}  # by key, in case a write shifts the pages
        size = min(PAGE, limit)  # the same for every page, or ranked ones could overlap
        for start in range(offset, offset + limit, PAGE):
            if query and start > RANKED_OFFSET:
                break
            page = client.recall(query, offset=start, limit=size, **self._selecting(where))
            found.update((memory.key, memory) for memory in page)
            if len(page) < size:
                break
        return list(found.values())[:limit]

    def _list_namespaces(self, op: ListNamespacesOp) -> list[Namespace]:
        conditions = op.match_conditions or ()
        prefix = next((tuple(wanted.path) for wanted in conditions if wanted.match_type == "prefix"), ())
        certain = prefix[: prefix.index("*")] if "*" in prefix else prefix
        namespaces = (
            items.namespace_of(path)
            for client in self._clients_under(certain)
            for path, _ in client.values(items.NAMESPACE, **self._selecting(items.where_of(certain)))
        )
        matching = {found[: op.max_depth] for found in namespaces if all(_meets(found, each) for each in conditions)}
        return sorted(matching)[op.offset : op.offset + op.limit]

    def _delete(self, client: SGM, key: str) -> None:
        # An agent erases only its own workspace's versions, so a teammate's is retracted.
        if memory := client.get(key, **self._place):
            with suppress(Conflict, NotFound):  # someone else was quicker
                _require_done([client.retract(memory.id)])
        client.erase(key=key, **cast(Any, self._place))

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
        expiry, user = items.expiry_after(minutes), memory.scope.get("user") if self._user_at is not None else None
        if expiry - memory.expires_at > RENEWAL_SHARE * timedelta(minutes=minutes):
            try:
                self._client_of(user).renew(memory.id, expiry)
            except Forbidden:  # asking again would only fill the audit trail with denials
                self._unrenewable_homes.add(memory.author.home)
            except (Conflict, NotFound):  # it has been replaced or has expired since the read
                pass


def _require_done(answers: list[Memory]) -> None:
    if any(answer.status == "proposed" for answer in answers):
        raise Proposed("The store's place is under review. Nothing changes until a person approves the proposal.", 202)


def _require_tuples(op: Op) -> None:
    for name in ("namespace", "namespace_prefix", "index"):
        _require_sequence(name, getattr(op, name, None))
    for condition in getattr(op, "match_conditions", None) or ():
        _require_sequence(condition.match_type, condition.path)


def _require_sequence(name: str, given: object) -> None:
    """`("users")` is a string, which would be taken a letter at a time."""
    if isinstance(given, str | bytes | Mapping):
        raise TypeError(f"Give {name} as a tuple or list of strings, such as ('a',).")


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
