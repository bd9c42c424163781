"""Guesses whether a note changes or restates an earlier one, from their calibrated cosine and their wording."""

import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from memories.search.wording import MAX_CHARACTERS, Alignment, Wording, align

Relation = Literal["changes", "restates"]

MIN_COSINE = 0.35
NEAR_WITHOUT_WORDS = 0.5
MIN_CONFIDENCE = 0.07
# Where many notes are near one another, as in a conversation, nearness says little.
CROWD_RANK = 5
LEAST_CROWD = 0.25
PARALLEL = 0.45  # notes whose words line up this well follow one pattern
SAME_SENTENCE = 0.55
# A short note that is put in quite other words has usually changed; people repeat the longer lessons.
RESTATED_WORDS = 12

_PLAIN_WORD = re.compile(r"\b[^\W\d]{3,5}")  # its start, in place of a stem


class Earlier(NamedTuple):
    content: str
    cosine: float
    occurred_later: bool = False  # though it was committed earlier


class Verdict(NamedTuple):
    relation: Relation
    confidence: float


def judge(content: str, nearest: Sequence[Earlier]) -> list[Verdict | None]:
    """A verdict on each of the earlier notes nearest to this one, at least CROWD_RANK of them if there are so many.

    None means that they seem to be about different things.
    """
    cosines = sorted((earlier.cosine for earlier in nearest), reverse=True)
    crowd = max([LEAST_CROWD, *cosines[CROWD_RANK - 1 :]])
    wording = Wording.of(content)
    return [_verdict(earlier, content, wording, cosines[0], crowd) for earlier in nearest]


def cosine_by_words(share: float) -> float:
    """The cosine to expect of two notes that have this share of their words in common, when a vector is missing."""
    return 0.2 + 0.75 * share


def judge_by_words(older: str, newer: str) -> Verdict | None:
    """Quick for the many pairs that have little in common."""
    first, second = (set(_PLAIN_WORD.findall(note[:MAX_CHARACTERS].lower())) for note in (older, newer))
    share = 2 * len(first & second) / max(len(first) + len(second), 1)
    return judge(newer, [Earlier(older, cosine_by_words(share))])[0] if share >= 0.5 else None


def _verdict(earlier: Earlier, content: str, wording: Wording, best: float, crowd: float) -> Verdict | None:
    if earlier.cosine < MIN_COSINE:
        return None
    older, newer = Wording.of(earlier.content), wording
    if earlier.occurred_later:
        older, newer = newer, older
    if not (older.is_whole and newer.is_whole):
        return Verdict("restates", 1) if earlier.content == content else None
    if older.says_the_same_as(newer):
        return Verdict("restates", 1) if older.words else None
    if older.reports_event or (newer.reports_event and not newer.announces_change):
        return None
    alignment = align(older, newer)
    if alignment.parallel >= PARALLEL and alignment.other_subject:
        return None
    if earlier.cosine < NEAR_WITHOUT_WORDS and older.terms.isdisjoint(newer.terms):
        return None
    confidence = _confidence(older, newer, earlier.cosine, best, crowd)
    if alignment.parallel >= SAME_SENTENCE and alignment.differences <= 1 and earlier.cosine >= 0.6 and not older.chats:
        confidence = max(confidence, 0.9)
    if confidence < MIN_CONFIDENCE:
        return None
    return Verdict("restates" if _restates(older, newer, alignment, earlier.cosine) else "changes", confidence)


def _confidence(older: Wording, newer: Wording, cosine: float, best: float, crowd: float) -> float:
    """That two notes are about one fact. A logistic regression, whose data docs/benchmarks.md describes."""
    overlap = len(older.terms & newer.terms) / max(len(older.terms), 1)
    same_values = bool(older.values & newer.values) and not older.has_other_values_than(newer)
    logit = (
        -0.2
        + 16 * (min(cosine, 0.8) - crowd)
        - 10.5 * (best - cosine)
        - 2 * math.log(max(len(older.words), 7))
        - 2.7 * older.chats
        + 1.0 * any(word.is_name and word.term in newer.terms for word in older.words)
        + 0.6 * overlap
        + 0.4 * bool(older.values and newer.values)
        + 2.2 * (same_values and overlap >= 0.2)
        + 0.8 * newer.announces_change
    )
    return 1 / (1 + math.exp(-logit))


def _restates(older: Wording, newer: Wording, alignment: Alignment, cosine: float) -> bool:
    """Only when nothing speaks for a change, since a restatement may be folded away."""
    if newer.announces_change or older.has_other_values_than(newer):
        return False
    if older.names_missing_from(newer) and newer.names_missing_from(older):
        return False
    if bool(older.negated) != bool(newer.negated) or newer.reorders_steps_of(older):
        return False
    if alignment.parallel >= SAME_SENTENCE:
        if (older.particulars, older.negated) != (newer.particulars, newer.negated):
            return False
        # Someone who rewords a note changes more than one word of it.
        return not alignment.substitutions or (alignment.differences > 1 and cosine >= 0.85)
    same_values = bool(older.values) and older.values <= newer.values
    return (same_values and cosine >= 0.65) or cosine >= 0.85 or len(older.words) >= RESTATED_WORDS
