"""Acting on a report. Each action is one `insight.settle` event, which says all that `undo` needs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from uuid import UUID

from django.utils import timezone

from memories import policy
from memories.actions.amend import carry_over
from memories.actions.commit import commit_under_locks
from memories.actions.drafts import Draft
from memories.actions.health import misses
from memories.actions.health.report import as_group, first_day_of
from memories.actions.steps import acting_afresh, readable, record_about, record_at
from memories.models import Miss
from memories.places import NamedPlace, Place, in_words, levels_of
from memories.storage import findings, records, shelves, usage, writing
from memories.storage.records import Author, Record, Retraction
from orgtree.acting import audit
from orgtree.addresses import CUSTOM, ORG, TEAM, WORKSPACE, kind_of
from orgtree.callers import Caller
from orgtree.errors import Conflict, Invalid, NotFound
from orgtree.storage.locks import hold_off_erasures
from orgtree.tree.lookup import Tree

SETTLE = "insight.settle"
UNUSED = "retracted as unused"
CHANGED = "One of these memories has changed since you saw it. Look again."
NO_LONGER_ASKED = "This query no longer waits: it has been answered or erased."
NARROWEST_FIRST = (WORKSPACE, CUSTOM, TEAM, ORG)
KEPT_BY_A_CORRECTION = ("tags", "metadata", "expires_at", "pinned")


class Consequences(NamedTuple):
    going: Sequence[Record]
    coming: Sequence[Record] = ()
    staying: Sequence[Record] = ()
    notes: Sequence[str] = ()  # what stops working, even for those who may read what is left


class _Deed:
    """The memories that an action is about, locked and current, and what it has done to them."""

    def __init__(self, caller: Caller, ids: Sequence[UUID], also: Sequence[Place]) -> None:
        self.caller, self.at = caller, timezone.now()
        places = [*(readable(caller, memory_id).place for memory_id in ids), *also]
        policy.require_settle(caller, Tree(caller), places)
        self.places, self.locked = places, shelves.lock_to_commit(caller.tenant_id, places)
        self.memories = [readable(caller, memory_id) for memory_id in dict.fromkeys(ids)]  # now nobody can change them
        self.detail: dict[str, Any] = {"retracted": [], "added": [], "at": self.at.isoformat()}

    def retract(self, memories: Sequence[Record], reason: str) -> None:
        for memory in memories:
            writing.retract(self.caller.tenant_id, memory.id, Retraction(self.at, Author.of(self.caller), reason))
            self.detail["retracted"].append(memory.uuid)


@contextmanager
def _settling(caller: Caller, kind: str, ids: Sequence[UUID], also: Sequence[Place] = ()) -> Iterator[_Deed]:
    with acting_afresh(caller, SETTLE, about=ids):
        caller.require_manager()
        hold_off_erasures(caller.tenant_id)
        yield (deed := _Deed(caller, ids, also))
        memory_ids = [*ids, *deed.detail["added"]]
        record_at(caller, SETTLE, deed.places, memory_ids=memory_ids, lasting=True, kind=kind, **deed.detail)


@contextmanager
def _previewing(caller: Caller, ids: Sequence[UUID]) -> Iterator[list[Record]]:
    with acting_afresh(caller, SETTLE, about=ids):
        caller.require_manager()
        memories = [readable(caller, memory_id) for memory_id in dict.fromkeys(ids)]
        policy.require_settle(caller, Tree(caller), (memory.place for memory in memories))
        record_about(caller, "insights", _several_current(memories))
        yield memories


def read_current(caller: Caller, ids: Sequence[UUID]) -> list[Record]:
    with _previewing(caller, ids) as memories:
        return memories


def _several_current(memories: list[Record]) -> list[Record]:
    if len(memories) < 2:
        raise Invalid("Choose at least 2.")
    if not all(memory.current for memory in memories):
        raise Conflict(CHANGED)
    return memories


def _in_favour_of(caller: Caller, kept: Record, going: Sequence[Record], *, is_new: bool = False) -> Consequences:
    tree = Tree(caller)
    notes = list(dict.fromkeys(note for gone in going for note in _losses(tree, gone, kept)))
    return Consequences(going, [kept] * is_new, [kept] * (not is_new), notes)


def _losses(tree: Tree, gone: Record, kept: Record) -> Iterator[str]:
    old, new = gone.place, kept.place
    if new.namespace not in (old.namespace, *tree.lineage(old.namespace)):
        yield f"Agents that read {old.namespace} and not {new.namespace} lose it, now and in future."
    if narrower := [f"{level} {name}" for level, name in levels_of(new).items() if name != getattr(old, level)]:
        yield f"What stays is only for {', '.join(narrower)}."
    if not old.region.holds(new):
        yield f"A recall that names {in_words(old)} stops finding it, unless it inherits what stays."
    if gone.key and gone.key != kept.key:
        yield f"The key {gone.key} in {old.namespace} stops finding it."
    elif gone.key and old != new:
        yield f"The key {gone.key} no longer names it in {old.namespace}, so a commit there will not replace it."
    if gone.locked and not kept.locked:
        yield "A locked memory goes, and what stays is not locked."
    if gone.pinned and not kept.pinned:
        yield "A pinned memory goes, and what stays is not pinned."
    if kept.expires_at and (not gone.expires_at or kept.expires_at < gone.expires_at):
        yield f"What stays expires sooner, on {kept.expires_at:%F}."


def preview_keeping(caller: Caller, ids: Sequence[UUID], keeper: UUID) -> Consequences:
    """Of `keep_one` or `merge`."""
    with _previewing(caller, ids) as memories:
        return _in_favour_of(caller, *_one_of(memories, keeper))


def _one_of(memories: Sequence[Record], chosen: UUID) -> tuple[Record, list[Record]]:
    others = {memory.uuid: memory for memory in memories}
    if chosen not in others:
        raise Invalid("Choose one of these memories.")
    return others.pop(chosen), list(others.values())


def keep_one(caller: Caller, ids: Sequence[UUID], keeper: UUID) -> None:
    """Settles a conflict."""
    with _settling(caller, "kept one", ids) as deed:
        deed.retract(_one_of(_several_current(deed.memories), keeper)[1], "It conflicted with another memory.")


def keep_all(caller: Caller, ids: Sequence[UUID]) -> None:
    """Says that the worker's guesses about these are wrong. Recall stops following them too."""
    with _settling(caller, "kept all", ids) as deed:
        if not findings.keep_both(caller.tenant_id, [memory.id for memory in _several_current(deed.memories)]):
            raise Conflict("These were kept already.")


