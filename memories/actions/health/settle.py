"""Acting on a report. Each action is one `insight.settle` event, which says all that `undo` needs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from uuid import UUID

from django.utils import timezone

from memories import policy
from memories.actions.access import who_can_read
from memories.actions.commit import Draft, commit_settled
from memories.actions.expire import settle_replacements
from memories.actions.health import duplicates, misses
from memories.actions.health.report import first_day_of
from memories.actions.move import carry_over
from memories.actions.read import readable, record_read
from memories.places import Naming, Place
from memories.storage import findings, records, shelves, usage, writing
from memories.storage import misses as stored_misses
from memories.storage.records import Author, Record, Retraction
from orgtree.core import audit
from orgtree.core.addresses import CUSTOM, ORG, TEAM, WORKSPACE, kind_of
from orgtree.core.callers import Caller
from orgtree.core.errors import Conflict, Invalid, NotFound
from orgtree.tree.lookup import Tree

SETTLE = "insight.settle"
CHANGED = "One of these memories has changed since you saw it. Look again."
NARROWEST_FIRST = (WORKSPACE, CUSTOM, TEAM, ORG)
KEPT_BY_A_CORRECTION = ("tags", "metadata", "expires_at", "pinned")


class Promotion(NamedTuple):
    memories: list[Record]
    place: Place
    gaining: list[Caller]  # live tokens that can read none of the copies


class _Deed:
    """The memories that an action is about, locked and current, and what it has done to them."""

    def __init__(self, caller: Caller, ids: Sequence[UUID], also: Sequence[Place]) -> None:
        self.caller, self.at = caller, timezone.now()
        places = [*(readable(caller, memory_id).place for memory_id in ids), *also]
        policy.require_settle(caller, Tree(caller), places)
        self.places, self.locked = places, shelves.lock_to_commit(caller.tenant_id, places)
        self.memories = [readable(caller, memory_id) for memory_id in dict.fromkeys(ids)]  # now nobody can change them
        self.detail: dict[str, Any] = {"retracted": [], "added": [], "at": self.at.isoformat()}

    def require_current(self, least: int) -> None:
        if len(self.memories) < least:
            raise Invalid(f"Choose at least {least}.")
        if not all(memory.current for memory in self.memories):
            raise Conflict(CHANGED)

    def retract(self, memories: Sequence[Record], reason: str) -> None:
        for memory in memories:
            writing.retract(self.caller.tenant_id, memory.id, Retraction(self.at, Author.of(self.caller), reason))
            self.detail["retracted"].append(memory.uuid)


@contextmanager
def _settling(caller: Caller, kind: str, ids: Sequence[UUID], also: Sequence[Place] = ()) -> Iterator[_Deed]:
    settle_replacements(caller.tenant_id)
    with audit.acting(caller, SETTLE, about=ids):
        caller.require_manager()
        yield (deed := _Deed(caller, ids, also))
        audit.record(
            caller,
            SETTLE,
            namespaces=(place.namespace for place in deed.places),
            users=(place.user for place in deed.places),
            memory_ids=[*ids, *deed.detail["added"]],
            lasting=True,
            kind=kind,
            **deed.detail,
        )


def keep_one(caller: Caller, ids: Sequence[UUID], keeper: UUID) -> None:
    """Settles a conflict."""
    with _settling(caller, "kept one", ids) as deed:
        deed.require_current(2)
        if keeper not in ids:
            raise Invalid("Choose the memory to keep.")
        deed.retract(
            [memory for memory in deed.memories if memory.uuid != keeper], "It conflicted with another memory."
        )


def keep_all(caller: Caller, ids: Sequence[UUID]) -> None:
    """Says that the worker's guesses about these are wrong. Recall stops following them too."""
    with _settling(caller, "kept all", ids) as deed:
        deed.require_current(2)
        if not findings.keep_both(caller.tenant_id, [memory.id for memory in deed.memories]):
            raise Conflict("These were kept already.")


def correct(caller: Caller, ids: Sequence[UUID], content: str) -> Record:
    """Supersedes the memory in the wider place, or else the later one, and retracts the other."""
    with _settling(caller, "corrected", ids) as deed:
        deed.require_current(2)
        tree = Tree(caller)
        *others, old = sorted(deed.memories, key=lambda memory: (_breadth(tree, memory), memory.occurred_at))
        [committed] = commit_settled(caller, [Draft(content, supersedes=old.uuid, keeps=KEPT_BY_A_CORRECTION)])
        deed.retract(others, "It conflicted with another memory, which was corrected.")
        deed.detail["added"] = [committed.record.uuid]
        return committed.record


