"""Making a tenant match the file, through the same actions as the API, in one transaction."""

from collections.abc import Collection
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from django.db import transaction
from django.utils import timezone

from memories.actions.access import Change, access_by_workspace, changes_between
from memories.actions.erase import count_with_node
from orgtree.core import audit
from orgtree.core.addresses import CUSTOM, kind_of, slug_of
from orgtree.core.callers import Caller
from orgtree.core.errors import Conflict, Invalid
from orgtree.core.guards import changing
from orgtree.models import Role, Token
from orgtree.tokens import actions as tokens
from orgtree.tokens.listing import every_token
from orgtree.tree import grants, nodes
from sgm_site.org_file.reading import Item, OrgFile, on_line


@dataclass
class Outcome:
    steps: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    access: list[Change] = field(default_factory=list)
    secrets: list[tuple[Token, str]] = field(default_factory=list)


def apply(caller: Caller, wanted: OrgFile, *, plan: bool, prune: bool, confirmed: Collection[str] = ()) -> Outcome:
    """A plan does the work and rolls it back, so it meets the same refusals. It erases nothing, even for a moment."""
    with changing(caller, "apply"):
        before, applier = access_by_workspace(caller), _Applier(caller, wanted, prune)
        applier.match_nodes()
        applier.match_grants()
        applier.match_tokens()
        applier.delete_nodes(confirmed, plan)
        outcome = applier.outcome
        outcome.access = changes_between(before, access_by_workspace(caller, without=applier.doomed))
        if plan:
            transaction.set_rollback(True)
            outcome.secrets.clear()
        elif outcome.steps:
            audit.record(caller, "apply", namespaces=[caller.root], lasting=True, steps=len(outcome.steps), prune=prune)
    return outcome