def _to_correct(
    caller: Caller, memories: Sequence[Record], replaces: UUID | None = None
) -> tuple[Record, list[Record]]:
    """The one that a correction supersedes, and those that it retracts. Unless one is chosen, the text stays with a
    user or project that only one of them has, and otherwise goes to the wider place, or else the later memory."""
    tree = Tree(caller)
    breadth = {
        it.id: (NARROWEST_FIRST.index(kind_of(it.place.namespace)), -len(tree.lineage(it.place.namespace)))
        for it in memories
    }
    usual = max(
        memories,
        key=lambda it: (
            bool(it.place.user),
            bool(it.place.project),
            breadth[it.id],
            -len(it.place.path),
            it.occurred_at,
        ),
    )
    old, others = _one_of(memories, replaces or usual.uuid)
    return old, [
        other
        for other in others  # one that has readers beyond the correction's stays
        if breadth[other.id] <= breadth[old.id]
        and old.place.user in ("", other.place.user)
        and old.place.project in ("", other.place.project)
    ]


def preview_correction(caller: Caller, ids: Sequence[UUID], replaces: UUID | None = None) -> Consequences:
    """What stays is the memory that gets the new text."""
    with _previewing(caller, ids) as memories:
        return _in_favour_of(caller, *_to_correct(caller, memories, replaces))


def correct(caller: Caller, ids: Sequence[UUID], content: str, replaces: UUID | None = None) -> Record:
    with _settling(caller, "corrected", ids) as deed:
        old, others = _to_correct(caller, _several_current(deed.memories), replaces)
        [committed] = commit_under_locks(caller, [Draft(content, supersedes=old.uuid, keeps=KEPT_BY_A_CORRECTION)])
        deed.retract(others, "It conflicted with another memory, which was corrected.")
        deed.detail["added"] = [committed.record.uuid]
        return committed.record


def merge(caller: Caller, ids: Sequence[UUID], keeper: UUID) -> None:
    with _settling(caller, "merged", ids) as deed:
        group = as_group(caller, Tree(caller), _several_current(deed.memories))
        if keeper not in [memory.uuid for memory in group.keepers]:
            raise Invalid(
                "Keep a copy that is at or above all the others and lasts as long, so that no agent loses the fact."
            )
        deed.retract([memory for memory in deed.memories if memory.uuid != keeper], "It repeated another memory.")


