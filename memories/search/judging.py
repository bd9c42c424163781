"""Guesses whether a note changes or restates an earlier one, from their calibrated cosine and their wording.

Nearness shows only that two notes are on one subject, and most such notes are both true. It takes wording to be sure.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import regex

from memories.search.wording import Alignment, Wording, align, announces_change, bare_words

Relation = Literal["changes", "restates"]

# A verdict's confidence is one of these. Each allows what those below it do.
SURE = 0.9  # the older is marked as possibly outdated
LIKELY = 0.5  # Health shows the pair to a person
POSSIBLE = 0.3  # the newer may go ahead in a close call, or is shown after the older

CROWD_RANK = 5
# Calibrated cosines. Where many notes are near one another, as in a conversation, nearness says little.
NEAR, ABOVE_THE_CROWD, BEHIND_THE_NEAREST = 0.4, 0.1, 0.1
CLOSE, ALIKE = 0.6, 0.85
LEGIBLE = 0.75  # below this, the model has not read a note well enough for its cosines to count
PARALLEL = 0.6  # notes whose words line up this well follow one pattern
SHARED = 0.4  # of an older note's terms, for an announced change to be about it
RIVALS_SHARE = 0.5
_PLAIN_WORD = regex.compile(r"\p{Han}|\b\p{L}{3,5}")  # its start, in place of a stem


class Earlier(NamedTuple):
    content: str
    cosine: float | None  # None if a vector is missing, or the model cannot read the notes
    occurred_later: bool = False  # though it was committed earlier


class Verdict(NamedTuple):
    relation: Relation
    confidence: float


def judge(content: str, nearest: Sequence[Earlier]) -> list[Verdict | None]:
    """A verdict on each of the earlier notes nearest to this one, at least CROWD_RANK of them if there are so many.

    None means that they seem to be about different things.
    """
    note, others = Wording.of(content), [Wording.of(earlier.content) for earlier in nearest]
    cosines = [
        cosine_by_words(note.shares_with(other)) if earlier.cosine is None else earlier.cosine
        for earlier, other in zip(nearest, others, strict=True)
    ]
    ranked = sorted(cosines, reverse=True)
    crowd = [cosine + ABOVE_THE_CROWD for cosine in ranked[CROWD_RANK - 1 :]]
    least = max([NEAR, max(ranked, default=0) - BEHIND_THE_NEAREST, *crowd])
    return [
        _verdict(*((note, other) if earlier.occurred_later else (other, note)), cosine, stands_out=cosine >= least)
        for earlier, other, cosine in zip(nearest, others, cosines, strict=True)
    ]


def cosine_by_words(share: float) -> float:
    """The cosine to expect of two notes that have this share of their words in common."""
    return 0.15 + 0.75 * share


def may_be_rivals(one: str, other: str) -> bool:
    """By their words alone, and quickly, since most pairs have little in common."""
    first, second = (set(_PLAIN_WORD.findall(note.lower())) for note in (one, other))
    return 2 * len(first & second) >= RIVALS_SHARE * max(len(first) + len(second), 1)


def contests(note: Wording, rule: Wording) -> bool:
    """Whether a note on a rule's subject says otherwise: another value, a negation, or that things have changed."""
    is_on_subject = note.shares_with(rule) >= SHARED and (rule.subject <= note.terms or note.subject <= rule.terms)
    return is_on_subject and (note.disagrees_with(rule) or announces_change(note.content))


def _verdict(older: Wording, newer: Wording, cosine: float, stands_out: bool) -> Verdict | None:
    if bare_words(older.content) == bare_words(newer.content):
        return Verdict("restates", SURE)
    if cosine < NEAR or not (older.is_whole and newer.is_whole):
        return None
    alignment = align(older, newer)
    if older.states_a_fact and _is_plainly_altered(older, newer, alignment):
        return Verdict("changes", SURE)
    if not stands_out or older.chats:
        return None
    if _restates(older, newer, alignment, cosine):
        return Verdict("restates", SURE)
    if not (older.states_a_fact and older.subject and older.subject <= newer.terms):
        return Verdict("changes", POSSIBLE)
    if announces_change(newer.content):
        is_on_the_fact = older.has_other_values_than(newer) or bool((older.terms - older.subject) & newer.terms)
        is_close = cosine >= CLOSE and len(older.terms & newer.terms) >= SHARED * len(older.terms)
        keeps_values = bool(older.values) and older.values == newer.values
        is_sure = (alignment.parallel >= PARALLEL or (is_on_the_fact and is_close)) and not keeps_values
        return Verdict("changes", SURE if is_sure else LIKELY)
    differs = newer.disagrees_with(older) or alignment.parallel >= PARALLEL
    return Verdict("changes", LIKELY if differs and cosine >= CLOSE else POSSIBLE)


def _is_plainly_altered(older: Wording, newer: Wording, alignment: Alignment) -> bool:
    """The same sentence, but negated or with one new value."""
    if not alignment.differences:
        return bool(older.terms) and older.negated != newer.negated
    [first, *others] = alignment.differences
    return not others and first.is_new_value and older.is_past_subject(first.start) and older.negated == newer.negated


def _restates(older: Wording, newer: Wording, alignment: Alignment, cosine: float) -> bool:
    if announces_change(newer.content) or not older.values <= newer.values or older.negated != newer.negated:
        return False
    if alignment.parallel >= PARALLEL:  # someone who rewords a note does not just swap one of its words
        is_padded = not any(word.term for it in alignment.differences for word in it.old)
        return cosine >= CLOSE and (is_padded or not any(word.term for it in alignment.differences for word in it.new))
    return older.terms != newer.terms and cosine >= (CLOSE if older.values else ALIKE)
