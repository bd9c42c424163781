"""What was changed by hand, which a file must not quietly undo. The trail keeps every change of access for good."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from orgtree.acting.guards import inspecting
from orgtree.callers import Caller
from orgtree.models import ROUTINE, Event, Token
from orgtree.trail.vocabulary import MISSHAPEN

BY_FILE = {"cause": "apply"}  # in the event of each change that a file makes

_ACTIONS = ("node.change", "grant.create", "grant.change", "grant.delete", "token.create", "token.change")


class ByHand:
    def __init__(self, caller: Caller) -> None:
        self.moved: dict[int, bool] = {}  # by a node's id: whether its latest move was by hand
        self.narrowed: dict[tuple[str, int], bool] = {}  # likewise, of a grant that is missing or only reads
        self._lifetimes: dict[str, datetime | None] = {}  # the expiry that a token was issued with, or a file gave
        events = Event.objects.filter(tenant=caller.tenant_id, outcome=Event.Outcome.ALLOWED, action__in=_ACTIONS)
        with inspecting(caller, "apply"):
            # The exclusion is the condition of the index by action.
            changes = list(events.exclude(action__in=ROUTINE).order_by("id").values_list("action", "detail"))
        for action, detail in changes:
            with suppress(*MISSHAPEN):  # an altered event cannot be mended, so it must not stop every later file
                self._read(action, detail)

    def _read(self, action: str, detail: dict[str, Any]) -> None:
        before, after, by_hand = detail["before"], detail["after"], not BY_FILE.items() <= detail.items()
        if action == "node.change" and before["parent"] != after["parent"]:
            self.moved[after["id"]] = by_hand
        elif action.startswith("grant."):
            grant = after or before
            self.narrowed[grant["namespace"], grant["node_id"]] = by_hand
        elif action == "token.create" or (action == "token.change" and not by_hand):
            self._lifetimes[after["id"]] = after["expires_at"] and datetime.fromisoformat(after["expires_at"])

    def cut_short(self, token: Token) -> bool:
        lifetime = self._lifetimes.get(str(token.id))
        return token.expires_at is not None and (not lifetime or token.expires_at < lifetime)
