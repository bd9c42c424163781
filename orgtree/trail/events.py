"""Reading the audit trail: newest first, or as a feed."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from orgtree.acting import audit
from orgtree.acting.guards import inspecting, overseen_nodes
from orgtree.callers import Caller
from orgtree.errors import Conflict, Forbidden, Invalid, NotFound
from orgtree.ids import EPOCH, LAST_ID, id_after, id_before
from orgtree.models import ROUTINE, Event
from orgtree.retired_keys import possible_user_digests
from orgtree.storage.events import Matching, Position, Reader, follow_events, other_actions, readers, search_events
from orgtree.trail import chain, sealing
from orgtree.trail.checks import read_alarm
from orgtree.trail.verifying import mark_altered
from orgtree.trail.vocabulary import ACTIONS

# Every index on events would cost each recall, so most filters have none. Instead, one page looks at this many
# events at most, and its cursor goes on from there.
WINDOW = 200_000
MEMORY_WINDOW = 5_000
FEED_WINDOW = 20_000
_ACTOR_OF_KIND = re.compile(r"(person|command):\d+|token:[0-9a-f-]{36}")

ELSEWHERE = "elsewhere"
UNTOLD_REASON = "it lies outside the subtree, or does not exist"
_ADDRESS_FIELDS = ("home", "team", "parent", "node", "namespace")


@dataclass(frozen=True)
class EventFilter:
    actor: str = ""  # a name, an id, or a kind and id such as person:3
    action: str = ""
    outcome: str = ""
    namespace: str = ""
    memory: UUID | None = None
    user: str = ""
    since: datetime | None = None
    until: datetime | None = None
    cursor: UUID | None = None


class EventPage(NamedTuple):
    events: list[Event]
    next: UUID | None  # a short page has one too, if older events are still to be searched


def list_events(caller: Caller, wanted: EventFilter, limit: int = 100, *, altered_too: bool = False) -> EventPage:
    """An altered event is only for showing, so whoever would act on one does not get it."""
    with inspecting(caller, "audit.list", leads=True):
        window = MEMORY_WINDOW if wanted.memory else WINDOW
        view, matching = SubtreeView(caller) if caller.is_lead else None, _matching(caller, wanted)
        matching = view.narrowed(matching) if view else matching
        events, following = search_events(caller.tenant_id, matching, window=window, limit=limit)
        events = [event for event in _marked(caller, events) if altered_too or not event.altered]
        return EventPage(list(map(view.trimmed, events)) if view else events, following)


def _marked(caller: Caller, events: list[Event]) -> list[Event]:
    """A check finds more than an event's own seal can tell, such as that it was inserted."""
    mark_altered(caller.tenant_id, events)
    if events and (alarm := read_alarm(caller.tenant_id)):
        for event in events:
            event.altered |= str(event.id) == alarm.event
    return events


def _matching(caller: Caller, wanted: EventFilter) -> Matching:
    """Within the request's user, if it is pinned to one."""
    if caller.user and wanted.user not in ("", caller.user):
        raise Forbidden("the request is pinned to another user", users=[wanted.user])
    if wanted.action and wanted.action not in ACTIONS:
        raise Invalid.field("action", f"No event has this action. Known: {', '.join(ACTIONS)}.")
    user, is_of_kind = caller.user or wanted.user, bool(_ACTOR_OF_KIND.fullmatch(wanted.actor.lower()))
    return Matching(
        actor="" if is_of_kind else wanted.actor,
        actor_of_kind=wanted.actor.lower() if is_of_kind else "",
        action=wanted.action,
        outcome=wanted.outcome,
        namespace=wanted.namespace,
        user_digests=possible_user_digests(caller.tenant_id, user) if user else [],
        memory=wanted.memory,
        after=id_before(wanted.since or EPOCH),
        before=min(wanted.cursor or LAST_ID, id_after(wanted.until) if wanted.until else LAST_ID),
    )


def export_events(caller: Caller, wanted: EventFilter) -> Iterator[list[Event]]:
    """All that match, a page at a time. The caller is checked, and the export recorded, before the first is read."""
    with inspecting(caller, "audit.export", leads=True):
        audit.record(caller, "audit.export")
    return pages_of(caller, wanted, altered_too=True)


def pages_of(caller: Caller, wanted: EventFilter, *, altered_too: bool = False) -> Iterator[list[Event]]:
    page = list_events(caller, replace(wanted, cursor=None), 2000, altered_too=altered_too)
    yield page.events
    while page.next:
        page = list_events(caller, replace(wanted, cursor=page.next), 2000, altered_too=altered_too)
        yield page.events


