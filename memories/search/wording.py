"""Compares how two notes are worded. The word lists are English; the alignment and the numbers work in any language."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from memories.search.terms import word_term

# A longer note holds many facts, and aligning it can cost the cube of its length.
MAX_CHARACTERS, MAX_WORDS = 1000, 100

_WORD = re.compile(r"(?:[#@]|(?<!\w)[-+<>$\u20ac\u00a3\u00a5](?=\d))?\w+(?:[-./:,@'\u2019]\w+)*%?|[:=<>\u2264\u2265]")
_NUMBER_WORDS = {
    word: str(number)
    for number, word in enumerate("zero one two three four five six seven eight nine ten eleven twelve".split())  # noqa: SIM905
}
_VALUE = re.compile(
    r"[<>\u2264\u2265]|[v\W]?\d.*|(?:mon|tues|wednes|thurs|fri|satur|sun)days?|(?:hour|dai|night|week|month|quarter|year)ly"
    r"|january|february|march|april|june|july|august|september|october|november|december|true|false|(?:en|dis)abled"
)
_NEGATION = re.compile(r"not?|never|cannot|\w+n't|nothing|nobody|forbidden|banned|prohibited")
_SEQUENCE = frozenset("first then before after".split())  # noqa: SIM905
# What comes before one of these says what a note is about.
_PIVOTS = frozenset(": = is are was were has have must should can may will means".split())  # noqa: SIM905
_FILLERS = frozenset("he she him her his they them their a an the every each now currently".split())  # noqa: SIM905
# In "Ravi owns billing" the subject comes last, and the name is what changes.
_ROLE = re.compile(
    r"\w+(?: [A-Z]\w+)? (?:now )?(?:owns|leads|manages|runs|handles|maintains|coordinates|approves|signs|looks after"
    r"|is (?:now )?(?:the|our|on call|responsible|in charge))\b"
)
_CHANGE = re.compile(
    r"\b(?:now|no longer|any ?more|instead|t(?:aken|ook|akes) over|from (?:today|this|next)|as of|going forward"
    r"|previous(?:ly)?|(?:mov|switch|chang|replac|rais|lower|increas|reduc|renam|retir|deprecat|cancell?|migrat|stopp"
    r"|extend|upgrad|bump|updat|shorten|lift|revers)ed|correction)\b",
    re.IGNORECASE,
)
_CHAT = re.compile(r"\w[?!]+(?:\s|$)")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
# A note that opens with a date reports an event, which a later event does not change.
_DATED = re.compile(
    rf"(?!.{{0,40}}\b(?:is|are|due|deadline|until|by|from|as of|since|effective|starting|to)\b.{{0,12}}\d)"
    rf".{{0,40}}?\b(?:\d\d?(?:st|nd|rd|th)? {_MONTH}|{_MONTH} \d\d?|\d{{4}}-\d\d-\d\d)\b",
    re.IGNORECASE,
)


class Word(NamedTuple):
    text: str  # in lower case
    term: int | None  # None for a word that says nothing by itself
    is_value: bool
    is_name: bool  # capitalised inside a sentence, or an identifier


@dataclass(frozen=True)
class Wording:
    words: list[Word]
    written: list[str]  # with the negations and pronouns that `words` leaves out
    negated: list[int | None]  # the term that follows each negation
    is_whole: bool  # short enough to be read to its end
    names_role: bool
    announces_change: bool
    reports_event: bool
    chats: bool  # it asks or exclaims, rather than states

    @classmethod
    def of(cls, content: str) -> "Wording":
        text = content[:MAX_CHARACTERS]
        words = list(map(_word, _WORD.finditer(text)))
        return cls(
            [word for word in words if word.text not in _FILLERS and not _NEGATION.fullmatch(word.text)],
            written=[word.text for word in words if word.text not in ("a", "an", "the")],
            negated=[
                next((after.term for after in words[index + 1 :] if after.term), None)
                for index, word in enumerate(words)
                if _NEGATION.fullmatch(word.text)
            ],
            is_whole=len(content) <= MAX_CHARACTERS and len(words) <= MAX_WORDS,
            names_role=bool(_ROLE.match(text)),
            announces_change=bool(_CHANGE.search(text)),
            reports_event=bool(_DATED.match(text)),
            chats=bool(_CHAT.search(text)),
        )

    @cached_property
    def terms(self) -> set[int]:
        return {word.term for word in self.words if word.term and not word.is_value}

    @cached_property
    def values(self) -> set[str]:
        return {word.text for word in self.words if word.is_value}

    @cached_property
    def particulars(self) -> list[str]:
        """Its names and numbers, in order."""
        return [word.text for word in self.words if word.is_name or (word.is_value and not word.text.isalpha())]

    def says_the_same_as(self, other: "Wording") -> bool:
        """But for case, punctuation and articles."""
        return self.written == other.written

    def reorders_steps_of(self, other: "Wording") -> bool:
        if not all(_SEQUENCE.intersection(note.written) for note in (self, other)):
            return False
        shared = self.terms & other.terms
        ours, theirs = ([word.term for word in note.words if word.term in shared] for note in (self, other))
        return ours != theirs

    def has_other_values_than(self, other: "Wording") -> bool:
        return bool(self.values - other.values and other.values - self.values)

    def names_missing_from(self, other: "Wording") -> bool:
        return bool({word.term for word in self.words if word.is_name} - other.terms)


class Alignment(NamedTuple):
    parallel: float  # the share of words that line up, whatever their values
    differences: int
    substitutions: int  # the differences in which each has a word that the other lacks
    other_subject: bool


class _Difference(NamedTuple):
    start: int  # in the older note's words
    stop: int
    is_substitution: bool


def align(older: Wording, newer: Wording) -> Alignment:
    """Two notes of one pattern give a new value if they differ late, and are about two things if they differ early."""
    old, new = (["#" if word.is_value else word.term or word.text for word in note.words] for note in (older, newer))
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    differences = []
    for kind, start, stop, new_start, new_stop in matcher.get_opcodes():
        sides = [any(word.term for word in side) for side in (older.words[start:stop], newer.words[new_start:new_stop])]
        if kind != "equal" and any(sides):
            differences.append(_Difference(start, stop, is_substitution=all(sides)))
    if older.names_role and newer.names_role:
        other_subject = any(difference.start > 0 for difference in differences)
    else:
        other_subject = _label(older) != _label(newer) or _differ_in_subject(older, newer, differences)
    substitutions = sum(difference.is_substitution for difference in differences)
    return Alignment(matcher.ratio(), len(differences), substitutions, other_subject)


def _differ_in_subject(older: Wording, newer: Wording, differences: list[_Difference]) -> bool:
    if not differences:
        return False
    start, stop, is_substitution = differences[0]
    # An added word makes "the storage quota" another thing than "the quota", but only other values show that.
    if not is_substitution and (newer.announces_change or not older.has_other_values_than(newer)):
        return False
    # A value that opens a note is part of its subject, as in "the weekly report".
    pivots = (index for index, word in enumerate(older.words) if word.text in _PIVOTS or (index and word.is_value))
    pivot = next(pivots, None)
    if pivot is not None:
        return start < pivot or start == stop == pivot
    return any(word.term for word in older.words[stop:]) and (start == 0 or len(differences) > 1)


def _label(note: Wording) -> str:
    """The number that tells one of many apart, as in "Invoice 12 was paid" but not "Retainer covers 12 hours"."""
    for index, word in enumerate(note.words[:4]):
        if word.term is None:
            break
        if index and word.text.isdecimal():
            following = note.words[index + 1 : index + 2]
            counts = any(after.term and (after.text.endswith("s") or len(after.text) <= 2) for after in following)
            return "" if counts or note.words[index - 1].text.endswith("s") else word.text
    return ""


def _word(match: re.Match[str]) -> Word:
    written = match[0]
    text = written.lower().replace("\u2019", "'").removesuffix("'s")
    text = _NUMBER_WORDS.get(text, text)
    if _VALUE.fullmatch(text):
        return Word(text.replace(",", "").removesuffix("s"), 1, is_value=True, is_name=False)
    term = None if text in _PIVOTS else word_term(text)
    before = match.string[max(match.start() - 2, 0) : match.start()].strip()
    in_sentence = before not in ("", ".", "!", "?", ":")
    is_name = bool(term) and (not text.replace("-", "").isalpha() or (in_sentence and written[0].isupper()))
    return Word(text, term, is_value=False, is_name=is_name)
