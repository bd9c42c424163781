"""What every import shares: storing in batches, setting bad rows aside, and keeping count."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from time import monotonic, sleep
from typing import Protocol, TypeVar

from django.db import transaction

from memories import limits, policy
from memories.actions.commit import commit
from memories.actions.drafts import Committed, Draft
from memories.places import NamedPlace, Place
from memories.redaction.redactor import Redactor
from memories.storage import caps
from memories.transfer.readers.entries import Doubt, Remark, Unsettled, cause_of
from orgtree.acting import rights
from orgtree.acting.guards import no_such
from orgtree.acting.tenancy import tenant_transaction
from orgtree.callers import Caller
from orgtree.errors import Conflict, NotFound, RateLimited, Refusal
from orgtree.tree.lookup import Tree

BATCH_CHARACTERS = 2_000_000
BACKLOG_POLL_SECONDS = 0.5
BACKLOG_PATIENCE_SECONDS = 120

# Beside added, present and expired, which the summary always gives.
_LABELS = {
    "changed": "Superseded",
    "retracted": "Retracted",
    "settled": "Nodes, grants and namespaces already there",
    "skipped": "Left out",
    "refused": "Refused",
    "untried": "Not tried",
    "withdrawn": "There, but out of recall",
    "redacted": "With secrets replaced",
}


class HasContent(Protocol):
    @property
    def content(self) -> str: ...


Item = TypeVar("Item", bound=HasContent)
Step = TypeVar("Step")
Action = Callable[[Sequence[Item]], list[str]]  # stores all of a batch or none, and gives each item's outcome


class Watcher(Protocol):
    def progress(self, steps: Iterable[Step], total: int) -> Iterable[Step]: ...

    def tell(self, remark: Remark) -> None: ...

    def storing(self) -> AbstractContextManager[None]:
        """Surrounds each batch. It may end the import, by raising anything but a refusal."""


@dataclass
class Run:
    caller: Caller
    watcher: Watcher
    dry: bool
    # Each row counts once, under its outcome. Only "redacted" counts rows that have another.
    counts: Counter[str] = field(default_factory=Counter)
    files: Counter[str] = field(default_factory=Counter)  # of a folder, by what became of them
    problems: int = 0
    stopped: bool = False  # at a cap, where every later row would be refused too
    undone: int = 0  # memories that a dry run has rolled back so far, and that would count towards the tenant's cap

    def __post_init__(self) -> None:
        self.act_as(self.caller)

    def act_as(self, caller: Caller) -> None:
        # The real run waits for the workers, and they never see a dry one's memories.
        self.caller = replace(caller, settings=caller.settings._replace(max_pending=None)) if self.dry else caller

    def reject(self, where: str, refusal: Refusal, rows: int = 1) -> None:
        """`rows` is how many it costs, which is none for a fault that is no row's."""
        if self.caller.is_lead and isinstance(refusal, NotFound):  # its reason would tell of what lies outside
            refusal = NotFound(no_such(self.caller, "memory"))
        self.problems += 1
        self.counts["refused"] += rows
        self.watcher.tell(Remark.of(where, refusal))

    def warn(self, text: str, doubt: Doubt | None = None) -> None:
        self.watcher.tell(Remark(text, doubt))

    def summary(self) -> str:
        counts = self.counts
        added = [_counted(counts["added"], "memory", "memories")]
        added += [_counted(counts[kind], kind, f"{kind}s") for kind in ("node", "grant", "namespace") if counts[kind]]
        verb = "Would add" if self.dry else "Added"
        summary = f"{verb} {', '.join(added)}. Already there: {counts['present']:,}. Expired: {counts['expired']:,}."
        summary += "".join(f" {label}: {counts[name]:,}." for name, label in _LABELS.items() if counts[name])
        files = ", ".join(f"{number:,} {outcome}" for outcome, number in self.files.most_common() if number)
        return f"{summary} Files: {self.files.total():,} ({files})." if files else summary

    def destination(self, naming: NamedPlace) -> Place:
        """The place that the options name."""
        try:
            return policy.place_to_commit(self.caller, Tree(self.caller), naming)
        except Refusal as refusal:
            raise Unsettled("namespace", cause_of(refusal)) from None

    def commit(self, drafts: Sequence[Draft]) -> list[Committed]:
        """Call it inside `undone_if_dry`, batch by batch, so that a dry run holds up no agent's commits for long."""
        batch = commit(self.caller, drafts)
        if self.dry and (added := sum(committed.created for committed in batch)):
            caps.require_room(self.caller, self.undone, pending=0)
            self.undone += added
        return batch

    @contextmanager
    def redacting(self) -> Iterator[Redactor]:
        """For one memory, to give it as the tenant stores it, which is what a repeat is recognised by."""
        yield (redactor := Redactor(self.caller.settings.redact_secrets))
        self.counts["redacted"] += bool(redactor.kinds)

    @contextmanager
    def row(self, where: str, rows: int = 1) -> Iterator[None]:
        """A refusal inside costs this row and no other."""
        try:
            yield
        except Refusal as refusal:
            self.reject(where, refusal, rows)

    @contextmanager
    def undone_if_dry(self) -> Iterator[None]:
        """A dry run does the real work and rolls it back, so it meets every refusal that the real one would."""
        if not self.dry:
            yield
            return
        with tenant_transaction(self.caller.tenant_id), rights.guarded(self.caller.tenant_id):
            yield
            transaction.set_rollback(True)

    def store(self, items: Iterable[tuple[str, Item]], action: Action[Item]) -> None:
        # Half of the cap on the embedding backlog, so that the tenant's agents still find room beside a batch.
        max_pending = self.caller.settings.max_pending
        size = limits.BATCH if max_pending is None else min(limits.BATCH, max(1, max_pending // 2))
        for batch in _batches(items, size):
            self._store_batch(batch, action)

    def _store_batch(self, batch: list[tuple[str, Item]], action: Action[Item]) -> None:
        if self.stopped:
            self.counts["untried"] += len(batch)
            return
        where = batch[0][0]
        try:
            self.counts.update(self._when_embedded_enough(partial(action, [item for _, item in batch])))
        except RateLimited:
            cause = "The tenant's cap on memories that wait to be embedded is reached. Start a worker."
            self._stop(where, len(batch), cause)
        except Refusal as refusal:
            if len(batch) > 1:  # halving finds the rows at fault
                self._store_batch(batch[: len(batch) // 2], action)
                self._store_batch(batch[len(batch) // 2 :], action)
            elif cause := self._why_full():
                self._stop(where, 1, cause)
            else:
                self.reject(where, refusal)

    def _when_embedded_enough(self, action: Callable[[], list[str]]) -> list[str]:
        deadline = monotonic() + BACKLOG_PATIENCE_SECONDS
        while True:
            try:
                with self.watcher.storing():
                    return action()
            except RateLimited:
                if monotonic() >= deadline:
                    raise
                sleep(BACKLOG_POLL_SECONDS)

    def _why_full(self) -> str:
        try:
            with tenant_transaction(self.caller.tenant_id):
                caps.require_room(self.caller, self.undone + 1, pending=0)
        except Conflict as full:
            return full.message
        return ""

    def _stop(self, where: str, untried: int, cause: str) -> None:
        self.stopped = True
        self.counts["untried"] += untried
        self.reject(where, Conflict(f"{cause} The import stops here; run it again to add the rest."), rows=0)


def outcome_of(committed: Committed) -> str:
    return "present" if not committed.created else "changed" if committed.record.supersedes else "added"


def _batches(items: Iterable[tuple[str, Item]], size: int) -> Iterator[list[tuple[str, Item]]]:
    batch: list[tuple[str, Item]] = []
    characters = 0
    for where, item in items:
        batch.append((where, item))
        characters += len(item.content)
        if len(batch) == size or characters > BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def _counted(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"