class _Applier:
    def __init__(self, caller: Caller, wanted: OrgFile, prune: bool) -> None:
        self.caller, self.wanted, self.prune, self.outcome = caller, wanted, prune, Outcome()
        tree = nodes.read_tree(caller)
        addresses = {node.id: node.address for node in tree}
        self.nodes = {node.address: node for node in tree}
        self.parents = {node.address: addresses[node.parent] for node in tree if node.parent}
        unlisted = [address for address in self.parents if address not in (wanted.nodes or ())]
        self.doomed = unlisted[::-1] if self._prunes("nodes", len(unlisted)) else []  # children first

    def _prunes(self, kind: str, unlisted: int) -> bool:
        is_listed = getattr(self.wanted, kind) is not None
        if unlisted and self.prune and not is_listed:
            self.outcome.notes.append(f"The file has no list of {kind}, so none is pruned. `{kind}: []` prunes all.")
        elif unlisted and is_listed and not self.prune:
            self.outcome.notes.append(f"Not in the file, and kept without --prune: {unlisted} of the {kind}.")
        return self.prune and is_listed

    def _require_node(self, name: str, address: str) -> None:
        if address in self.doomed:
            raise Invalid.field(name, f"{address} is not in the file, so --prune would delete it.")
        if address not in self.nodes and address not in (self.wanted.nodes or ()):
            raise Invalid.field(name, f"There is no {address}, in the file or in {self.caller.root}.")

    def match_nodes(self) -> None:
        wanted = self.wanted.nodes or {}
        parents = self.parents | {address: item.fields["parent"] for address, item in wanted.items()}
        try:
            # Parents first, so that no step makes a loop that the file does not have.
            order = list(TopologicalSorter({node: [parents[node]] for node in sorted(parents)}).static_order())
        except CycleError as cycle:
            line = min(wanted[address].line for address in cycle.args[1] if address in wanted)
            raise Invalid(
                f"line {line}: parent: These would be under each other: {', '.join(cycle.args[1])}."
            ) from None
        for address in filter(wanted.__contains__, order):
            with on_line(wanted[address].line):
                self._match_node(address, **wanted[address].fields)

    def _match_node(self, address: str, kind: str, slug: str, parent: str, name: str = "") -> None:
        self._require_node("parent", parent)
        if address not in self.nodes:
            nodes.create_node(self.caller, kind, slug, parent, name)
            self.outcome.steps.append(f"+ node {address} under {parent}")
            return
        if parent != self.parents[address]:
            nodes.change_node(self.caller, address, parent=parent)
            self.outcome.steps.append(f"~ node {address} moves from {self.parents[address]} to {parent}")
        if name and name != self.nodes[address].name:
            nodes.change_node(self.caller, address, name=name)
            self.outcome.steps.append(f"~ node {address} is named {name!r}")

    def match_grants(self) -> None:
        stored = {(grant.namespace, grant.node.address): grant for grant in grants.every_grant(self.caller)}
        for (namespace, node), (line, fields) in sorted((self.wanted.grants or {}).items()):
            with on_line(line):
                self._require_node("node", node)
                if kind_of(namespace) != CUSTOM:
                    self._require_node("namespace", namespace)
                if not (grant := stored.pop((namespace, node), None)):
                    grants.create_grant(self.caller, **fields)
                elif grant.access != fields["access"]:
                    grants.change_grant(self.caller, grant.id, fields["access"])
                else:
                    continue
                self.outcome.steps.append(f"{'~' if grant else '+'} grant {fields['access']} on {namespace} to {node}")
        prunes = self._prunes("grants", len(stored))
        for (namespace, node), grant in sorted(stored.items()):
            if prunes or namespace in self.doomed or node in self.doomed:
                grants.delete_grant(self.caller, grant.id)
                self.outcome.steps.append(f"- grant {grant.access} on {namespace} to {node}")

    def match_tokens(self) -> None:
        now = timezone.now()
        stored = [token for token in every_token(self.caller) if not token.person_id]  # no file lists people's clients
        revoked = {_identity(token) for token in stored if token.revoked_at}
        live = {
            _identity(token): token for token in stored if not token.revoked_at and (token.expires_at or now) >= now
        }
        for (home, name), item in sorted((self.wanted.tokens or {}).items()):
            with on_line(item.line):
                self._require_node("home", home)
                if token := live.pop((home, name), None):
                    self._match_token(token, item)
                elif (home, name) in revoked:
                    self.outcome.notes.append(
                        f"line {item.line}: The token {name!r} of {home} was revoked, and stays so. "
                        "To issue a new one, give it another name."
                    )
                elif item.fields.get("expires_at", now) < now:
                    self.outcome.notes.append(f"line {item.line}: The token {name!r} of {home} is past its expiry.")
                else:
                    token, secret = tokens.create_token(self.caller, **item.fields)
                    self.outcome.secrets.append((token, secret or ""))
                    self.outcome.steps.append(f"+ token {_described(token)}")
        live.pop((self.caller.root, tokens.TENANTS_OWN), None)
        prunes = self._prunes("tokens", len(live))
        for (home, _), token in sorted(live.items()):
            if prunes or home in self.doomed:
                tokens.revoke_token(self.caller, token.id)
                self.outcome.steps.append(f"- token {_described(token)}")

    def _match_token(self, token: Token, item: Item) -> None:
        role = item.fields.get("role", Role.AGENT)
        if role != token.role:
            raise Conflict.field("role", f"This token's role is {token.role}, and cannot change. Give another name.")
        settings = {name: value for name, value in item.fields.items() if name in tokens.SETTINGS}
        as_new = Token(**{"cross_scope": role != Role.AGENT} | settings)
        changes: dict[str, Any] = {
            name: getattr(as_new, name) for name in tokens.SETTINGS if getattr(as_new, name) != getattr(token, name)
        }
        for pin in ("user", "project"):
            if changes.get(pin) == "":
                raise Conflict.field(
                    pin, "This token has a pin, which cannot be removed. Keep it, or give another name."
                )
        if changes:
            tokens.change_token(self.caller, token.id, **changes)
            told = ", ".join(
                f"{name} from {_shown(getattr(token, name))} to {_shown(new)}" for name, new in changes.items()
            )
            self.outcome.steps.append(f"~ token {token.name!r} of {token.home.address}: {told}")

    def delete_nodes(self, confirmed: Collection[str], plan: bool) -> None:
        """Last, when all that stays has moved out from under them."""
        unconfirmed = []
        for address in self.doomed:
            stored = count_with_node(self.caller, address)
            self.outcome.steps.append(f"- node {address}" + f", erasing its {stored:,} memories" * bool(stored))
            if stored and address not in confirmed:
                unconfirmed.append(address)
        if unconfirmed:
            flags = " ".join(f"--confirm {address}" for address in unconfirmed)
            warning = f"Pruning would erase the memories of {', '.join(unconfirmed)}. To go ahead, add {flags}"
            if not plan:
                raise Conflict(warning)
            self.outcome.notes.append(warning)
        for address in () if plan else self.doomed:
            nodes.delete_node(self.caller, address, slug_of(address) if address in confirmed else "")


def _identity(token: Token) -> tuple[str, str]:
    return token.home.address, token.name


def _shown(setting: Any) -> str:
    return "none" if setting in (None, "") else str(setting).lower() if isinstance(setting, bool) else str(setting)


def _described(token: Token) -> str:
    usual = Token(cross_scope=token.role != Role.AGENT)
    unusual = [
        f"{name} {_shown(getattr(token, name))}"
        for name in tokens.SETTINGS
        if getattr(token, name) != getattr(usual, name)
    ]
    return f"{token.name!r} of {token.home.address} ({', '.join([token.role, *unusual])})"
