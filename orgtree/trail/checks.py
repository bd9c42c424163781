import re
from typing import Any

from orgtree.core import audit
from orgtree.core.callers import Caller
from orgtree.core.errors import Invalid
from orgtree.core.guards import inspecting
from orgtree.trail import chain, verifying
from orgtree.trail.verifying import Verdict


def verify(caller: Caller, head: str | None = None) -> Verdict:
    """Checks the tenant's sealed events, and that the chain still holds `head`, which was saved earlier."""
    with inspecting(caller, "audit.verify"):
        if head is not None and not re.fullmatch(r"[1-9][0-9]{0,18}:[0-9a-f]{64}", head):
            raise Invalid.field("head", "Give a head as it was shown: a number, a colon and 64 hexadecimal digits.")
    verdict = verifying.check(caller.tenant_id, head or "")  # in short transactions, since it can take minutes
    with audit.acting(caller, "audit.verify"):
        broken = verdict.broken and verdict.broken.message
        at_fault: dict[str, Any] = (
            {"broken_event": verdict.broken.event} if verdict.broken and verdict.broken.event else {}
        )
        audit.record(caller, "audit.verify", lasting=not verdict.intact, head=verdict.head, broken=broken, **at_fault)
    return verdict


def read_head(caller: Caller) -> str | None:
    """The newest seal, to be saved outside the database."""
    with inspecting(caller, "audit.head"):
        head = chain.head(caller.tenant_id)
        return str(head) if head else None
