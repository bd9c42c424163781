"""Turns text into keyword terms.

Terms are stored, so any change to what a text yields means rebuilding the postings of every memory.
"""

import hashlib
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator

import regex
import Stemmer

MAX_QUERY_TERMS = 64
CODE_WEIGHT = 3.0
_LONGEST_STEMMED = 40

# Words that are also names or nouns (may, will, can, us) stay searchable.
_STOP_WORDS = frozenset(
    """
    a about am an and are as at be been being but by could did do does doing for from had has have having he her
    hers him his how i if in into is it its me my of on or our she should so than that the their them then there
    these they this those to was we were what when where which who whom whose why with would you your
    """.split()  # noqa: SIM905
)

# Forms that a suffix stemmer cannot join: "what did she buy" should find "bought". Ambiguous ones are left out.
_IRREGULAR_FORMS = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
    child children, choose chose chosen, come came, draw drew drawn, drink drank, drive drove driven, eat ate eaten,
    fall fell fallen, feel felt, find found, fly flew flown, forget forgot forgotten, freeze froze frozen, get got
    gotten, give gave given, go went gone goes, grow grew grown, hear heard, hide hid hidden, hold held, keep kept,
    know knew known, lose lost, make made, man men, meet met, pay paid, ride rode ridden, run ran, say said, see saw
    seen, sell sold, send sent, sing sang sung, sleep slept, speak spoke spoken, spend spent, steal stole stolen,
    swim swam, take took taken, teach taught, tell told, think thought, throw threw thrown, wear wore worn, win won,
    woman women, write wrote written
"""
_IRREGULAR = {form: base for base, *forms in map(str.split, _IRREGULAR_FORMS.split(",")) for form in forms}

_UNSPACED = (
    r"[[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\u30fc]&&[\p{L}\p{M}\p{Nl}]]"
)
_WORD = rf"[[\p{{L}}\p{{N}}][\p{{M}}]--{_UNSPACED}]++"
# A run of unspaced script, or words joined as in identifiers (7.2-rc1, ERR_42, C++), or a pictograph.
_TOKEN = regex.compile(
    rf"(?V1)({_UNSPACED}++)|({_WORD}(?:(?:[-./@']|_++|::?){_WORD})*+(?:(?:\+\+|#)(?![\p{{L}}\p{{N}}]))?)|(\p{{So}})"
)
_JOINER = regex.compile(r"[-./@_:+#]+")
_PATH_SEPARATOR = regex.compile(r"[/@:]+")
_PATH_SEPARATOR_OR_HYPHEN = regex.compile(r"[-/@:]+")
# Letters and digits together, as in ERR_42, 7.2-rc1 and E1101, but not 3rd or 10am.
_CODE = regex.compile(r"\P{L}*+\p{L}\D*+\d")
_CLITIC = regex.compile(r"'(?:s|m|d|re|ve|ll)\b", regex.IGNORECASE)
_CAMEL_HUMP = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})|(?<=[\p{Lu}\d])(?=\p{Lu}\p{Ll}{2})")
_CHARACTER = regex.compile(r"\P{M}\p{M}*+")
_IDEOGRAPH = regex.compile(r"\p{Han}")
# Latin, Greek and Cyrillic accents, Hebrew and Arabic vowel points, and invisible characters. The marks of other
# scripts spell the word.
_IGNORED = regex.compile(
    r"[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652\u0640\u00ad\u200c-\u200f\u2060\ufe00-\ufe0f]+"
)
# Normalization takes quadratic time in a pile of marks, and no script stacks this many.
# The two ligatures would each expand to a whole phrase.
_COSTLY = regex.compile(r"[\p{M}\uff9e\uff9f\u00ad\u0640\u200c-\u200f\u2060]{16,}|[\ufdfa\ufdfb]")
_UNDECOMPOSED_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"},
)

_local = threading.local()


def memory_terms(text: str) -> Counter[int]:
    """How often each term occurs. Empty for a text of nothing but punctuation."""
    return Counter(_terms(text))


def query_terms(text: str) -> list[int]:
    """The first distinct terms of a query."""
    return list(dict.fromkeys(_terms(text)))[:MAX_QUERY_TERMS]


def query_weights(text: str) -> list[float]:
    """A weight for each of `query_terms`. A whole code counts for more, since vectors confuse ERR_42 with ERR_41."""
    words = (word for _, word, _ in _TOKEN.findall(_fold(text)) if _CODE.match(word))
    codes = {_hash(whole) for word in words for whole in _word_terms(word)[:1]}
    return [CODE_WEIGHT if term in codes else 1.0 for term in query_terms(text)]


def _terms(text: str) -> list[int]:
    tokens = _TOKEN.findall(_fold(text))
    terms: list[int] = []
    for unspaced, word, pictograph in tokens:
        if word:
            terms += map(_hash, _word_terms(word))
        elif unspaced:
            terms += map(_hash, _character_grams(unspaced))
        else:
            terms.append(_hash(pictograph))
    # "The Who" is nothing but stop words, and should still find itself.
    return terms or [_hash(word.casefold()) for _, word, _ in tokens]


def _fold(text: str) -> str:
    """Fold width and accents. Case is kept until CamelCase has been split."""
    if text.isascii():
        return text
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", _COSTLY.sub(" ", text)))
    return unicodedata.normalize("NFC", bare).replace("\u2019", "'").replace("\u2010", "-")


def _word_terms(word: str) -> list[str]:
    """A plain word's stem; for an identifier, the whole and its parts."""
    if word.isascii() and word.isalpha() and word[1:].islower():
        word = word.lower()
        return [] if word in _STOP_WORDS else [_stem(word)]
    word = _CLITIC.sub("", word).replace("'", "")
    parts = [part for part in _JOINER.split(word) if part]
    humps = [hump for part in parts for hump in _CAMEL_HUMP.split(part)]
    # Each level of org.app.FileSystem:42 may be what is asked for: all of it, the class, FileSystem, or "file".
    pieces = [word]
    for level in (_PATH_SEPARATOR.split(word), _PATH_SEPARATOR_OR_HYPHEN.split(word), parts, humps):
        seen = set(pieces)
        pieces += [piece for piece in level if piece not in seen]
    folded = (piece.casefold().translate(_UNDECOMPOSED_LETTERS) for piece in pieces)
    return [_stem(piece) for piece in folded if piece and piece not in _STOP_WORDS]


def _character_grams(run: str) -> Iterator[str]:
    """Overlapping pairs of characters. An ideograph can be a word by itself, so those count singly too."""
    characters = _CHARACTER.findall(run)
    yield from map(str.__add__, characters, characters[1:])
    if len(characters) == 1:
        yield run
    else:
        yield from filter(_IDEOGRAPH.match, characters)


def _stem(word: str) -> str:
    if len(word) > _LONGEST_STEMMED or not word.isalpha():
        return word
    if not hasattr(_local, "stemmer"):  # a stemmer is not thread-safe
        _local.stemmer = Stemmer.Stemmer("english", 0)
    return _local.stemmer.stemWord(_IRREGULAR.get(word, word))


def _hash(term: str) -> int:
    return int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest(), "big", signed=True)
