"""Checking the trail. The latest check's event is the alarm: it names the saved heads that have yet to pass."""

import re
from typing import Any, NamedTuple
from uuid import UUID

from orgtree.acting import audit
from orgtree.acting.guards import inspecting
from orgtree.callers import Caller
from orgtree.errors import Conflict, Invalid
from orgtree.models import Seal
from orgtree.storage.events import latest_allowed
from orgtree.storage.locks import lock_until_commit
from orgtree.trail import chain, verifying
from orgtree.trail.verifying import Verdict, mark_altered

MOST_HEADS = 20  # that an alarm remembers


class Alarm(NamedTuple):
    """A failed check, which no later one has passed and nobody has dismissed."""

    check: UUID
    finding: str
    event: str  # the id of the one at fault, if any
    heads: list[str]  # saved ones, which every check tries again


def verify(caller: Caller, head: str | None = None) -> Verdict:
    """Checks the tenant's sealed events, and that the chain still holds `head`, which was saved earlier, and every head
    that a check has failed against."""
    with inspecting(caller, "audit.verify"):
        if head is not None and not re.fullmatch(chain.HEAD, head):
            raise Invalid.field("head", "Give a head as it was shown: a number, a colon and 64 hexadecimal digits.")
        alarm = read_alarm(caller.tenant_id)
    while True:
        heads = list(dict.fromkeys([*(alarm.heads if alarm else ()), *filter(None, [head])]))
        verdict = verifying.check(caller.tenant_id, heads)  # in short transactions, since it can take minutes
        with audit.acting(caller, "audit.verify"):
            known, alarm = alarm, lock_alarm(caller)
            # Otherwise another check, or a dismissal, came meanwhile, and this one would undo it.
            if (known and known.heads) == (alarm and alarm.heads):
                _record(caller, verdict, heads, alarm)
                return verdict


def dismiss_alarm(caller: Caller) -> None:
    """For a head that can never pass, as after a restore. Any other break is found again by the next check."""
    with audit.acting(caller, "audit.dismiss"):
        caller.require_control()
        caller.require_every_user()
        if (alarm := lock_alarm(caller)) is None:
            raise Conflict("No failed check is waiting to be dismissed.")
        audit.record(caller, "audit.dismiss", lasting=True, check=alarm.check, finding=alarm.finding, heads=alarm.heads)


def read_head(caller: Caller) -> str | None:
    """The newest seal, to be saved outside the database."""
    with inspecting(caller, "audit.head"):
        head = chain.head(caller.tenant_id)
        return str(head) if head else None


def lock_alarm(caller: Caller) -> Alarm | None:
    """No check can change it until the transaction ends."""
    lock_until_commit(f"alarm {caller.tenant_id}")
    return read_alarm(caller.tenant_id)


def _record(caller: Caller, verdict: Verdict, heads: list[str], alarm: Alarm | None) -> None:
    detail: dict[str, Any] = {"head": verdict.head, "broken": verdict.broken and verdict.broken.message}
    if verdict.broken and verdict.broken.event:
        detail["broken_event"] = verdict.broken.event
    if verdict.broken and heads:
        detail["heads"] = _still_to_pass(caller.tenant_id, heads)
    # A pass that ends an alarm lasts too, or the alarm would come back when retention dropped it.
    audit.record(caller, "audit.verify", lasting=bool(verdict.broken or alarm), **detail)


def _still_to_pass(tenant_id: int, heads: list[str]) -> list[str]:
    """Of those that the chain holds, the newest stands for the rest."""
    seals = Seal.objects.filter(tenant=tenant_id, number__in=[int(head.partition(":")[0]) for head in heads])
    held = [str(seal) for seal in seals.only("digest").order_by("number") if str(seal) in heads]
    return [head for head in heads if head not in held[:-1]][:MOST_HEADS]


def failed_check(caller: Caller) -> Alarm | None:
    """That is the whole tenant's affair."""
    with inspecting(caller, "audit.list", leads=True):
        return None if caller.is_lead else read_alarm(caller.tenant_id)


def read_alarm(tenant_id: int) -> Alarm | None:
    if (latest := latest_allowed(tenant_id, ["audit.verify", "audit.dismiss"])) is None:
        return None
    mark_altered(tenant_id, [latest])
    detail, heads = latest.detail, re.findall(chain.HEAD, str(latest.detail.get("heads")))
    if latest.altered:
        return Alarm(latest.id, "The record of that check has been altered.", "", heads)
    if detail.get("broken"):
        return Alarm(latest.id, str(detail["broken"]), str(detail.get("broken_event", "")), heads)
    return None