def _breadth(tree: Tree, memory: Record) -> tuple[int, ...]:
    place, depth = memory.place, len(tree.lineage(memory.place.namespace))
    return not place.user, NARROWEST_FIRST.index(kind_of(place.namespace)), -depth, -len(place.path)


def merge(caller: Caller, ids: Sequence[UUID], keeper: UUID) -> None:
    with _settling(caller, "merged", ids) as deed:
        deed.require_current(2)
        if keeper not in [memory.uuid for memory in duplicates.as_group(caller, Tree(caller), deed.memories).keepers]:
            raise Invalid(
                "Keep a copy that is at or above all the others and lasts as long, so that no agent loses the fact."
            )
        deed.retract([memory for memory in deed.memories if memory.uuid != keeper], "It repeated another memory.")


def preview_promotion(caller: Caller, ids: Sequence[UUID]) -> Promotion:
    with audit.acting(caller, "insights", about=ids):
        caller.require_manager()
        copies = [readable(caller, memory_id) for memory_id in dict.fromkeys(ids)]
        group = _promotable(caller, copies)
        readers = (token for tokens in who_can_read(caller, group.place).values() for token in tokens)
        gaining = [token for token in readers if not any(policy.may_read(token, copy.place) for copy in copies)]
        record_read(caller, "insights", copies)
        return group._replace(gaining=gaining)


def promote(caller: Caller, ids: Sequence[UUID]) -> Record:
    """Moves the best copy to the workspaces' team, and retracts the others."""
    place = preview_promotion(caller, ids).place
    with _settling(caller, "promoted", ids, [place]) as deed:
        group = _promotable(caller, deed.memories)
        if group.place != place:
            raise Conflict(CHANGED)
        best, *others = group.memories
        copy = carry_over(caller, Author.of(caller), best, place, deed.locked, deed.at).record
        deed.retract(others, f"The same fact was promoted to {place.namespace}.")
        deed.detail |= {"added": [copy.uuid], "retracted": [best.uuid, *deed.detail["retracted"]]}
        return copy


def _promotable(caller: Caller, copies: list[Record]) -> Promotion:
    if not all(copy.current for copy in copies):
        raise Conflict(CHANGED)
    group = duplicates.as_group(caller, Tree(caller), copies) if copies else None
    if group is None or group.promote_to is None:
        raise Invalid("Only a fact with no user, in several workspaces of one team, can be promoted.")
    return Promotion(group.memories, group.promote_to, [])


def retract_unused(caller: Caller, ids: Sequence[UUID], days: int) -> int:
    """Says how many. It passes over any that is archived, or was returned, changed or erased since it was listed."""
    with audit.acting(caller, SETTLE, about=ids):
        caller.require_manager()
        archived, found = Tree(caller).archived(), records.by_uuid(caller.tenant_id, ids).values()
        ids = [it.uuid for it in found if policy.may_read(caller, it.place) and it.place.namespace not in archived]
    with _settling(caller, "retracted as unused", ids) as deed:
        by_id = {memory.id: memory for memory in deed.memories}
        unused = usage.still_unused(caller.tenant_id, list(by_id), first_day_of(days), len(by_id))
        if not unused:
            raise Conflict("Choose at least one memory that is still unused.")
        deed.retract([by_id[key] for key in unused], f"No agent had got it for {days} days.")
        return len(unused)


def read_question(caller: Caller, namespace: str, question_id: UUID) -> misses.Question:
    with audit.acting(caller, "insights"):
        reach, _ = policy.regions_of_health(caller, Tree(caller), namespace)
        for question in misses.questions(caller, reach.regions[0]):
            if any(miss.id == question_id for miss in question.asked):
                record_read(caller, "insights", [], at=reach.place, missed_queries=1)
                return question
        raise NotFound("no such missed query waits for the caller")


def place_to_answer(caller: Caller, question: misses.Question) -> str:
    """The lowest node that all who asked can read."""
    with audit.acting(caller, "insights"):
        return Tree(caller).shared_lineage(question.namespaces)[-1]


def answer(caller: Caller, question: misses.Question, namespace: str, content: str) -> Record:
    """Writes the memory that was missing."""
    with _settling(caller, "answered", [], [Place(namespace)]) as deed:
        [committed] = commit_settled(caller, [Draft(content, Naming(namespace))])
        stored_misses.mark_answered(caller.tenant_id, [miss.id for miss in question.asked], committed.record.uuid)
        deed.detail |= {"added": [committed.record.uuid] * committed.created, "answer": committed.record.uuid}
        return committed.record
