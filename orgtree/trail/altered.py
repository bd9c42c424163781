"""Telling which of the events that are about to be shown are no longer as they were sealed."""

from collections.abc import Sequence

from orgtree.models import Event, Seal
from orgtree.storage.seals import fingerprints
from orgtree.trail import chain
from orgtree.trail.vocabulary import ACTIONS

# What reading an event raises if its details do not fit its action.
MISSHAPEN = (AttributeError, LookupError, RecursionError, TypeError, ValueError)


def mark_altered(tenant_id: int, events: Sequence[Event]) -> None:
    """It takes the seals at their word. Whether they are genuine is for a check of the chain to say."""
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
