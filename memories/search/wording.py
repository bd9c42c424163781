"""How a note is worded, and how two notes line up. The word lists are mostly English."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

import regex

from memories.search.terms import word_term

# A longer note holds many facts, and aligning it can cost the cube of its length.
MAX_CHARACTERS, MAX_WORDS = 1000, 100
LABEL_WORDS = 3

# A number apart from its unit, one character of a script without spaces, a word or identifier, or a sign.
_WORD = regex.compile(
    r"(?V1)(?:(?<![a-z\d])[-+v])?\d++(?:[-./:,]\d++)*+|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
    r"|[#@]?(?P<letters>[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]++)(?:[-./:@'\u2019](?&letters))*+"
    r"|[:=<>%\u2264\u2265\p{Sc}\p{So}]"
)
_NUMBER_WORDS = {
    word: str(number)
    for number, word in enumerate("zero one two three four five six seven eight nine ten eleven twelve".split())  # noqa: SIM905
}
_MONTH = "january|february|march|april|june|july|august|september|october|november|december"
_VALUE = regex.compile(
    rf"[<>\u2264\u2265\p{{Sc}}]|[-+v]?\d.*|(?:mon|tues|wednes|thurs|fri|satur|sun)days?|{_MONTH}"
    r"|(?:hour|dai|night|week|month|quarter|year)ly|true|false|(?:en|dis)abled"
)
_DATE = regex.compile(rf"\d+[-./]\d+[-./]\d+|{_MONTH}")
_NEGATION = regex.compile(
    r"not?|never|cannot|\w+n't|nothing|nobody|forbidden|banned|prohibited"
    r"|nicht|kein\w{0,2}|nie|pas|jamais|nunca|não|non|niet|geen|не|нет|不|没|لا|नहीं"
)
# What comes before one of these says what a note is about.
_PIVOTS = frozenset(": = is are has have must should can may will means".split())  # noqa: SIM905
_FILLERS = frozenset("he she him her his they them their a an the every each now currently do does".split())  # noqa: SIM905
_PAST_TENSE = regex.compile(r"was|were|had|did|took|ran|went|got|sent|paid|broke|\w+[^e]ed")
_CHANGE = regex.compile(
    r"\b(?:now|no longer|any ?more|instead|t(?:aken|ook|akes) over|from (?:today|this|next)|as of|going forward"
    r"|previous(?:ly)?|formerly|used to be|these days|(?<!\b(?:is|are|be|gets?) )(?:mov|switch|chang|replac|rais|lower"
    r"|increas|decreas|reduc|renam|migrat|relocat|extend|upgrad|bump|updat|shorten|lift|revers|reschedul|postpon|dropp)ed"
    r"|(?:retir|deprecat|cancell?|stopp|discontinu|supersed)ed|correction|update(?=:)"
    r"|jetzt|nun|inzwischen|ab sofort|nicht mehr|statt|geändert|gewechselt|umge(?:stellt|zogen|stiegen)|verschoben"
    r"|maintenant|désormais|dorénavant|n[e'] ?\w+ plus|au lieu|changé|remplac\w+|déménagé"
    r"|ahora|ya no|en lugar de|cambi(?:ó|ado|amos)|mud(?:ó|ado|ou)|agora|adesso|non \w+ più"
    r"|теперь|больше не|вместо|(?:переех|переш|измен|перенес)\w+|الآن|अब)\b"
    r"|现在|不再|改[为用成到]|换成|搬到|迁移到|调整为|変更|変わ|今後|移行|引っ越|になりました|이제|변경",
    regex.IGNORECASE,
)
_ADDITION = regex.compile(r"\b(?:also|as well|auch|aussi|también|также|тоже)\b|\btoo\W*$|也", regex.IGNORECASE)
_CLOSING_STOP = regex.compile(r"(?<=[\w)`\"])[.!\u3002]$")  # not the dot of `git add .`
_CHAT = regex.compile(r"\w[?!\uff01\uff1f]+(?:\s|$)")


class Word(NamedTuple):
    text: str  # in lower case
    term: int | None  # None for a value, and for a word that says nothing by itself
    is_value: bool


def bare_words(content: str) -> list[str]:
    """Equal for notes that differ only in spacing, a closing stop or a word's first capital. `-v` is not `-V`."""
    words = _CLOSING_STOP.sub("", content.rstrip()).split()
    return [word[0].lower() + word[1:] if word[1:].islower() else word for word in words]


def announces_change(content: str) -> bool:
    text = content[:MAX_CHARACTERS]
    return bool(_CHANGE.search(text)) and not _ADDITION.search(text)