def list_actions(caller: Caller) -> list[str]:
    """The actions that the trail holds; for a lead, all that it could."""
    with inspecting(caller, "audit.list", leads=True):
        return ACTIONS if caller.is_lead else [*ROUTINE, *filter(ACTIONS.__contains__, other_actions(caller.tenant_id))]


def readers_of(caller: Caller, memory_id: UUID, actions: list[str]) -> tuple[list[Reader], bool]:
    """Who did these actions to a memory, latest first; and whether it has older events than those counted."""
    with inspecting(caller, "audit.list", leads=True):
        within = SubtreeView(caller).as_json() if caller.is_lead else ""
        return readers(caller.tenant_id, memory_id, actions, id_before(EPOCH), LAST_ID, MEMORY_WINDOW, within)


def read_event(caller: Caller, event_id: UUID, *, altered_too: bool = False) -> Event:
    just_after = UUID(int=(event_id.int + 1) % 2**128)
    with inspecting(caller, "audit.list", leads=True):
        for event in list_events(caller, EventFilter(cursor=just_after), 1, altered_too=altered_too).events:
            if event.id == event_id:
                return event
        raise NotFound("no such event")


def read_feed(caller: Caller, wanted: EventFilter, after: Position, limit: int = 100) -> tuple[list[Event], Position]:
    """The trail for a program that follows it, oldest first, and where to go on from.

    Ids do not grow in the order of commits, so a cursor over them could pass an event that commits late. Seals do: a
    tenant's are made one at a time, and a late event lands in a later one. So the feed reads by seal.
    """
    events, after = _sealed_after(caller, wanted, after, limit)
    if len(events) == limit:
        return events, after
    sealing.seal_batch(caller.tenant_id)  # a reader who has caught up need not wait for beat
    more, after = _sealed_after(caller, wanted, after, limit - len(events))
    return events + more, after


def _sealed_after(caller: Caller, wanted: EventFilter, after: Position, limit: int) -> tuple[list[Event], Position]:
    with inspecting(caller, "audit.list"):
        matching, head = _matching(caller, wanted), (chain.head(caller.tenant_id) or chain.origin()).number
        if after.seal > head:
            raise Conflict.field("after", "The trail ends before this cursor, as after a restore. Begin at start.")
        events, after = follow_events(caller.tenant_id, matching, after, head=head, window=FEED_WINDOW, limit=limit)
        return _marked(caller, events), after


class SubtreeView:
    """The part of the trail that a lead sees: what was done from its subtree, and what was done wholly within it. An
    address counts from when its node was made: before that, the slug may have been another team's."""

    def __init__(self, lead: Caller) -> None:
        self._lead = lead
        self._since = {node.address: node.created_at for node in overseen_nodes(lead)}

    def as_json(self) -> str:
        return json.dumps(self._since, default=str)

    def narrowed(self, matching: Matching) -> Matching:
        """A filter on what trimming takes away passes over trimmed events, or it would tell what they held."""
        asks_for_subject = matching.namespace or matching.memory or matching.user_digests
        return matching._replace(within=self.as_json(), above=list(self._lead.lineage[:-1]) if asks_for_subject else [])

    def trimmed(self, event: Event) -> Event:
        """Without what it says of other places. What the subtree's agents inherit from above is no secret."""
        is_denied = event.outcome == Event.Outcome.DENIED
        is_own = (event.actor_kind, event.actor_id) == self._lead.actor[:2]
        if is_own and not is_denied and not event.action.startswith("grant."):  # a node takes others' grants with it
            return event
        known = [at for at in event.namespaces if self._knows(at, event) and (at in self._since or not is_denied)]
        if known != event.namespaces or (is_denied and event.memory_ids and not known):
            event.namespaces, event.memory_ids, event.user_digests = known, [], []
            event.detail, event.reason = {"home": event.detail.get("home")}, UNTOLD_REASON if is_denied else ""
        event.detail = self._without_other_addresses(event.detail, event)
        return event

    def _knows(self, address: str, event: Event) -> bool:
        if address in self._since:
            return self._since[address] <= event.at
        return address in self._lead.lineage

    def _without_other_addresses(self, value: Any, event: Event, name: str = "") -> Any:
        if isinstance(value, dict):
            kept = {key: self._without_other_addresses(each, event, key) for key, each in value.items()}
            return kept | {"id": None, "node_id": None} if kept.get("node") == ELSEWHERE else kept
        return ELSEWHERE if name in _ADDRESS_FIELDS and value and not self._knows(str(value), event) else value
