"""From what a request asks for to the memories that it may get."""

from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from memories import policy
from memories.actions.expire import uncover_replaced
from memories.places import NamedPlace
from memories.storage.selection import Filters, Selection, select
from orgtree.callers import Caller
from orgtree.tree.lookup import Tree


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """Which memories a request is about."""

    naming: NamedPlace = field(default_factory=NamedPlace)
    inherit: bool | None = None
    cross_scope: bool = False
    exact: bool = False  # leave out narrower projects, sessions and tasks
    filters: Filters = field(default_factory=Filters)
    time_zone: str = ""

    def zone(self, caller: Caller) -> ZoneInfo:
        return ZoneInfo(self.time_zone or caller.settings.time_zone)

    @property
    def is_by_key(self) -> bool:
        """A key names one memory of a place. Only a sweep across scopes takes it as a filter."""
        return bool(self.filters.key) and not self.cross_scope


def decide(caller: Caller, tree: Tree, wanted: Wanted, *, listing: bool) -> tuple[policy.Reach, Selection]:
    reach = reach_of(caller, tree, wanted, listing=listing)
    return reach, selection_of(caller, reach, wanted)


def reach_of(caller: Caller, tree: Tree, wanted: Wanted, *, listing: bool) -> policy.Reach:
    reach = policy.reach_to_recall(
        caller,
        tree,
        wanted.naming,
        inherit=wanted.inherit,
        cross_scope=wanted.cross_scope,
        listing=listing and not wanted.filters.key,
    )
    return reach.without_narrower_paths() if wanted.exact or wanted.is_by_key else reach


def selection_of(caller: Caller, reach: policy.Reach, wanted: Wanted) -> Selection:
    filters = wanted.filters.in_zone(wanted.zone(caller))
    selection = select(caller.tenant_id, reach.regions, filters, reach.if_pinned)
    if selection.has_expired_replacement:
        uncover_replaced(caller.tenant_id)
        selection = select(caller.tenant_id, reach.regions, filters, reach.if_pinned)
    return selection