@dataclass(frozen=True)
class Wording:
    content: str
    words: list[Word]  # without negations and fillers
    negated: list[int | None]  # the term that follows each negation
    is_whole: bool  # short enough to be read to its end

    @classmethod
    def of(cls, content: str) -> "Wording":
        words = [_word(match[0]) for match in _WORD.finditer(content[:MAX_CHARACTERS])]
        negations = [index for index, word in enumerate(words) if _NEGATION.fullmatch(word.text)]
        return cls(
            content,
            [word for index, word in enumerate(words) if word.text not in _FILLERS and index not in negations],
            negated=[next((after.term for after in words[index + 1 :] if after.term), None) for index in negations],
            is_whole=len(content) <= MAX_CHARACTERS and len(words) <= MAX_WORDS,
        )

    @cached_property
    def terms(self) -> set[int]:
        return {word.term for word in self.words if word.term}

    @cached_property
    def values(self) -> set[str]:
        return {word.text for word in self.words if word.is_value}

    @cached_property
    def pivot(self) -> int | None:
        return next((at for at, word in enumerate(self.words) if at and word.text in _PIVOTS), None)

    @cached_property
    def subject(self) -> set[int]:
        """The terms before its pivot, or else its first two."""
        terms = [word.term for word in self.words[: self.pivot] if word.term]
        return set(terms if self.pivot else terms[:2])

    @cached_property
    def states_a_fact(self) -> bool:
        """It does not tell of an event, which stays true whatever happens next."""
        opening = [word.text for word in self.words if word.text.isalpha()][:4]
        return next((word for word in opening if word in _PIVOTS or _PAST_TENSE.fullmatch(word)), "is") in _PIVOTS

    @property
    def chats(self) -> bool:
        return bool(_CHAT.search(self.content))

    def shares_with(self, other: "Wording") -> float:
        """The share of terms that both have."""
        return 2 * len(self.terms & other.terms) / max(len(self.terms) + len(other.terms), 1)

    def has_other_values_than(self, other: "Wording") -> bool:
        return bool(self.values - other.values and other.values - self.values)

    def disagrees_with(self, other: "Wording") -> bool:
        return self.has_other_values_than(other) or bool(self.negated) != bool(other.negated)

    def is_past_subject(self, at: int) -> bool:
        """Whether this word says something of the subject, as in "the limit is 12" but not in "invoice 12 is due"."""
        if self.pivot is not None:
            return at > self.pivot
        is_date = any(_DATE.fullmatch(word.text) for word in self.words[at : at + 2])
        return 2 * at + 1 >= len(self.words) and not is_date and not self._is_label(at)

    def _is_label(self, at: int) -> bool:
        """The number that tells one of many apart, as in "Release note 12" but not "Retainer covers 12 hours"."""
        opening, beside = self.words[:at], self.words[max(at - 1, 0) : at + 2]
        is_counted = any(word.text.endswith("s") for word in beside)
        is_number = at < len(self.words) and self.words[at].text.isdecimal()
        return is_number and at <= LABEL_WORDS and all(word.term for word in opening) and not is_counted


class Difference(NamedTuple):
    start: int  # in the older note's words
    old: list[Word]
    new: list[Word]

    @property
    def is_new_value(self) -> bool:
        """Of the same form, so that 2026-03-01 is not taken for a change of 1/3/2026."""
        old, new = ([("/" in word.text, word.text.isalpha()) for word in side] for side in (self.old, self.new))
        return old == new and all(word.is_value for word in self.old + self.new)


class Alignment(NamedTuple):
    parallel: float  # the share of words that line up
    differences: list[Difference]

    @property
    def first_difference(self) -> int:
        return self.differences[0].start if self.differences else MAX_WORDS


def align(older: Wording, newer: Wording) -> Alignment:
    old, new = older.words, newer.words
    ours, theirs = ([word.term or word.text for word in side] for side in (old, new))
    matcher = SequenceMatcher(None, ours, theirs, autojunk=False)
    differences = [
        Difference(start, old[start:stop], new[new_start:new_stop])
        for kind, start, stop, new_start, new_stop in matcher.get_opcodes()
        if kind != "equal"
    ]
    return Alignment(matcher.ratio(), differences)


def _word(written: str) -> Word:
    text = written.lower().replace("\u2019", "'").removesuffix("'s")
    text = _NUMBER_WORDS.get(text, text)
    if _VALUE.fullmatch(text):
        # One spelling for 09:30 and 9:30, 1,000 and 1000, 2.0 and 2, Fridays and Friday.
        plain = regex.sub(r"^v|^0+(?=\d)|[,.](?=\d{3}\b)|[.:]0+$|s$", "", text)
        return Word(plain, None, is_value=True)
    return Word(text, None if text in _PIVOTS else word_term(text), is_value=False)
