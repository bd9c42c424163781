"""The worker's guesses about one memory, for those who oversee the tenant."""

from typing import NamedTuple
from uuid import UUID

from memories import policy
from memories.actions.expire import settle_replacements
from memories.actions.read import readable, record_read
from memories.search.freshness import Link
from memories.search.judging import LIKELY, Relation
from memories.storage import records
from memories.storage.links import OtherEnd, end_of, other_ends
from memories.storage.records import Record
from orgtree.acting.guards import inspecting
from orgtree.callers import Caller

SHOWN = 20


class Guess(NamedTuple):
    other: Record
    other_is_newer: bool
    relation: Relation
    confidence: float
    contradicts_rule: bool  # the older end is GLOBAL or locked, and the newer one cannot outrank it


class Linked(NamedTuple):
    guesses: list[Guess]  # the surest first
    has_more: bool


def read_links(caller: Caller, memory_id: UUID) -> Linked:
    """A link counts while both ends are current and unexpired, and the caller may read both."""
    settle_replacements(caller.tenant_id)
    with inspecting(caller, "links", leads=True):
        record = readable(caller, memory_id)
        ends = other_ends(caller.tenant_id, record.id, LIKELY, SHOWN + 1) if record.current else []
        loaded = records.by_id(caller.tenant_id, [end.id for end in ends])
        guesses = [
            _guess(record, other, end)
            for end in ends
            if (other := loaded.get(end.id)) and other.current and policy.may_read(caller, other.place)
        ]
        if shown := guesses[:SHOWN]:
            record_read(caller, "links", [guess.other for guess in shown], of=memory_id)
        return Linked(shown, len(guesses) > SHOWN)


def _guess(record: Record, other: Record, end: OtherEnd) -> Guess:
    older, newer = (record, other) if end.is_newer else (other, record)
    link = Link(end_of(older), end_of(newer), end.relation, end.confidence)
    return Guess(other, end.is_newer, end.relation, end.confidence, link.upholds_rule and end.relation == "changes")
