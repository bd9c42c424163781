"""What an action would take out of recall and put into it, for a person to confirm."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memories.places import Place, Region
from memories.storage.records import Record
from orgtree.callers import Caller
from orgtree.tree.lookup import Tree


class Change(NamedTuple):
    going: Sequence[Record]
    coming: Sequence[Record] = ()
    staying: Sequence[Record] = ()
    notes: Sequence[str] = ()  # what stops working, even for those who may read what is left


def giving_way(caller: Caller, going: Sequence[Record], kept: Record, *, is_new: bool = False) -> Change:
    """A step of an action that has read these memories."""
    tree = Tree(caller)
    notes = list(dict.fromkeys(note for gone in going for note in _notes(tree, gone, kept)))
    return Change(going, [kept] * is_new, [kept] * (not is_new), notes)


def levels_of(place: Place) -> dict[str, str]:
    return {level: name for level, name in place._asdict().items() if name and level != "namespace"}


def in_words(place: Place) -> str:
    return ", ".join([place.namespace, *(f"{level} {name}" for level, name in levels_of(place).items())])


def _notes(tree: Tree, gone: Record, kept: Record) -> Iterator[str]:
    old, new = gone.place, kept.place
    if new.namespace not in (old.namespace, *tree.lineage(old.namespace)):
        yield f"Agents that read {old.namespace} and not {new.namespace} lose it, now and in future."
    if narrower := [f"{level} {name}" for level, name in levels_of(new).items() if name != getattr(old, level)]:
        yield f"What stays is only for {', '.join(narrower)}."
    if not Region(frozenset({old.namespace}), frozenset({old.user}), old.path).holds(new):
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
