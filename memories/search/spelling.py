"""Finds what a mistyped word of a query may have been. Terms are stored as hashes, so each guess is looked up."""

import re
import string
from collections.abc import Callable, Collection, Mapping

from memories.search.terms import word_term

MAX_WORDS = 4
MAX_QUERY_CHARACTERS = 300  # a longer query has enough other words
_WORD = re.compile(r"(?<![\w./@#-])[^\W\d_]{4,20}(?![\w/@-]|\.\w)")

Guesses = dict[str, dict[int, list[str]]]  # for each word, its other spellings by their terms


def guess_spellings(query: str, unknown_terms: Collection[int], is_word: Callable[[str], bool]) -> Guesses:
    """For the query's words that no memory has and that are no common words either."""
    if not unknown_terms or len(query) > MAX_QUERY_CHARACTERS:
        return {}
    words = dict.fromkeys(word.lower() for word in _WORD.findall(query) if word[1:].islower())
    suspects = [word for word in words if word_term(word) in unknown_terms and not _is_inflected(word, is_word)]
    guesses: Guesses = {}
    for word in suspects[:MAX_WORDS]:
        by_term = guesses.setdefault(word, {})
        for spelling in _one_slip_away(word):
            if term := word_term(spelling):
                by_term.setdefault(term, []).append(spelling)
    return guesses


def respell(query: str, guesses: Guesses, holders: Mapping[int, int], is_word: Callable[[str], bool]) -> str:
    """The query with each such word as most memories spell it. `holders` counts the memories that have a term."""
    meant = {}
    for word, by_term in guesses.items():
        if found := [term for term in by_term if term in holders]:
            meant[word] = max(by_term[max(found, key=holders.__getitem__)], key=is_word)
    return _WORD.sub(lambda match: meant.get(match[0].lower(), match[0]), query)


def is_short(word: str) -> bool:
    """Stands in for a model's vocabulary. A short word is too often one slip from another to be taken for a typo."""
    return len(word) < 8


def _is_inflected(word: str, is_word: Callable[[str], bool]) -> bool:
    bases = [word.removesuffix(ending) for ending in ("s", "ed", "ing", "er", "ers", "ly") if word.endswith(ending)]
    return is_word(word) or any(is_word(base) or is_word(f"{base}e") for base in bases if len(base) > 2)


def _one_slip_away(word: str) -> list[str]:
    """Two letters swapped, or one dropped, doubled, added or wrong. People seldom get the first one wrong."""
    letters = string.ascii_lowercase if word.isascii() else sorted(set(word))
    spellings = [word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(len(word) - 1)]
    for at in range(1, len(word) + 1):
        head, tail = word[:at], word[at:]
        spellings += [head + letter + tail for letter in letters]
        if tail and len(word) > 4:  # most short words are one wrong letter from another
            spellings += [head + letter + tail[1:] for letter in ("", *letters)]
    return list(dict.fromkeys(spellings))
