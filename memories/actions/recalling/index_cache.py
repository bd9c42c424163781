"""This process's copies of the signatures and commonest postings of large shelves.

A copy holds no text and no rights: the policy picks the shelves on every recall. It is brought up to date before each
use, and by a thread of its own in between, so that nothing of an erased memory stays.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from django.conf import settings
from django.db import connection

from memories.search import signatures
from memories.search.keywords import ID_SHIFT
from memories.storage import shelf_indexes
from memories.storage.evidence import chunks_in
from memories.storage.selection import Selection
from memories.storage.shelf_indexes import News, Progress
from orgtree.acting.tenancy import tenant_transaction

logger = logging.getLogger(__name__)

LARGE_SHELF = 2500  # chunks
WORTH_KEEPING = 200  # postings of one term on one shelf
CHECK_SECONDS = 3
IDLE_SECONDS = 600
BYTES_A_CHUNK = 56  # with the default model


@dataclass(frozen=True)
class Copy:
    progress: Progress = field(default_factory=Progress)
    blocks: list[signatures.Block] = field(default_factory=list)
    postings: dict[int, np.ndarray] = field(default_factory=dict)  # by term, packed and in order

    @property
    def size(self) -> int:
        return sum(block.size for block in self.blocks) + sum(packed.nbytes for packed in self.postings.copy().values())

    def after(self, news: News) -> "Copy | None":
        if (changed := news.progress.changed_since(self.progress)) is None:
            return None
        blocks = signatures.with_added(signatures.without(self.blocks, changed), news.ids, news.signatures)
        if news.any_came_back or news.progress.awaits_terms or self.progress.awaits_terms:
            return Copy(news.progress, blocks)
        return Copy(news.progress, blocks, _without(self.postings, changed) if changed else self.postings)

    def keep(self, term: int, packed: np.ndarray) -> None:
        """Only as far as the copy has followed the shelf."""
        known = packed[: packed.searchsorted((self.progress.newest_embedded + 1) << ID_SHIFT)]
        if len(known) >= WORTH_KEEPING:
            self.postings[term] = known


def _without(postings: dict[int, np.ndarray], ids: list[int]) -> dict[int, np.ndarray]:
    firsts, left = np.array(ids) << ID_SHIFT, {}
    for term, packed in postings.copy().items():
        rows = packed.searchsorted(firsts).clip(max=len(packed) - 1)
        rows = rows[packed[rows] >> ID_SHIFT == ids]
        if len(kept := np.delete(packed, rows) if len(rows) else packed):
            left[term] = kept
    return left


class _Key(NamedTuple):
    tenant_id: int
    model_id: int
    shelf_id: int


class IndexCache:
    def __init__(self) -> None:
        self._copies: dict[_Key, Copy] = {}
        self._used_at: dict[_Key, float] = {}
        self._loading: set[_Key] = set()
        self._lock = threading.Lock()
        self._is_checked = False

    def copies(self, selection: Selection) -> dict[int, Copy]:
        """Up to date, by shelf. A shelf that another thread is loading, or that has no room, is left to PostgreSQL."""
        large, room = [], settings.SGM_SEARCH_CACHE_MB * 1e6 / BYTES_A_CHUNK
        for shelf_id, size in selection.shelves.items():
            if size.terms >= LARGE_SHELF and LARGE_SHELF <= (chunks := chunks_in(size)) < room:
                large.append(_Key(selection.tenant_id, selection.model_id, shelf_id))
                room -= chunks
        if not large:
            return {}
        with self._lock:
            self._used_at |= dict.fromkeys(large, time.monotonic())
        copies = self._update({key: copy for key in large if (copy := self._copies.get(key))})
        return copies | self._load([key for key in large if key.shelf_id not in copies])

    def check(self) -> None:
        """Drops what has been erased since a copy was last used."""
        groups: dict[tuple[int, int], dict[_Key, Copy]] = defaultdict(dict)
        with self._lock:
            self._make_room()
            for key, copy in self._copies.items():
                groups[key[:2]][key] = copy
        for (tenant_id, _), copies in groups.items():
            with tenant_transaction(tenant_id):
                self._update(copies)

    def clear(self) -> None:
        with self._lock:
            self._copies.clear()

    def _load(self, missing: list[_Key]) -> dict[int, Copy]:
        with self._lock:
            mine = set(missing) - self._loading
            self._loading |= mine
        try:
            return self._update({key: Copy() for key in mine})
        finally:
            with self._lock:
                self._loading -= mine
                if mine:
                    self._make_room()

    def _update(self, copies: Mapping[_Key, Copy]) -> dict[int, Copy]:
        """They are of one tenant and model."""
        if not copies:
            return {}
        tenant_id, model_id, _ = next(iter(copies))
        news = shelf_indexes.news(tenant_id, model_id, {key.shelf_id: copy.progress for key, copy in copies.items()})
        updated = {}
        for key, old in copies.items():
            new = old.after(news[key.shelf_id]) if key.shelf_id in news else None
            with self._lock:
                if new is None:
                    self._copies.pop(key, None)
                    continue
                updated[key.shelf_id] = self._copies[key] = new
                if not self._is_checked:
                    self._is_checked = True
                    threading.Thread(target=self._check_until_empty, name="index-cache", daemon=True).start()
        return updated

    def _make_room(self) -> None:
        """Keeps the most recently used. Postings go before signatures, since they are cheaper to read again."""
        room, recently = settings.SGM_SEARCH_CACHE_MB * 1e6, time.monotonic() - IDLE_SECONDS
        self._used_at = {key: at for key, at in self._used_at.items() if at > recently}
        for key in sorted(self._copies, key=lambda key: self._used_at.get(key, 0), reverse=True):
            copy = self._copies[key]
            if copy.size > room:
                copy.postings.clear()
            if copy.size > room or key not in self._used_at:
                del self._copies[key]
            else:
                room -= copy.size

    def _check_until_empty(self) -> None:
        while True:
            time.sleep(CHECK_SECONDS)
            try:
                self.check()
            except Exception as error:  # what cannot be checked cannot be kept
                logger.warning("Emptied the search cache (%s)", type(error).__name__)
                self.clear()
                connection.close()
            with self._lock:
                if not self._copies:
                    self._is_checked = False
                    break
        connection.close()


cache = IndexCache()
