"""Orders a recall's results by the links between them. A link moves a memory, and never changes its relevance."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache, cached_property
from typing import Literal, NamedTuple
from uuid import UUID

from memories.search.dates import QueryTime
from memories.search.judging import LIKELY, SURE, Relation, contests
from memories.search.terms import query_terms
from memories.search.wording import Wording, align, announces_change

# Shares of the older note's score. The newer fits about as well from the first, and not at all below the second.
AS_WELL, ON_THE_QUESTION = 0.74, 0.45
# What moves the first. A change tends to name the answer that it replaces, and a look-alike to copy the pattern.
FOR_TAKING_UP, FOR_COPYING, FOR_ANOTHER_SUBJECT = -0.55, 0.9, 0.3
BY_CHANCE, ONE_PATTERN = 0.09, 0.4  # the share of words that line up in any two notes, and in look-alikes
TOSS_UP = 0.95  # as high as it gets for two notes on one subject
AT_ONCE = timedelta(hours=1)  # of two notes this close in time, as in an import, neither is news
BRINGERS = 3  # only so many of the best are followed by their successors
MAX_NEWCOMERS = 3

Effect = Literal["ahead_of", "overrules", "follows"]


class End(NamedTuple):
    occurred_at: datetime
    id: int
    uuid: UUID
    authority: int  # 0 for a note. A rule, which is GLOBAL or locked, has more
    opening: str  # as much of its text as wording is judged by


class Link(NamedTuple):
    older: End
    newer: End
    relation: Relation
    confidence: float

    @property
    def upholds_rule(self) -> bool:
        """A memory cannot change one of greater authority, however new it is."""
        return self.older.authority > self.newer.authority


class Fit(NamedTuple):
    """The query's own evidence for a memory."""

    score: float
    is_relevant: bool
    is_named: bool  # the query is a word or two, and this has them


class Move(NamedTuple):
    effect: Effect
    other: End


