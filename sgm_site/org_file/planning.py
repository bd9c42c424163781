"""What it takes to make a tenant match the file. It is worked out in memory, so it writes and locks nothing."""

from collections.abc import Collection, Iterable
from copy import copy
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

from django.utils import timezone

from memories.actions.access import AccessChange, AccessLevels, access_by_workspace, changes_between
from memories.actions.counts import count_with_nodes
from orgtree.addresses import CUSTOM, WORKSPACE, kind_of, slug_of
from orgtree.callers import Caller
from orgtree.errors import Conflict, Invalid
from orgtree.models import Grant, Node, Role, Token
from orgtree.tokens import actions as tokens
from orgtree.tokens.listing import every_token
from orgtree.tokens.snapshot import AccessSnapshot
from orgtree.tree import grants, nodes
from orgtree.tree.lookup import NodeSummary
from sgm_site.org_file.history import ByHand
from sgm_site.org_file.reading import Item, OrgFile, on_line

GrantKey = tuple[str, str]  # namespace and node


class Plan:
    """Making one meets every refusal that carrying it out would, except for what its `obstacles` name."""

    def __init__(self, caller: Caller, wanted: OrgFile, *, prune: bool) -> None:
        self._caller, self._wanted, self._prune = caller, wanted, prune
        # For people
        self.steps: list[str] = []
        self.notes: list[str] = []
        self.widenings: list[str] = []
        # To do
        self.placed: dict[str, tuple[str, str]] = {}  # the parent and name of each new or changed node, parents first
        self.granted: dict[GrantKey, str] = {}
        self.withdrawn: list[GrantKey] = []
        self.issued: list[Token] = []
        self.changed: list[tuple[Token, dict[str, Any]]] = []
        self.revoked: list[Token] = []

        tree = nodes.read_tree(caller)
        addresses = {node.id: node.address for node in tree}
        self._nodes = {node.address: node for node in tree}
        self._old_parents = {node.address: addresses[node.parent] for node in tree if node.parent}
        self._parents = self._old_parents | {at: item.fields["parent"] for at, item in (wanted.nodes or {}).items()}
        self.grants: dict[GrantKey, Grant] = {(it.namespace, it.node.address): it for it in grants.every_grant(caller)}
        self._tokens = sorted(every_token(caller), key=lambda token: token.id)
        unlisted = [address for address in self._old_parents if address not in (wanted.nodes or ())]
        self.doomed = dict.fromkeys(unlisted[::-1] if self._prunes("nodes", len(unlisted)) else ())  # children first

        self._match_nodes()
        self._match_grants()
        self._match_tokens()
        self._occupied = self._count_doomed()
        self.access = self._access_changes()
        self._find_what_is_given_back()

    def obstacles(self, *, widen: bool, confirmed: Collection[str]) -> list[str]:
        found = []
        if self.widenings and not widen:
            found.append("The file gives tokens more than they have. Change it to match them, or add --widen.")
        if unconfirmed := [address for address in self._occupied if address not in confirmed]:
            flags = " ".join(f"--confirm {address}" for address in unconfirmed)
            found.append(f"Pruning would erase the memories of {', '.join(unconfirmed)}. To go ahead, add {flags}")
        return found

    @property
    def moved(self) -> list[str]:
        return [at for at, (parent, _) in self.placed.items() if self._old_parents.get(at, parent) != parent]

    @cached_property
    def _by_hand(self) -> ByHand:
        return ByHand(self._caller)

    def _prunes(self, kind: str, unlisted: int) -> bool:
        is_listed = getattr(self._wanted, kind) is not None
        if unlisted and self._prune and not is_listed:
            self.notes.append(f"The file has no list of {kind}, so none is pruned. `{kind}: []` prunes all.")
        elif unlisted and is_listed and not self._prune:
            self.notes.append(f"Not in the file, and kept without --prune: {unlisted} of the {kind}.")
        return self._prune and is_listed

    def _require_node(self, name: str, address: str) -> None:
        if address in self.doomed:
            raise Invalid.field(name, f"{address} is not in the file, so --prune would delete it.")
        if address not in self._parents and address != self._caller.root:
            raise Invalid.field(name, f"There is no {address}, in the file or in {self._caller.root}.")

    def _match_nodes(self) -> None:
        wanted, parents = self._wanted.nodes or {}, self._parents
        try:
            order = list(TopologicalSorter({node: [parents[node]] for node in sorted(parents)}).static_order())
        except CycleError as cycle:
            line = min(wanted[address].line for address in cycle.args[1] if address in wanted)
            raise Invalid(
                f"line {line}: parent: These would be under each other: {', '.join(cycle.args[1])}."
            ) from None
        levels: dict[str, int] = {}
        lines: dict[str, int] = {}  # a node that the file leaves out is where the nearest listed one above puts it
        for address in order:
            if (parent := parents.get(address)) is None or address in self.doomed:
                continue
            levels[address] = levels.get(parent, 0) + 1
            lines[address] = wanted[address].line if address in wanted else lines.get(parent, 0)
            with on_line(lines[address]):
                self._require_node("parent", parent)
                nodes.check_place(parent, levels[address])
            if address in wanted:
                self._match_node(address, parent, wanted[address].fields.get("name", ""))

    def _match_node(self, address: str, parent: str, name: str) -> None:
        if (node := self._nodes.get(address)) is None:
            self.placed[address] = parent, name or slug_of(address)
            self.steps.append(f"+ node {address} under {parent}")
            return
        if parent != self._old_parents[address]:
            self.placed[address] = parent, node.name
            self.steps.append(f"~ node {address} moves from {self._old_parents[address]} to {parent}")
        if name and name != node.name:
            self.placed[address] = parent, name
            self.steps.append(f"~ node {address} is named {name!r}")

    def _match_grants(self) -> None:
        unlisted = dict(self.grants)
        for (namespace, node), (line, fields) in sorted((self._wanted.grants or {}).items()):
            with on_line(line):
                self._require_node("node", node)
                grants.check_grantable(namespace)
                if kind_of(namespace) != CUSTOM:
                    self._require_node("namespace", namespace)
            grant = unlisted.pop((namespace, node), None)
            if not grant or grant.access != fields["access"]:
                self.granted[namespace, node] = fields["access"]
                self.steps.append(f"{'~' if grant else '+'} grant {fields['access']} on {namespace} to {node}")
        prunes = self._prunes("grants", len(unlisted))
        for (namespace, node), grant in sorted(unlisted.items()):
            if prunes or namespace in self.doomed or node in self.doomed:
                self.withdrawn.append((namespace, node))
                self.steps.append(f"- grant {grant.access} on {namespace} to {node}")

    def _match_tokens(self) -> None:
        stored = [token for token in self._tokens if not token.person_id]  # no file lists people's clients
        newest = {(token.home.address, token.name): token for token in stored}
        live = {(token.home.address, token.name): token for token in stored if _is_live(token)}
        for (home, name), item in sorted((self._wanted.tokens or {}).items()):
            with on_line(item.line):
                self._require_node("home", home)
                as_listed = Token(**item.fields | {"home": Node(kind=kind_of(home), slug=slug_of(home))})
                as_listed.role = as_listed.role or Role.AGENT
                as_listed.cross_scope = item.fields.get("cross_scope", as_listed.role != Role.AGENT)
                if token := live.pop((home, name), None):
                    self._match_token(token, as_listed, item)
                else:
                    self._issue(as_listed, newest.get((home, name)), item)
        live.pop((self._caller.root, tokens.TENANTS_OWN), None)
        prunes = self._prunes("tokens", len(live))
        for (home, _), token in sorted(live.items()):
            if prunes or home in self.doomed:
                self.revoked.append(token)
                self.steps.append(f"- token {_described(token)}")

    def _match_token(self, token: Token, as_listed: Token, item: Item) -> None:
        if as_listed.role != token.role:
            raise Conflict.field("role", f"This token's role is {token.role}, and cannot change. Give another name.")
        tokens.check_settings(as_listed)
        if differing := [name for name in tokens.SETTINGS if getattr(as_listed, name) != getattr(token, name)]:
            self.changed.append((token, {name: getattr(as_listed, name) for name in differing}))
            self.steps.append(f"~ token {_named(token)}: {_told(differing, token, as_listed)}")
        if wider := tokens.wider_settings(token, as_listed):
            self.widenings.append(f"line {item.line}: Widens {_named(token)}: {_told(wider, token, as_listed)}")

    def _issue(self, token: Token, last: Token | None, item: Item) -> None:
        """`last` had the same home and name, and has ended."""
        if last and (last.revoked_at or self._by_hand.cut_short(last)):
            self.notes.append(
                f"line {item.line}: The token {_named(token)} was {'revoked' if last.revoked_at else 'expired early'}, "
                "and stays so. To issue a new one, give it another name."
            )
            return
        if not _is_live(token):
            self.notes.append(f"line {item.line}: The token {_named(token)} is past its expiry.")
            return
        tokens.check_settings(token)
        self.issued.append(token)
        self.steps.append(f"+ token {_described(token)}")
        if last:
            renewed = copy(last)
            renewed.expires_at = None
            if wider := ["role"] * (token.role != last.role) + tokens.wider_settings(renewed, token):
                told = _told(wider, last, token)
                self.widenings.append(f"line {item.line}: Widens the successor of {_named(token)}: {told}")

    def _count_doomed(self) -> list[str]:
        counts = count_with_nodes(self._caller, self.doomed) if self.doomed else {}
        for address in self.doomed:
            held = " and ".join(f"{number:,} {what}" for what, number in counts.get(address, {}).items())
            self.steps.append(f"- node {address}" + f", erasing its {held}" * bool(held))
        return [address for address in self.doomed if address in counts]

    def _access_changes(self) -> list[AccessChange]:
        touched = {*self.placed, *self.doomed, *(node for _, node in (*self.granted, *self.withdrawn))}
        workspaces = [
            at for at in self._parents if kind_of(at) == WORKSPACE and touched.intersection(self._lineage(at))
        ]
        held = {key: grant.access for key, grant in self.grants.items()}
        before = self._access_of(workspaces, self._old_parents, held)
        for key in self.withdrawn:
            del held[key]
        kept = {address: parent for address, parent in self._parents.items() if address not in self.doomed}
        return changes_between(before, self._access_of(workspaces, kept, held | self.granted))

    def _access_of(
        self, workspaces: list[str], parents: dict[str, str], held: dict[GrantKey, str]
    ) -> dict[str, AccessLevels]:
        """In this tree, with these grants."""
        ids = {address: number for number, address in enumerate([self._caller.root, *parents], 1)}
        archived = {node.address for node in self._nodes.values() if node.archived}
        snapshot = AccessSnapshot(
            self._caller,
            [NodeSummary(ids[at], at, "", ids.get(parents.get(at, "")), at in archived) for at in ids],
            [(ids[node], namespace, access) for (namespace, node), access in held.items() if node in ids],
            (),
        )
        return access_by_workspace(self._caller, snapshot, [ids[at] for at in workspaces if at in ids])

    def _find_what_is_given_back(self) -> None:
        """A new grant or move in the file is asked for. One that undoes a change by hand may only be out of date."""
        moved = {address for address in self.moved if self._by_hand.moved.get(self._nodes[address].id)}
        regranted = {
            (namespace, node)
            for namespace, node in self.granted
            if node in self._nodes and self._by_hand.narrowed.get((namespace, self._nodes[node].id))
        }
        revoked = {token.id for token in self.revoked}
        homes = {token.home.address for token in self._tokens if _is_live(token) and token.id not in revoked}
        homes.discard(self._caller.root)
        # A lead's token gains the node itself.
        gaining = {at for at in moved if homes & (set(self._lineage(at)) - set(self._lineage(at, self._old_parents)))}
        regaining = set()
        for change in self.access if moved or regranted else ():
            for workspace in homes.intersection(change.workspaces) if change.is_gain else ():
                lineage = self._lineage(workspace)
                gaining.update(moved.intersection(lineage))
                regaining.update(regranted.intersection((change.namespace, node) for node in lineage))
        for address in sorted(gaining):
            self.widenings.append(
                f"line {(self._wanted.nodes or {})[address].line}: Widens tokens by moving {address} "
                f"out of {self._old_parents[address]}, where it was put by hand"
            )
        for namespace, node in sorted(regaining):
            self.widenings.append(
                f"line {(self._wanted.grants or {})[namespace, node].line}: Widens the tokens of {node} "
                f"by a grant on {namespace} that was withdrawn or narrowed by hand"
            )

    def _lineage(self, address: str, parents: dict[str, str] | None = None) -> list[str]:
        """From the node upwards; by default, in the tree as it would be."""
        lineage = [address]
        while parent := (parents or self._parents).get(lineage[-1]):
            lineage.append(parent)
        return lineage


def _is_live(token: Token) -> bool:
    return not token.revoked_at and (token.expires_at is None or token.expires_at > timezone.now())


def _shown(setting: Any) -> str:
    return "none" if setting in (None, "") else str(setting).lower() if isinstance(setting, bool) else str(setting)


def _told(settings: Iterable[str], old: Token, new: Token) -> str:
    return ", ".join(f"{name} from {_shown(getattr(old, name))} to {_shown(getattr(new, name))}" for name in settings)


def _named(token: Token) -> str:
    return f"{token.name!r} of {token.home.address}"


def _described(token: Token) -> str:
    usual = Token(cross_scope=token.role != Role.AGENT)
    unusual = [
        f"{name} {_shown(getattr(token, name))}"
        for name in tokens.SETTINGS
        if getattr(token, name) != getattr(usual, name)
    ]
    return f"{_named(token)} ({', '.join([token.role, *unusual])})"
