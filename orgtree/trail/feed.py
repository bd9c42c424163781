"""The trail for a program that follows it, oldest first.

Ids do not grow in the order of commits, so a cursor over them could pass an event that commits late. Seals do: a
tenant's are made one at a time, and a late event lands in a later one. So the feed reads by seal.
"""

from typing import NamedTuple

from orgtree.acting.guards import inspecting
from orgtree.callers import Caller
from orgtree.errors import Conflict
from orgtree.models import Event
from orgtree.storage.events import Position, follow_events
from orgtree.trail import chain, sealing
from orgtree.trail.events import EventFilter, as_matching, marked

WINDOW = 20_000  # the most events that one page looks at


class FeedPage(NamedTuple):
    events: list[Event]
    next: Position


def read_feed(caller: Caller, wanted: EventFilter, after: Position, limit: int = 100) -> FeedPage:
    page = _page(caller, wanted, after, limit)
    if len(page.events) == limit:
        return page
    sealing.seal_batch(caller.tenant_id)  # a reader who has caught up need not wait for beat
    more = _page(caller, wanted, page.next, limit - len(page.events))
    return FeedPage(page.events + more.events, more.next)


def _page(caller: Caller, wanted: EventFilter, after: Position, limit: int) -> FeedPage:
    with inspecting(caller, "audit.list"):
        matching, head = as_matching(caller, wanted), (chain.head(caller.tenant_id) or chain.origin()).number
        if after.seal > head:
            raise Conflict.field("after", "The trail ends before this cursor, as after a restore. Begin at start.")
        events, following = follow_events(
            Event, caller.tenant_id, matching, after, head=head, window=WINDOW, limit=limit
        )
        return FeedPage(marked(caller, events), following)
