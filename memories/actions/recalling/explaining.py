"""Says why a recall did or did not give one memory."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from memories import policy
from memories.actions.recalling.loading import Hit
from memories.search.ranking import Ranked
from memories.storage.records import Record
from memories.storage.selection import Selection
from orgtree.callers import Caller

Outcome = Literal["returned", "not_readable", "not_covered", "not_current", "filtered_out", "ranked_lower"]


class Fate(NamedTuple):
    outcome: Outcome
    hit: Hit  # with its relevance and the reasons, if the query ranked it
    position: int | None = None  # among the results, or else in the ranking


def fate_of(
    record: Record,
    caller: Caller,
    reach: policy.Reach,
    selection: Selection,
    ranked: Ranked | None,
    hits: Sequence[Hit],
) -> Fate:
    for position, hit in enumerate(hits, 1):
        if hit.record.id == record.id:
            return Fate("returned", hit, position)
    hit = Hit(record)
    if not policy.may_read(caller, record.place):
        return Fate("not_readable", hit)
    if not reach.covers(record.place, record.pinned):
        return Fate("not_covered", hit)
    if not record.current:
        return Fate("not_current", hit)
    if not selection.passes_filters(record.id):
        return Fate("filtered_out", hit)
    if not ranked or record.id not in ranked.ranking.ids:
        return Fate("ranked_lower", hit)
    score = ranked.ranking.scores_of([record.id])[record.id]
    hit = hit._replace(relevance=round(ranked.scale.relevance(score), 4), why=ranked.why(record.id))
    return Fate("ranked_lower", hit, int((ranked.ranking.scores > score).sum()) + 1)
