"""Checking a chain, a page at a time, while events go on being written, sealed and dropped."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from orgtree.core.keys import EPOCH
from orgtree.core.tenancy import tenant_transaction
from orgtree.storage.sql import fetch
from orgtree.trail import chain
from orgtree.trail.chain import Entry
from orgtree.trail.models import Event, Seal

PAGE_SEALS = 50

_EVENTS = f"""
    SELECT {chain.ENTRY_COLUMNS} FROM orgtree_event WHERE tenant_id = %(tenant)s AND seal = %(seal)s
    ORDER BY id LIMIT %(limit)s
"""
_STRAY = """
    (SELECT id, seal FROM orgtree_event WHERE tenant_id = %(tenant)s AND seal < 0 ORDER BY seal LIMIT 1)
    UNION ALL
    (SELECT id, seal FROM orgtree_event WHERE tenant_id = %(tenant)s
        AND seal > (SELECT coalesce(max(number), 0) FROM orgtree_seal WHERE tenant_id = %(tenant)s)
     ORDER BY seal LIMIT 1)
"""
_BACK_DATED = """
    SELECT id FROM orgtree_event WHERE tenant_id = %(tenant)s AND seal = 0
        AND at < (SELECT horizon FROM orgtree_seal WHERE tenant_id = %(tenant)s ORDER BY number DESC LIMIT 1)
    ORDER BY id LIMIT 1
"""


class Break(NamedTuple):
    kind: str  # edited, removed or inserted, of an event; seal; or head
    message: str
    seal: int | None = None
    event: UUID | None = None


@dataclass
class Verdict:
    """The counts and the head go as far as the check got."""

    broken: Break | None = None
    seals: int = 0
    events: int = 0
    unsealed: int = 0
    head: str | None = None
    sealed_at: datetime | None = None

    @property
    def intact(self) -> bool:
        return self.broken is None

    def __str__(self) -> str:
        if self.broken:
            return f"The trail is broken. {self.broken.message}"
        return f"The trail is intact: {self.events:,} events in {self.seals:,} seals, {self.unsealed:,} not sealed yet."


def check(tenant_id: int, saved_head: str = "") -> Verdict:
    verdict = Verdict()
    # The links come first: until they hold, nothing says which events retention has dropped.
    verdict.broken = (
        _check_links(tenant_id, saved_head) or _check_events(tenant_id, verdict) or _check_rest(tenant_id, verdict)
    )
    return verdict


def _seals(tenant_id: int) -> Iterator[Seal]:
    seals = remaining = Seal.objects.filter(tenant=tenant_id).order_by("number")
    while True:
        with tenant_transaction(tenant_id):
            page = list(remaining[:PAGE_SEALS])
        if not page:
            return
        yield from page
        remaining = seals.filter(number__gt=page[-1].number)


def _check_links(tenant_id: int, saved_head: str) -> Break | None:
    last, head_seen = chain.origin(), not saved_head
    for seal in _seals(tenant_id):
        if broken := _check_link(last, seal):
            return broken
        last, head_seen = seal, head_seen or str(seal) == saved_head
    if not head_seen:
        cause = "its tail was cut off or rewritten, or the head is another tenant's"
        return Break("head", f"The chain, which ends at seal {last.number}, does not hold the saved head: {cause}.")
    return None


def _check_link(last: Seal, seal: Seal) -> Break | None:
    if seal.number > last.number + 1:
        return Break("seal", f"Seal {last.number + 1} was removed.", last.number + 1)
    lists_hold = chain.list_hash(seal.lasting_entries) == seal.lasting_hash and (
        not seal.droppable_entries or chain.list_hash(seal.droppable_entries) == seal.droppable_hash
    )
    if not (lists_hold and chain.is_signed(seal)):
        return Break("seal", f"Seal {seal.number} was edited or forged, or made with another key.", seal.number)
    if seal.previous != last.digest:
        return Break("seal", f"Seal {seal.number} does not follow from the one before it.", seal.number)
    return None


def _check_events(tenant_id: int, verdict: Verdict) -> Break | None:
    last = chain.origin()
    for seal in _seals(tenant_id):
        with tenant_transaction(tenant_id):
            rows = fetch(_EVENTS, tenant=tenant_id, seal=seal.number, limit=chain.SEAL_EVENTS + 1)
            if broken := _check_link(last, seal) or _compare(seal, [Entry(*row) for row in rows], last.horizon):
                return broken
        last = seal
        verdict.seals, verdict.head, verdict.sealed_at = seal.number, str(seal), seal.at
        verdict.events += len(rows)
    return None


def _compare(seal: Seal, stored: list[Entry], horizon: datetime) -> Break | None:
    lasting = {entry.id: entry for entry in chain.unpack(seal.lasting_entries)}
    missing = lasting | {entry.id: entry for entry in chain.unpack(seal.droppable_entries)}
    for entry in stored:
        sealed = missing.pop(entry.id, None)
        if sealed is None:
            return _event_break("inserted", entry, seal)
        if sealed != entry:
            return _event_break("edited", sealed, seal)
        if entry.at < horizon:
            return _event_break("inserted", entry, seal, " with a date for which the trail was already sealed")
    emptied = chain.list_hash(seal.droppable_entries) != seal.droppable_hash
    dropped_before = _dropped_before(seal.tenant_id) if missing or emptied else EPOCH
    if removed := [entry for entry in missing.values() if entry.id in lasting or entry.at >= dropped_before]:
        return _event_break("removed", min(removed), seal)
    if emptied and seal.newest_droppable >= dropped_before:
        return Break("removed", f"The reads and denials of seal {seal.number} were removed too early.", seal.number)
    return None


def _dropped_before(tenant_id: int) -> datetime:
    """Read after the events were, since retention may have run meanwhile."""
    head = chain.head(tenant_id)
    return head.dropped_before if head and chain.is_signed(head) else EPOCH


def _event_break(kind: str, entry: Entry, seal: Seal, how: str = "") -> Break:
    message = f"Event {entry.id} of {entry.at:%Y-%m-%dT%H:%M:%SZ}, in seal {seal.number}, was {kind}{how}."
    return Break(kind, message, seal.number, entry.id)


def _check_rest(tenant_id: int, verdict: Verdict) -> Break | None:
    """The events that no seal lists."""
    with tenant_transaction(tenant_id):
        verdict.unsealed = Event.objects.filter(tenant=tenant_id, seal=0).count()
        for event_id, number in fetch(_STRAY, tenant=tenant_id):
            message = (
                f"Event {event_id} claims seal {number}, which is not there: it was inserted, or the seal removed."
            )
            return Break("inserted", message, number, event_id)
        for (event_id,) in fetch(_BACK_DATED, tenant=tenant_id):
            message = f"Event {event_id} was inserted with a date for which the trail was already sealed."
            return Break("inserted", message, None, event_id)
    return None
