"""Where long work lets other tenants' requests go first. Outside a web request, these do nothing."""

from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Protocol, TypeVar

from orgtree.errors import Abandoned

Item = TypeVar("Item")


class Pacer(Protocol):
    abandoned: bool

    def give_way(self) -> None: ...


pacer: ContextVar[Pacer | None] = ContextVar("pacer", default=None)


def give_way() -> None:
    """May pause, but never for long, so it is safe with locks held."""
    if current := pacer.get():
        current.give_way()


def checkpoint() -> None:
    """Also ends the request if its client has gone."""
    if current := pacer.get():
        current.give_way()
        if current.abandoned:
            raise Abandoned


def paced(items: Iterable[Item]) -> Iterator[Item]:
    """With a checkpoint before each item."""
    for item in items:
        checkpoint()
        yield item
