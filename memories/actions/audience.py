"""Who could read a memory if it were moved."""

from typing import NamedTuple
from uuid import UUID

from memories import policy
from memories.actions.access import who_can_read
from memories.actions.read import readable, why_not_current
from memories.places import Naming, Place
from orgtree.acting.guards import inspecting
from orgtree.callers import Caller
from orgtree.errors import Conflict
from orgtree.tree.lookup import Tree


class Audience(NamedTuple):
    place: Place
    readers: dict[str, list[Caller]]  # live tokens, by the reason why


def audience_after_move(caller: Caller, memory_id: UUID, naming: Naming) -> Audience:
    """It refuses a place that the move would refuse, and changes nothing."""
    with inspecting(caller, "move", leads=True):
        record = readable(caller, memory_id)
        place = policy.place_to_move(caller, Tree(caller), naming, record.place)
        if not record.current:
            raise Conflict(why_not_current(record))
        return Audience(place, who_can_read(caller, place))
