"""The names that forms offer. A mistyped one is valid and matches nothing, so forms say what may have been meant."""

from collections.abc import Iterable
from difflib import get_close_matches
from functools import partial

from memories.actions.counts import count_memories, users_like
from memories.actions.namespaces import list_namespaces
from orgtree.addresses import CUSTOM, NODE_KINDS, ORG, TEAM, WORKSPACE, kind_of
from orgtree.callers import Caller
from orgtree.errors import Invalid
from orgtree.tree.nodes import read_tree

OFFERED = 5


def addresses(caller: Caller, kinds: Iterable[str] = NODE_KINDS) -> list[str]:
    return sorted(node.address for node in read_tree(caller) if kind_of(node.address) in kinds)


teams = partial(addresses, kinds=[TEAM])
workspaces = partial(addresses, kinds=[WORKSPACE])
parents = partial(addresses, kinds=[ORG, TEAM])


def known_namespaces(caller: Caller) -> list[str]:
    return [namespace.address for namespace in list_namespaces(caller)]


def shared_namespaces(caller: Caller) -> list[str]:
    return parents(caller) + sorted(address for address in count_memories(caller) if kind_of(address) == CUSTOM)


def quoted(name: str) -> str:
    """A page hardly shows a space at either end, or two in a row."""
    return f"“{name}”" if name == " ".join(name.split()) else f"“{name}” (mind the spaces)"


def require_known_user(caller: Caller, user: str) -> None:
    if user not in (candidates := users_like(caller, user)):
        where = "in your subtree" if caller.is_lead else "here"
        problem = f"Nobody with memories {where} has the name {quoted(user)}.{_offer(user, candidates)}"
        raise Invalid.field("user", problem)


def new_namespace_warning(caller: Caller, address: str) -> str:
    """Empty, unless using the address would make a custom namespace. A lead can make none, and is refused."""
    if kind_of(address) != CUSTOM or not caller.sees_tenant:
        return ""
    known = known_namespaces(caller)
    return "" if address in known else f"{address} is a new namespace: nothing uses it yet.{_offer(address, known)}"


def _offer(typed: str, names: Iterable[str]) -> str:
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(name.strip().casefold(), []).append(name)
    nearest = get_close_matches(typed.strip().casefold(), spellings, OFFERED, cutoff=0.7)
    offered = [quoted(name) for plain in nearest for name in spellings[plain]][:OFFERED]
    return f" Did you mean {' or '.join(offered)}?" if offered else ""
