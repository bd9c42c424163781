"""Loads the best memories, orders them by their links, and folds copies into one."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple
from uuid import UUID

import numpy as np

from memories.search import freshness
from memories.search.freshness import Link
from memories.search.fusion import Ranking
from memories.search.judging import POSSIBLE, may_be_rivals
from memories.search.ranking import Evidence, Ranked
from memories.search.relevance import Match, match_of
from memories.search.wording import bare_words
from memories.storage import links
from memories.storage.records import Record
from memories.storage.selection import Selection

RULE_DEPTH = 10  # how far down a GLOBAL or locked memory is looked for that the results above it contradict
FOLDED_DEPTH = 20  # how many more memories are loaded to take the places of folded ones
CHAIN_STEPS = 8


class Hit(NamedTuple):
    record: Record
    score: float | None = None  # relevance as a share of the best result's, and no more than that of any before it
    relevance: float | None = None
    similarity: float | None = None
    span: tuple[int, int] | None = None  # of the chunk nearest in meaning
    possibly_outdated_by: UUID | None = None
    copies: tuple[UUID, ...] = ()
    move: freshness.Move | None = None
    why: dict[str, float] | None = None  # what each kind of evidence added to its relevance

    @property
    def match(self) -> Match | None:
        return None if self.relevance is None else match_of(self.relevance)

    @property
    def follows(self) -> UUID | None:
        return self.move.other.uuid if self.move and self.move.effect == "follows" else None


@dataclass(frozen=True, kw_only=True)
class Page:
    """Which of the ranked memories to give."""

    limit: int = 10
    offset: int = 0
    min_relevance: float | None = None
    with_successors: bool = False  # even those below `min_relevance`
    fold: bool = False  # copies into one result


def load_page(selection: Selection, evidence: Evidence, ranked: Ranked, page: Page) -> list[Hit]:
    """Links bring memories into the first page alone. The others follow by score, so no two pages share one."""
    hits = first = _load(selection, evidence, ranked, page)
    if offset := page.offset:
        by_score, _ = ranked.ranking.best(offset + 2 * page.limit)
        rest = by_score[~np.isin(by_score, [hit.record.id for hit in first])]
        ids = np.sort(rest[max(offset - len(first), 0) : offset + page.limit - len(first)])
        later = ranked._replace(ranking=Ranking(ids, ranked.ranking.scores[ranked.ranking.rows(ids)]), is_filtered=True)
        hits = first[offset:] + _load(selection, evidence, later, replace(page, limit=len(ids), fold=False))
    # The best of what is left, so that sorting by score keeps this order.
    best = np.maximum.accumulate([hit.relevance or 0 for hit in reversed(hits)])[::-1].tolist()
    return [hit._replace(score=round(left / (best[0] or 1), 6)) for hit, left in zip(hits, best, strict=True)]


def _load(selection: Selection, evidence: Evidence, ranked: Ranked, page: Page) -> list[Hit]:
    leaders = ranked.ranking.best(max(page.limit + FOLDED_DEPTH * page.fold, RULE_DEPTH))[0].tolist()
    loaded, known = links.records_with_links(selection, leaders)
    known.update(_challenges_to_rules([loaded[key] for key in leaders[:RULE_DEPTH] if key in loaded], known))
    named = set(evidence.keywords.complete.tolist() if evidence.is_lookup else ())
    for _ in range(CHAIN_STEPS):  # a memory that a link brings in may be outdated in its turn
        scores = ranked.ranking.scores_of([*leaders, *(end.id for link in known for end in link[:2])])
        fits = {key: freshness.Fit(it, it >= ranked.scale.weak_score, key in named) for key, it in scores.items()}
        order = freshness.Order(leaders, known, fits, evidence.asked)
        ids = [key for key in order.ids if not ranked.is_filtered or key in ranked.ranking.ids]
        relevance = {key: round(ranked.scale.relevance(scores[key]), 4) for key in ids}
        ids = _relevant_enough(relevance, order.moves, page)
        copies = copies_among([loaded[key] for key in ids if key in loaded], known) if page.fold else {}
        folded = {copy.id for group in copies.values() for copy in group}
        ids = [key for key in ids if key not in folded][: page.limit]
        more, further = links.records_with_links(selection, [key for key in ids if key not in loaded])
        loaded |= more
        if further <= known:
            break
        known |= further
    return [
        Hit(
            loaded[key],
            None,
            relevance[key],
            *evidence.nearest_chunk(key),
            order.outdated_by.get(key),
            tuple(copy.uuid for copy in copies.get(key, ())),
            order.moves.get(key),
        )
        for key in ids
        if key in loaded and loaded[key].current  # one may have been erased or replaced since it was ranked
    ]


def _relevant_enough(relevance: dict[int, float], moves: dict[int, freshness.Move], page: Page) -> list[int]:
    """In the same order. A note is never given without the rule that overrules it."""
    kept = {key for key, its in relevance.items() if its >= (page.min_relevance or 0)}
    for key in relevance:
        if (move := moves.get(key)) and move.other.id in kept and (page.with_successors or move.effect == "overrules"):
            kept.add(key)
    return [key for key in relevance if key in kept]


def _challenges_to_rules(best: list[Record], known: set[freshness.Link]) -> Iterator[freshness.Link]:
    """Notes that are ahead of a GLOBAL or locked one on the same fact. Rules must lead even where the worker has not
    compared the two: not yet, or because the rule is newer than the notes of many places."""
    linked = {link[:2] for link in known}
    for (note, of_note), (rule, of_rule) in combinations([(record, record.authority) for record in best], 2):
        if of_rule > of_note:
            older, newer = sorted(map(links.end_of, (note, rule)))
            if (older, newer) not in linked and may_be_rivals(older.opening, newer.opening):
                yield freshness.Link(older, newer, "changes", POSSIBLE)


def copies_among(results: Sequence[Record], links: Collection[Link]) -> dict[int, list[Record]]:
    """By the id of the first of each group, its other members, oldest first.

    Only linked ones count, since a person's "Keep all" takes the link out of recall."""
    by_id, groups = {record.id: record for record in results}, dict[int, set[int]]()
    for older, newer, relation, _ in links:
        if relation == "restates" and older.id in by_id and newer.id in by_id:
            group = groups.get(older.id, {older.id}) | groups.get(newer.id, {newer.id})
            groups |= dict.fromkeys(group, group)
    copies: dict[int, list[Record]] = {}
    for record in (record for record in results if record.id in groups):
        first = next((key for key in copies if key in groups[record.id] and _are_copies(by_id[key], record)), None)
        if first is None:
            copies[record.id] = []
        else:
            copies[first] = sorted([*copies[first], record], key=lambda copy: copy.id)
    return copies


def _are_copies(one: Record, other: Record) -> bool:
    return bare_words(one.content) == bare_words(other.content) and _particulars(one) == _particulars(other)


def _particulars(record: Record) -> tuple[object, ...]:
    """What can make the same words two facts. A time that the author gave counts in full, and a commit's by its day."""
    when = record.occurred_at.date() if record.occurred_at == record.created_at else record.occurred_at
    whose = record.place.user, record.place.project, record.key, record.authority
    return *whose, set(record.tags), record.metadata, when, record.expires_at
