"""Puts the current fact first, given the links between the memories that a recall covers."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from memories.search.dates import QueryTime
from memories.search.fusion import Ranking
from memories.search.judging import Relation

SURE = 0.6
# A doubtful link counts if its confidence and the newer end's share of the older end's score add up to this:
# when both answer the query alike, they are likely about one fact.
BORNE_OUT = 0.75
BRINGERS = 3  # only so many of the best bring in a memory that the query did not find
MAX_NEWCOMERS = 2
_AHEAD = 1e-5


class End(NamedTuple):
    occurred_at: datetime
    id: int
    uuid: UUID
    authority: int  # 0 for a note. A rule, which is GLOBAL or locked, has more


class Link(NamedTuple):
    older: End
    newer: End
    relation: Relation
    confidence: float

    @property
    def upholds_rule(self) -> bool:
        """A memory cannot change one of greater authority, however new it is."""
        return self.older.authority > self.newer.authority


class Result(NamedTuple):
    id: int
    score: float
    outdated_by: UUID | None
    copies: tuple[UUID, ...]


class Order:
    """A ranking's leaders, and the memories that their links bring in. One that is put ahead takes the other's score.

    The memories `literal` were asked for by a single word or identifier, and give way to no memory that lacks it.
    """

    def __init__(
        self, ranking: Ranking, leaders: Sequence[int], links: Collection[Link], asked: QueryTime, literal: set[int]
    ) -> None:
        self._ends = {end.id: end for link in links for end in link[:2]}
        self._found = ranking.scores_of([*leaders, *self._ends])
        self._scores = {memory_id: self._found[memory_id] for memory_id in leaders}
        self._links = [link for link in sorted(links) if self._counts(link)]  # oldest first
        self._asked, self._literal, self._bringers = asked, literal, set(leaders[:BRINGERS])
        self._put_newer_first()
        self._keep_few_newcomers(set(leaders))
        self._put_older_first_if_asked()
        self._put_rules_first()

    def results(self, fold: bool) -> list[Result]:
        """Best first. With `fold`, only the first of each group of restatements, with the others as its copies."""
        changes = [link for link in self._links if link.relation == "changes" and not link.upholds_rule]
        outdated_by = {link.older.id: link.newer for link in changes}
        groups = self._restatements() if fold else {}
        results: list[Result] = []
        folded: set[int] = set()
        for memory_id in sorted(self._scores, key=lambda key: (self._scores[key], key), reverse=True):
            if memory_id not in folded:
                folded |= (group := groups.get(memory_id, {memory_id}))
                later = [end for member in group if (end := outdated_by.get(member)) and end.id not in group]
                copies = tuple(self._ends[member].uuid for member in sorted(group - {memory_id}))
                results.append(Result(memory_id, self._scores[memory_id], max(later).uuid if later else None, copies))
        return results

    def _counts(self, link: Link) -> bool:
        if link.confidence >= SURE:
            return True
        if link.relation == "restates" and not link.upholds_rule:
            return False
        giving_way, leading = self._found[link.older.id], self._found[link.newer.id]
        if link.upholds_rule:
            giving_way, leading = leading, giving_way
        return giving_way > 0 and link.confidence + min(leading / giving_way, 1) >= BORNE_OUT

    def _put_newer_first(self) -> None:
        for link in self._links:  # so the end of a chain comes to lead it
            older, newer = link.older.id, link.newer.id
            if link.upholds_rule or self._asks_for_older(link) or (older in self._literal) > (newer in self._literal):
                continue
            if older in self._bringers:
                self._bringers.add(newer)
            if older in self._scores and (newer in self._scores or newer in self._bringers):
                self._put_ahead(newer, self._scores[older])

    def _keep_few_newcomers(self, leaders: set[int]) -> None:
        """The ends of chains before their middles, so that guesses never crowd out what the query found."""
        changed = {link.older.id for link in self._links if link.newer.id in self._scores}
        newcomers = sorted(self._scores.keys() - leaders, key=lambda key: (key not in changed, self._scores[key], key))
        for memory_id in newcomers[:-MAX_NEWCOMERS]:
            del self._scores[memory_id]

    def _put_older_first_if_asked(self) -> None:
        for link in reversed(self._links):
            if link.relation == "changes" and link.newer.id in self._scores and self._asks_for_older(link):
                self._put_ahead(link.older.id, self._scores[link.newer.id])

    def _put_rules_first(self) -> None:
        """Ahead of a note that contradicts one, and of the notes that change that note."""
        rivals = {key: score for key, score in self._scores.items() if key in self._ends}
        raised: set[int] = set()
        for link in reversed(self._links):
            older, newer = link.older, link.newer
            if (link.upholds_rule or not newer.authority) and newer.id in rivals:
                rivals[older.id] = max(rivals[newer.id], rivals.get(older.id, rivals[newer.id]))
                if link.upholds_rule:
                    self._put_ahead(older.id, rivals[newer.id])
                    raised.add(older.id)
        for link in self._links:
            older, newer = link.older, link.newer
            outranks_note = older.authority < newer.authority and older.id in rivals and not self._asks_for_older(link)
            follows_rule = older.id in raised and not self._asks_for_older(link)
            if newer.authority and not link.upholds_rule and (follows_rule or outranks_note):
                self._put_ahead(newer.id, self._scores[older.id] if follows_rule else rivals[older.id])
                raised.add(newer.id)

    def _asks_for_older(self, link: Link) -> bool:
        if period := self._asked.period:
            return link.older.occurred_at < period.end <= link.newer.occurred_at
        return self._asked.about_past

    def _put_ahead(self, memory_id: int, score: float) -> None:
        self._scores[memory_id] = max(self._scores.get(memory_id, self._found[memory_id]), score + _AHEAD)

    def _restatements(self) -> dict[int, set[int]]:
        groups: dict[int, set[int]] = {}
        for older, newer, relation, confidence in self._links:
            if relation == "restates" and confidence >= SURE:
                group = groups.get(older.id, {older.id}) | groups.get(newer.id, {newer.id})
                groups |= dict.fromkeys(group, group)
        return groups
