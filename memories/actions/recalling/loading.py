"""Loads the best memories, and follows their links to put the current fact first."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple
from uuid import UUID

import numpy as np

from memories.search import freshness
from memories.search.fusion import Ranking
from memories.search.judging import judge_by_words
from memories.search.ranking import Evidence, Ranked
from memories.search.relevance import Match, match_of
from memories.storage import links
from memories.storage.records import Record
from memories.storage.selection import Selection

RULE_DEPTH = 10  # how far down a GLOBAL or locked memory is looked for that the results above it contradict
FOLDED_DEPTH = 20  # how many more memories are loaded to take the places of folded ones
CHAIN_STEPS = 8


class Hit(NamedTuple):
    record: Record
    score: float | None = None  # relevance as a share of the best result's
    relevance: float | None = None
    similarity: float | None = None
    span: tuple[int, int] | None = None  # of the chunk nearest in meaning
    possibly_outdated_by: UUID | None = None
    copies: tuple[UUID, ...] = ()

    @property
    def match(self) -> Match | None:
        return None if self.relevance is None else match_of(self.relevance)


def load(selection: Selection, evidence: Evidence, ranked: Ranked, limit: int, fold: bool = False) -> list[Hit]:
    """With `fold`, restatements become one hit."""
    leaders = ranked.ranking.best(max(limit + FOLDED_DEPTH * fold, RULE_DEPTH))[0].tolist()
    loaded, known = links.records_with_links(selection, leaders)
    known.update(_challenges_to_rules([loaded[key] for key in leaders[:RULE_DEPTH] if key in loaded]))
    literal = set(evidence.keywords.complete.tolist() if len(evidence.query.split()) == 1 else ())
    for _ in range(CHAIN_STEPS):  # a memory that a link brings in may be outdated in its turn
        results = freshness.Order(ranked.ranking, leaders, known, evidence.asked, literal).results(fold)
        results = [result for result in results if not ranked.is_filtered or result.id in ranked.ranking.ids][:limit]
        more, further = links.records_with_links(selection, [r.id for r in results if r.id not in loaded])
        loaded |= more
        if further <= known:
            break
        known |= further
    # One may have been erased or replaced since it was ranked.
    results = [result for result in results if result.id in loaded and loaded[result.id].current]
    relevances = [ranked.scale.relevance(result.score) for result in results]
    return [
        Hit(
            loaded[result.id],
            round(relevance / relevances[0], 6),
            round(relevance, 4),
            *evidence.nearest_chunk(result.id),
            result.outdated_by,
            result.copies,
        )
        for result, relevance in zip(results, relevances, strict=True)
    ]


def load_page(
    selection: Selection, evidence: Evidence, ranked: Ranked, limit: int, offset: int, fold: bool
) -> list[Hit]:
    """Links bring memories into the first page alone. The others follow by score, so no two pages share one."""
    first = load(selection, evidence, ranked, limit, fold)
    if not offset:
        return first
    by_score, _ = ranked.ranking.best(offset + 2 * limit)
    rest = by_score[~np.isin(by_score, [hit.record.id for hit in first])]
    ids = np.sort(rest[max(offset - len(first), 0) : offset + limit - len(first)])
    page = ranked._replace(ranking=Ranking(ids, ranked.ranking.scores[ranked.ranking.rows(ids)]), is_filtered=True)
    hits = first[offset:] + load(selection, evidence, page, len(ids))
    best = max((hit.relevance or 0 for hit in hits), default=0)
    return [hit._replace(score=round((hit.relevance or 0) / best, 6)) for hit in hits] if best else hits


def _challenges_to_rules(best: list[Record]) -> Iterator[freshness.Link]:
    """Notes that are ahead of a GLOBAL or locked one on the same fact. Rules must lead even where the worker has not
    compared the two: not yet, or because the rule is newer than the notes of many places."""
    for (note, of_note), (rule, of_rule) in combinations([(record, record.authority) for record in best], 2):
        if of_rule > of_note:
            older, newer = sorted((note, rule), key=links.end_of)
            if verdict := judge_by_words(older.content, newer.content):
                yield freshness.Link(links.end_of(older), links.end_of(newer), *verdict)