class Order:
    """A ranking's leaders, and the memories that their links bring in."""

    def __init__(
        self, leaders: Sequence[int], links: Collection[Link], fits: Mapping[int, Fit], asked: QueryTime
    ) -> None:
        self._wording = cache(Wording.of)
        self.ids = list(leaders)
        self.moves: dict[int, Move] = {}
        self._fits, self._asked = fits, asked
        self._links = sorted(links)  # oldest first, so that the end of a chain comes to lead it
        self._passed: dict[int, float] = {}  # the best score that each has gone ahead of
        self.outdated_by = {
            link.older.id: link.newer.uuid
            for link in self._links
            if link.relation == "changes" and link.confidence >= SURE and not link.upholds_rule
        }
        if asked.is_only_time:
            return
        successions = [link for link in self._links if not link.upholds_rule]
        self._put_newer_first(successions)
        self._put_older_first_if_asked(successions)
        self._show_successors([link for link in successions if link.relation == "changes"])
        self._keep_few_newcomers(set(leaders))
        self._put_rules_first()
        self._put_newer_first([link for link in successions if link.older.authority])

    @cached_property
    def _terms(self) -> set[int]:
        return set(query_terms(self._asked.topic))

    def _put_newer_first(self, links: list[Link]) -> None:
        for link in links:
            older, newer = link.older, link.newer
            if self._is_behind(newer, older) and self._fits[older.id].is_relevant and not self._asks_for_older(link):
                # Small steps along a chain must not add up to a large one.
                to_pass = max(self._fits[older.id].score, self._passed.get(older.id, 0))
                if self._may_lead(link, self._fits[newer.id].score / to_pass):
                    self._passed[newer.id] = max(to_pass, self._passed.get(newer.id, 0))
                    self._place(newer, "ahead_of", older)

    def _may_lead(self, link: Link, share: float) -> bool:
        """`share` is the newer note's, of the older one's score."""
        ours, theirs = self._fits[link.newer.id], self._fits[link.older.id]
        is_announced = link.relation == "changes" and announces_change(link.newer.opening)
        if (share < ON_THE_QUESTION and not (is_announced and ours.is_relevant)) or theirs.is_named > ours.is_named:
            return False
        if link.confidence < LIKELY and not is_announced and link.newer.occurred_at - link.older.occurred_at < AT_ONCE:
            return False
        older, newer = self._wording(link.older.opening), self._wording(link.newer.opening)
        if self._names_what_only_it_says(older, newer):
            return False
        in_doubt = link.confidence < SURE and older.is_whole and newer.is_whole
        # A word such as "previous" may be about something else. A change names what it replaces.
        is_about_it = link.confidence >= SURE or bool((older.terms & newer.terms) - self._terms)
        return (is_announced and is_about_it) or share >= (self._share_needed(older, newer) if in_doubt else AS_WELL)

    def _share_needed(self, older: Wording, newer: Wording) -> float:
        answer, alignment = older.terms - self._terms, align(older, newer)
        taken_up = len(answer & newer.terms) / max(len(answer), 1)
        needed = AS_WELL + FOR_TAKING_UP * taken_up + FOR_COPYING * (alignment.parallel - BY_CHANCE)
        if alignment.parallel >= ONE_PATTERN and not older.is_past_subject(alignment.first_difference):
            return needed + FOR_ANOTHER_SUBJECT
        return min(needed, TOSS_UP)

    def _names_what_only_it_says(self, note: Wording, other: Wording) -> bool:
        """As "can Maria eat peanuts?" does of "Maria is allergic to peanuts", beside her allergy to penicillin."""
        last = next((word.term for word in reversed(note.words) if word.term or word.is_value), None)
        return last in self._terms - other.terms and not self._terms & (other.terms - note.terms)

    def _put_older_first_if_asked(self, links: list[Link]) -> None:
        for link in reversed(links):
            is_change = link.relation == "changes" and link.confidence >= LIKELY
            if is_change and self._asks_for_older(link) and self._fits[link.older.id].is_relevant:
                self._place(link.older, "ahead_of", link.newer)

    def _show_successors(self, links: list[Link]) -> None:
        bringers = {memory_id for memory_id in self.ids[:BRINGERS] if self._fits[memory_id].is_relevant}
        surest = {link.older.id: link for link in sorted(links, key=lambda link: link.confidence)}
        for link in links:
            older, newer = link.older, link.newer
            if link is surest[older.id] and older.id in bringers:
                is_plain = link.confidence >= SURE or announces_change(newer.opening)
                if is_plain or self._fits[newer.id].score >= ON_THE_QUESTION * self._fits[older.id].score:
                    self._place(newer, "follows", older)
                if link.confidence >= SURE:
                    bringers.add(newer.id)

    def _keep_few_newcomers(self, leaders: set[int]) -> None:
        """The ends of chains before their middles, so that guesses never crowd out what the query found."""
        newcomers = sorted((key for key in self.ids if key not in leaders), key=self.outdated_by.__contains__)
        for memory_id in newcomers[MAX_NEWCOMERS:]:
            self.ids.remove(memory_id)

    def _put_rules_first(self) -> None:
        """Ahead of a note that contests one or fits little better, and of what has gone ahead of that note."""
        for link in self._links:
            note, rule = sorted(link[:2], key=lambda end: end.authority)
            if rule.authority == note.authority or note.id not in self.ids or not self._fits[note.id].is_relevant:
                continue
            if rule == link.newer and self._asks_for_older(link):
                continue
            of_note, of_rule = self._wording(note.opening), self._wording(rule.opening)
            fits = self._fits[rule.id].score >= AS_WELL * self._fits[note.id].score
            if contests(of_note, of_rule) or (fits and not self._names_what_only_it_says(of_note, of_rule)):
                for rival in self._with_successors(note):
                    if rival.authority < rule.authority:
                        self._place(rule, "overrules", rival)

    def _with_successors(self, end: End) -> set[End]:
        ends = {end}
        for link in self._links:
            if link.older in ends and link.confidence >= LIKELY:
                ends.add(link.newer)
        return ends

    def _asks_for_older(self, link: Link) -> bool:
        if period := self._asked.period:
            return link.older.occurred_at < period.end <= link.newer.occurred_at
        return self._asked.about_past

    def _is_behind(self, end: End, other: End) -> bool:
        return other.id in self.ids and end.id not in self.ids[: self.ids.index(other.id) + 1]

    def _place(self, end: End, effect: Effect, other: End) -> None:
        """It only ever moves a memory up."""
        if self._is_behind(end, other):
            self.ids = [key for key in self.ids if key != end.id]
            self.ids.insert(self.ids.index(other.id) + (effect == "follows"), end.id)
            self.moves[end.id] = Move(effect, other)
