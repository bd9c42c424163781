"""Who gains or loses by a change. A form shows this before it acts, and acts only while it still holds."""

from collections.abc import Iterable
from typing import NamedTuple

from memories.actions.access import NONE, READ, WRITE, AccessChange
from memories.actions.readers import readers_at
from memories.places import Place
from orgtree.callers import Caller

GAINS, LOSES = "gains", "loses"


class Effect(NamedTuple):
    who: list[str]
    verb: str
    what: str  # completes "… gains" or "… loses"


def gain(who: Iterable[str], what: str) -> list[Effect]:
    """A list, which is empty for nobody, so that effects add up with `+`."""
    return [Effect(names, GAINS, what)] if (names := sorted(who)) else []


def loss(who: Iterable[str], what: str) -> list[Effect]:
    return [Effect(names, LOSES, what)] if (names := sorted(who)) else []


def of_places(caller: Caller, what: str, before: Iterable[Place] = (), after: Iterable[Place] = ()) -> list[Effect]:
    """For a fact that recall finds at some places now, and will find at others."""
    had, has = readers_of(caller, before), readers_of(caller, after)
    return gain(has - had, what) + loss(had - has, what)


def of_changes(changes: Iterable[AccessChange]) -> list[Effect]:
    """Of agents' access to namespaces."""
    effects = []
    for change in changes:
        levels = {change.before, change.after}
        right = "read" if WRITE not in levels else "read and write" if NONE in levels else "write"
        kept = ", and keeps read" if (change.before, change.after) == (WRITE, READ) else ""
        effects += (gain if change.is_gain else loss)(change.workspaces, f"{right} on {change.namespace}{kept}")
    return effects


def readers_of(caller: Caller, places: Iterable[Place]) -> set[str]:
    return set[str]().union(*readers_at(caller, places).values())
