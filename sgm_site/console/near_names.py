"""A mistyped name is valid, and matches nothing. These say so, and offer the names that may have been meant."""

from collections.abc import Iterable
from difflib import get_close_matches

from memories.actions.namespaces import list_namespaces
from memories.actions.tally import users_like
from orgtree.addresses import CUSTOM, kind_of
from orgtree.callers import Caller
from orgtree.errors import Invalid
from sgm_site.console.page import Preview

OFFERED = 5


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
    known = [namespace.address for namespace in list_namespaces(caller)]
    return "" if address in known else f"{address} is a new namespace: nothing uses it yet.{_offer(address, known)}"


def new_namespace_preview(caller: Caller, address: str, button: str) -> Preview | None:
    warning = new_namespace_warning(caller, address)
    return Preview({"namespace": address}, warning, button) if warning else None


def _offer(typed: str, names: Iterable[str]) -> str:
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(name.strip().casefold(), []).append(name)
    nearest = get_close_matches(typed.strip().casefold(), spellings, OFFERED, cutoff=0.7)
    offered = [quoted(name) for plain in nearest for name in spellings[plain]][:OFFERED]
    return f" Did you mean {' or '.join(offered)}?" if offered else ""
