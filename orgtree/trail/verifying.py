"""Checking a chain, a page at a time, while events go on being written, sealed and dropped."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q, Subquery
from django.db.models.functions import Coalesce

from orgtree.acting.tenancy import tenant_transaction
from orgtree.ids import EPOCH
from orgtree.models import Event, Seal
from orgtree.storage.seals import Fingerprint, fingerprints, sealed_by
from orgtree.trail import chain
from orgtree.trail.vocabulary import ACTIONS

PAGE_SEALS = 50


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


def check(tenant_id: int, saved_heads: Sequence[str] = ()) -> Verdict:
    verdict, unseen = Verdict(), list(saved_heads)
    verdict.broken = (
        # The links come first: until they hold, nothing says which events retention has dropped.
        _check_links(tenant_id, unseen)
        or _check_events(tenant_id, verdict)
        # Only then, or a head that has long been missing would hide every later break.
        or (_head_break(unseen[0], verdict) if unseen else _check_rest(tenant_id, verdict))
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


def _check_links(tenant_id: int, unseen_heads: list[str]) -> Break | None:
    """Takes each head that it passes out of the list."""
    last = chain.origin()
    for seal in _seals(tenant_id):
        if broken := _check_link(last, seal):
            return broken
        last = seal
        if str(seal) in unseen_heads:
            unseen_heads.remove(str(seal))
    return None


def _head_break(head: str, verdict: Verdict) -> Break:
    return Break(
        "head",
        f"The chain, which ends at seal {verdict.seals}, does not hold the saved head: its tail was cut off or "
        f"rewritten, or the head is another tenant's. Every check fails until {head} passes, or an admin dismisses it.",
    )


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
            stored = sealed_by(tenant_id, seal.number, chain.SEAL_EVENTS + 1)
            if broken := _check_link(last, seal) or _compare(seal, stored, last.horizon):
                return broken
        last = seal
        verdict.seals, verdict.head, verdict.sealed_at = seal.number, str(seal), seal.at
        verdict.events += len(stored)
    return None


def _compare(seal: Seal, stored: list[Fingerprint], horizon: datetime) -> Break | None:
    lasting = {event.id: event for event in chain.unpack(seal.lasting_entries)}
    missing = lasting | {event.id: event for event in chain.unpack(seal.droppable_entries)}
    for event in stored:
        sealed = missing.pop(event.id, None)
        if sealed is None:
            return _event_break("inserted", event, seal)
        if sealed != event:
            return _event_break("edited", sealed, seal)
        if event.at < horizon:
            return _event_break("inserted", event, seal, " with a date for which the trail was already sealed")
    emptied = chain.list_hash(seal.droppable_entries) != seal.droppable_hash
    dropped_before = _dropped_before(seal.tenant_id) if missing or emptied else EPOCH
    if removed := [event for event in missing.values() if event.id in lasting or event.at >= dropped_before]:
        return _event_break("removed", min(removed), seal)
    if emptied and seal.newest_droppable >= dropped_before:
        return Break("removed", f"The reads and denials of seal {seal.number} were removed too early.", seal.number)
    # Not signed, since it changes. But retention finds its work by it, and would pass these events over for good.
    droppable = [event.at for event in stored if event.id not in lasting]
    if droppable and not (seal.oldest_droppable and seal.oldest_droppable <= min(droppable)):
        return Break("seal", f"Seal {seal.number} was edited to hide its events from retention.", seal.number)
    return None


def _dropped_before(tenant_id: int) -> datetime:
    """Read after the events were, since retention may have run meanwhile."""
    head = chain.head(tenant_id)
    return head.dropped_before if head and chain.is_signed(head) else EPOCH


def _event_break(kind: str, event: Fingerprint, seal: Seal, how: str = "") -> Break:
    message = f"Event {event.id} of {event.at:%Y-%m-%dT%H:%M:%SZ}, in seal {seal.number}, was {kind}{how}."
    return Break(kind, message, seal.number, event.id)


def _check_rest(tenant_id: int, verdict: Verdict) -> Break | None:
    """The events that no seal lists."""
    events = Event.objects.filter(tenant=tenant_id).only("seal")
    # A subquery, so that a seal that is added meanwhile is seen together with its events.
    head = Seal.objects.filter(tenant=tenant_id).order_by("-number")[:1]
    with tenant_transaction(tenant_id):
        verdict.unsealed = events.filter(seal=0).count()
        for no_such_seal in (Q(seal__lt=0), Q(seal__gt=Coalesce(Subquery(head.values("number")), 0))):
            if event := events.filter(no_such_seal).order_by("seal").first():
                cause = "it was inserted, or the seal removed"
                message = f"Event {event.id} claims seal {event.seal}, which is not there: {cause}."
                return Break("inserted", message, event.seal, event.id)
        if event := events.filter(seal=0, at__lt=Subquery(head.values("horizon"))).order_by("id").first():
            message = f"Event {event.id} was inserted with a date for which the trail was already sealed."
            return Break("inserted", message, None, event.id)
    return None


def mark_altered(tenant_id: int, events: Sequence[Event]) -> None:
    """Tells which of the events that are about to be shown are no longer as they were sealed. It takes the seals at
    their word: whether they are genuine is for `check` to say."""
    sealed = [event for event in events if event.seal]
    listed, stored = {}, {}
    if sealed:
        # The seals come first, since retention may drop an event and its entry between the two.
        seals = Seal.objects.filter(tenant=tenant_id, number__in={event.seal for event in sealed})
        lists = seals.values_list("number", "lasting_entries", "droppable_entries")
        listed = {number: bytes(lasting) + bytes(droppable) for number, lasting, droppable in lists}
        stored = {found.id: found for found in fingerprints(tenant_id, [event.id for event in sealed])}
    for event in events:
        differs = event.id in stored and chain.pack([stored[event.id]]) not in listed.get(event.seal, b"")
        event.altered = differs or event.action not in ACTIONS