def preview_promotion(caller: Caller, ids: Sequence[UUID]) -> Consequences:
    with _previewing(caller, ids) as memories:
        copies, place = _promotable(caller, memories)
        return _in_favour_of(caller, copies[0]._replace(place=place), copies, is_new=True)


def promote(caller: Caller, ids: Sequence[UUID]) -> Record:
    """Moves the best copy to the workspaces' team, and retracts the others."""
    place = preview_promotion(caller, ids).coming[0].place
    with _settling(caller, "promoted", ids, [place]) as deed:
        (best, *others), place_now = _promotable(caller, _several_current(deed.memories))
        if place_now != place:
            raise Conflict(CHANGED)
        copy = carry_over(caller, Author.of(caller), best, place, deed.locked, deed.at).record
        deed.retract(others, f"The same fact was promoted to {place.namespace}.")
        deed.detail |= {"added": [copy.uuid], "retracted": [best.uuid, *deed.detail["retracted"]]}
        return copy


def _promotable(caller: Caller, copies: list[Record]) -> tuple[list[Record], Place]:
    group = as_group(caller, Tree(caller), copies)
    if group.promote_to is None:
        raise Invalid("Only a fact with no user, in several workspaces of one team and one project, can be promoted.")
    return group.memories, group.promote_to


def preview_unused(caller: Caller, ids: Sequence[UUID], days: int) -> Consequences:
    with audit.acting(caller, SETTLE, about=ids):
        unused = _still_unused(caller, _listed(caller, ids), days)
        record_about(caller, "insights", unused)
        return Consequences(unused)


def retract_unused(caller: Caller, ids: Sequence[UUID], days: int) -> int:
    """Says how many. It passes over any that is archived, or was returned, changed or erased since it was listed."""
    with _settling(caller, UNUSED, [memory.uuid for memory in _listed(caller, ids)]) as deed:
        unused = _still_unused(caller, deed.memories, days)
        deed.retract(unused, f"No agent had got it for {days} days.")
        return len(unused)


def _listed(caller: Caller, ids: Sequence[UUID]) -> list[Record]:
    with audit.acting(caller, SETTLE, about=ids):
        caller.require_manager()
        archived, found = Tree(caller).archived(), records.by_uuid(caller.tenant_id, ids).values()
        return [it for it in found if policy.may_read(caller, it.place) and it.place.namespace not in archived]


def _still_unused(caller: Caller, memories: Sequence[Record], days: int) -> list[Record]:
    by_id = {memory.id: memory for memory in memories}
    if not (unused := usage.still_unused(caller.tenant_id, list(by_id), first_day_of(days), len(by_id))):
        raise Conflict("Choose at least one memory that is still unused.")
    return [by_id[key] for key in unused]


def read_question(caller: Caller, namespace: str, question_id: UUID) -> misses.MissedQuestion:
    with audit.acting(caller, "insights"):
        [region] = policy.reach_of_health(caller, Tree(caller), namespace).regions
        for question in misses.questions(caller, region):
            if any(miss.id == question_id for miss in question.asked):
                record_at(caller, "insights", [question.place], missed_queries=1)
                return question
        raise NotFound("no such missed query waits for the caller")


def place_to_answer(caller: Caller, question: misses.MissedQuestion) -> str:
    """The namespace that was asked; for a general question, the lowest node that all who asked can read."""
    with audit.acting(caller, "insights"):
        return Tree(caller).shared_lineage(miss.place.namespace for miss in question.asked)[-1]


def place_of_answer(caller: Caller, question: misses.MissedQuestion, namespace: str, for_all: bool) -> Place:
    """For a preview: it refuses a place that `answer` would."""
    with audit.acting(caller, SETTLE):
        policy.require_settle(caller, Tree(caller), [place := question.place_in(namespace, for_all)])
        return place


def answer(
    caller: Caller, question: misses.MissedQuestion, namespace: str, content: str, *, for_all: bool = False
) -> Record:
    """Writes the memory that was missing."""
    place = question.place_in(namespace, for_all)
    with _settling(caller, "answered", [], [place]) as deed:
        [committed] = commit_under_locks(caller, [Draft(content, NamedPlace(namespace, levels=levels_of(place)))])
        record = committed.record
        asked = [miss.id for miss in question.asked]
        waiting = Miss.objects.filter(tenant=caller.tenant_id, id__in=asked, answered_by=None)
        # An erasure of the asker comes after this and takes the answer, or came before and has taken the question.
        if not waiting.update(answered_by=record.uuid):
            raise Conflict(NO_LONGER_ASKED)
        deed.detail |= {"added": [record.uuid] * committed.created, "answer": record.uuid}
        return record
