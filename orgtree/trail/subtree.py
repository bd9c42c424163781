"""The part of the trail that a lead sees: what was done from its subtree, and what was done wholly within it."""

import json
from typing import Any

from orgtree.acting.guards import overseen_nodes
from orgtree.callers import Caller
from orgtree.models import Event
from orgtree.storage.events import Matching

ELSEWHERE = "elsewhere"
UNTOLD_REASON = "it lies outside the subtree, or does not exist"
_ADDRESS_FIELDS = ("home", "parent", "node", "namespace")


class SubtreeView:
    """An address counts from when its node was made: before that, the slug may have been another team's."""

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
