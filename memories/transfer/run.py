"""What every import shares: storing in batches, setting bad rows aside, and keeping count."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from django.db import transaction

from memories import limits
from orgtree.callers import Caller
from orgtree.database import tenant_transaction
from orgtree.errors import Denial, Refusal

BATCH_CHARACTERS = 2_000_000


class HasContent(Protocol):
    @property
    def content(self) -> str: ...


Item = TypeVar("Item", bound=HasContent)
Step = TypeVar("Step")


class Watcher(Protocol):
    def progress(self, steps: Iterable[Step], total: int) -> Iterable[Step]: ...

    def tell(self, message: str) -> None: ...


@dataclass
class Run:
    caller: Caller
    watcher: Watcher
    dry: bool
    # Of memories: added, present and expired. Of an export's other lines, those added: node, grant and namespace.
    counts: Counter[str] = field(default_factory=Counter)
    problems: int = 0

    def reject(self, where: str, refusal: Refusal) -> None:
        self.problems += 1
        # An import is the control plane's, which may read a denial's reason in the trail anyway.
        self.watcher.tell(f"{where}: {cause_of(refusal)}")

    @contextmanager
    def row(self, where: str) -> Iterator[None]:
        """A refusal inside costs this row and no other."""
        try:
            yield
        except Refusal as refusal:
            self.reject(where, refusal)

    @contextmanager
    def undone_if_dry(self) -> Iterator[None]:
        """A dry run does the real work and rolls it back, so it meets every refusal that the real one would."""
        if not self.dry:
            yield
            return
        with tenant_transaction(self.caller.tenant_id):
            yield
            transaction.set_rollback(True)

    def store(self, items: Iterable[tuple[str, Item]], action: Callable[[Sequence[Item]], int]) -> None:
        """`action` stores all of a batch or none, and says how many were new."""
        batch: list[tuple[str, Item]] = []
        characters = 0
        for where, item in items:
            batch.append((where, item))
            characters += len(item.content)
            if len(batch) == limits.BATCH or characters > BATCH_CHARACTERS:
                self._store_batch(batch, action)
                batch, characters = [], 0
        if batch:
            self._store_batch(batch, action)

    def _store_batch(self, batch: list[tuple[str, Item]], action: Callable[[Sequence[Item]], int]) -> None:
        try:
            added = action([item for _, item in batch])
        except Refusal as refusal:
            if len(batch) == 1:
                self.reject(batch[0][0], refusal)
                return
        else:
            self.counts.update(added=added, present=len(batch) - added)
            return
        half = len(batch) // 2
        self._store_batch(batch[:half], action)
        self._store_batch(batch[half:], action)


def cause_of(refusal: Refusal) -> str:
    if not isinstance(refusal, Denial):
        return refusal.message
    return ": ".join([*refusal.subject.get("namespaces", ()), f"{refusal.reason}."])
