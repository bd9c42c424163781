"""Who gains or loses by a change. A form shows this before it acts, and acts only while it still holds."""

from collections.abc import Iterable
from typing import NamedTuple

from memories.actions.readers import readers_now
from memories.places import Place
from orgtree.core.callers import Caller


class Effect(NamedTuple):
    who: list[str]
    verb: str
    what: str  # completes "… gains" or "… loses"


def gain(who: Iterable[str], what: str) -> list[Effect]:
    """A list, which is empty for nobody, so that effects add up with `+`."""
    return [Effect(names, "gains", what)] if (names := sorted(who)) else []


def loss(who: Iterable[str], what: str) -> list[Effect]:
    return [Effect(names, "loses", what)] if (names := sorted(who)) else []


def of_places(caller: Caller, what: str, before: Iterable[Place] = (), after: Iterable[Place] = ()) -> list[Effect]:
    """For a fact that recall finds at some places now, and will find at others."""
    had, has = _readers(caller, before), _readers(caller, after)
    return gain(has - had, what) + loss(had - has, what)


def _readers(caller: Caller, places: Iterable[Place]) -> set[str]:
    names = set()
    for place in set(places):
        readers = readers_now(caller, place)
        names |= {f"{token.actor.name} ({token.home})" for tokens in readers.tokens.values() for token in tokens}
        names |= {f"{name} ({role})" for name, role in readers.people}
    return names
