"""Who had which access at a past moment, rebuilt from the trail. Every change of access is there for good, with the
state that it left."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from orgtree.acting.audit import user_digest
from orgtree.callers import Caller
from orgtree.errors import Conflict
from orgtree.ids import id_after
from orgtree.models import ROUTINE, Event, Role
from orgtree.people.roles import default_user
from orgtree.retired_keys import possible_user_digests
from orgtree.tokens.snapshot import AccessSnapshot, PersonSummary, TokenSummary
from orgtree.trail.vocabulary import ACTIONS, MISSHAPEN
from orgtree.tree.lookup import NodeSummary

State = dict[str, Any]

_CHANGES = ("create", "change", "delete", "revoke", "suspend", "resume", "add", "remove")
_REPLAYED = [
    action
    for action in ACTIONS
    if action.startswith(("tenant.", "node.", "grant.", "token.", "person.", "namespace."))
    and action.endswith(_CHANGES)
]


@contextmanager
def _as_recorded() -> Iterator[None]:
    try:
        yield
    except MISSHAPEN:
        raise Conflict("An event that this answer rests on has been altered. Verify the trail.") from None


class Past:
    """The tenant at one moment. A token's or person's user is a digest here, as in the trail. That of `user` is
    the current key's, whichever key the trail had then."""

    @_as_recorded()
    def __init__(self, overseer: Caller, moment: datetime, user: str = "") -> None:
        self._digests = possible_user_digests(overseer.tenant_id, user) if user else []
        self._overseer, self._moment = overseer, moment
        self._states: dict[str, dict[Any, State]] = {kind: {} for kind in ("node", "grant", "token", "person")}
        self._namespaces: dict[str, State] = {}
        self.is_recorded = self.is_suspended = False
        events = Event.objects.filter(tenant=overseer.tenant_id, outcome=Event.Outcome.ALLOWED, id__lt=id_after(moment))
        # The exclusion is the condition of the index by action.
        changes = events.exclude(action__in=ROUTINE).filter(action__in=_REPLAYED).order_by("id")
        for action, namespaces, detail in changes.values_list("action", "namespaces", "detail"):
            self._apply(action, namespaces[0], detail["before"], detail["after"])

    def _apply(self, action: str, address: str, before: State | None, after: State | None) -> None:
        kind, state = action.partition(".")[0], after or before or {}
        if action == "tenant.create":
            self.is_recorded = True
            self._states["node"][state["id"]] = state | {"address": address, "parent": None, "archived": False}
        elif kind == "tenant":
            self.is_suspended = action != "tenant.resume"
        elif kind == "namespace":
            self._namespaces[address] = state
        else:
            key = state["person_id" if kind == "person" else "id"]
            if after and (revoked_at := self._states[kind].get(key, {}).get("revoked_at")):
                after = after | {"revoked_at": revoked_at}  # a change that was under way may not have known
            if after and after.get("user") in self._digests:
                self._states[kind][key] = after | {"user": self._digests[0]}
            elif after:
                self._states[kind][key] = after
            else:
                self._states[kind].pop(key, None)
        if action == "node.delete":
            self._namespaces.pop(address, None)

    @_as_recorded()
    def has_expired(self, namespace: str) -> bool:
        return self._has_expired(self._namespaces.get(namespace, {}))

    def _has_expired(self, state: State) -> bool:
        return bool(state.get("expires_at")) and datetime.fromisoformat(state["expires_at"]) <= self._moment

    @_as_recorded()
    def people(self) -> list[PersonSummary]:
        return [
            PersonSummary(
                person["name"],
                person["role"],
                person["nodes"][0] if person["role"] == Role.LEAD else "",
                person.get("user") or user_digest(self._overseer.tenant_id, default_user(person["person_id"])),
            )
            for person in self._states["person"].values()
        ]

    @_as_recorded()
    def snapshot(self) -> AccessSnapshot:
        nodes, grants, tokens = (self._states[kind].values() for kind in ("node", "grant", "token"))
        ids = {node["address"]: node["id"] for node in nodes}
        live = [token for token in tokens if not token["revoked_at"] and not self._has_expired(token)]
        return AccessSnapshot(
            self._overseer,
            [NodeSummary(it["id"], it["address"], it["name"], ids.get(it["parent"]), it["archived"]) for it in nodes],
            [(grant["node_id"], grant["namespace"], grant["access"]) for grant in grants],
            [
                TokenSummary(
                    home_id=ids.get(token["home"], 0),
                    **{name: token[name] for name in TokenSummary._fields if name in token},
                )
                for token in sorted(live, key=lambda token: token["name"])
            ],
        )
