"""Turns text into keyword terms.

Terms are stored, so any change to what a text yields means rebuilding the postings of every memory.
A query yields only what a right answer would hold, so other spellings and prefixes are added to the memory's terms.
"""

import hashlib
import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import chain
from operator import add
from typing import NamedTuple

import regex
import Stemmer

MAX_QUERY_TERMS = 64
CODE_WEIGHT = 3.0
# The different pairs of characters that a commit stores. Without its pairs, a text is still found by its ideographs.
IDEOGRAPH_PAIRS_AT_ONCE, OTHER_PAIRS_AT_ONCE = 1000, 8000
_LONGEST_STEMMED = 40
# The lengths to which tools and people shorten a hash.
_SHORT_HASH_LENGTHS = range(7, 13)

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

_Token = tuple[str, str, str]  # the groups of _TOKEN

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
_CODE = regex.compile(
    r"^\P{L}*+\p{L}\D*+\d"  # ERR_42, 7.2-rc1 and E1101, but not 3rd or 10am
    r"|_|::|@"
    r"|\p{L}{2}\.\p{L}|\p{L}\.\p{L}{2}"  # app.yaml, but not e.g
    r"|\p{L}{3}/\p{L}{3}|\p{L}/[^/]++/"  # conf/app, but not km/h
)
_DIGIT = re.compile(r"\d")
_FOREIGN_DIGIT = regex.compile(r"[^\D0-9]")
_THOUSANDS_SEPARATOR = r"[,'_\u2019\u00a0\u2007\u2009\u202f\u066c\uff0c]"
# 1,234,567 or the Indian 12,34,567, but no part of a list such as 1,2,300.
_GROUPED_NUMBER = re.compile(
    rf"(?=\d)(?<![\dA-Za-z_])(?<!\d\.)(?<!\d{_THOUSANDS_SEPARATOR})(?!0)"
    rf"\d{{1,3}}(?P<separator>{_THOUSANDS_SEPARATOR})(?:\d\d(?P=separator))*+\d{{3}}(?:(?P=separator)\d{{3}})*+"
    r"(?!\d|(?P=separator)\d)"
)
# 2.14, v2.14.3, python3.11 or 10.0.3.17
_VERSION = re.compile(r"(?<![a-z\d])(?<!\d\.)([a-z]*+)(\d++(?:\.\d++){1,3}+)")
# What means something only as a whole: the 14 of 2.14 is in 3.14.2 too.
_INDIVISIBLE = re.compile(r"v?\d++(?:\.\d++)++|(?=[a-f]*+\d)[\da-f]{7,}+", re.IGNORECASE)
_HEXADECIMAL = re.compile(r"[\da-f]{7,}+", re.IGNORECASE)
# Digits with letters, or too many to be a number. Nobody shortens a UUID to its last group.
_HASH = re.compile(r"(?<![a-z\d])(?<!-[\da-f]{4}-)(?=\d++[a-f]|[a-f]++\d|[\da-f]{32})[\da-f]{8,}+(?![a-z])")
_TWO_CAPITALS = re.compile(r"[A-Z][A-Z]")
_CAPITAL_WORD = re.compile(r"(?<![A-Za-z\d_])[A-Z]++(?![a-z\d_])")
_SENTENCE_END = re.compile(r"[.!?:]\s|\n")
_CLITIC = regex.compile(r"'(?:s|m|d|re|ve|ll)\b", regex.IGNORECASE)
_CAMEL_HUMP = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})|(?<=[\p{Lu}\d])(?=\p{Lu}\p{Ll}{2})")
_CHARACTER = regex.compile(r"\P{M}\p{M}*+")
_IDEOGRAPH = regex.compile(r"\p{Han}")
_IDEOGRAPHS = regex.compile(r"(?V1)[\p{Han}--\p{M}]{2,}+")
# Among terms that have a line each.
_IDEOGRAPH_PAIR = regex.compile(rf"(?V1m)^(?=.?\p{{Han}}){_UNSPACED}{{2}}$")
_OTHER_PAIR = regex.compile(rf"(?V1m)^(?!.?\p{{Han}}){_UNSPACED}{{2,}}+$")
# Each group is named for its stemmer. Other words are taken for English.
_SCRIPT = regex.compile(
    r"(?P<russian>\p{Cyrillic}+)|(?P<arabic>\p{Arabic}+)|(?P<greek>\p{Greek}+)|(?P<hindi>\p{Devanagari}+)"
    r"|(?P<tamil>\p{Tamil}+)|(?P<armenian>\p{Armenian}+)"
)
# Snowball's Arabic stemmer gives many a noun one stem in the singular and another in the plural. So these are cut
# instead, in turn: al-, alone or after wa-, fa-, bi-, ka- or li-; an ending of number, gender or possession; and wa-.
_ARABIC_AFFIXES = (
    re.compile("^(?:ال(?=..)|[وف]?(?:[بك]?ا|ل)ل(?=...))+"),  # noqa: RUF001
    re.compile("(?<=...)(?:ي?(?:ات|تان|تين|ان|ون|ين|ة)|(?:ا?ت)?(?:ها|هم|نا|ه|ي|ى)|ا)$"),  # noqa: RUF001
    re.compile("^و+(?=...)"),
)
# Latin, Greek and Cyrillic accents, Hebrew and Arabic vowel points, and invisible characters. The marks of other
# scripts spell the word, and the Russian stemmer needs the breve of a short i.
_IGNORED = regex.compile(
    r"[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652\u0640\u00ad\u200c-\u200f\u2060\ufe00-\ufe0f]"
    r"(?<![\u0418\u0438]\u0306)"
)
# Normalization takes quadratic time in a pile of marks, and no script stacks this many.
# The two ligatures would each expand to a whole phrase.
_COSTLY = regex.compile(r"[\p{M}\uff9e\uff9f\u00ad\u0640\u200c-\u200f\u2060]{16,}|[\ufdfa\ufdfb]")
_UNDECOMPOSED_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"},
)


class _Stemmers(threading.local):
    """A stemmer is not thread-safe, so each thread has its own."""

    def __init__(self) -> None:
        self.english = Stemmer.Stemmer("english", 0).stemWord
        self.others = {language: Stemmer.Stemmer(language, 0).stemWord for language in _SCRIPT.groupindex}
        self.others["arabic"] = lambda word: reduce(lambda stem, affix: affix.sub("", stem), _ARABIC_AFFIXES, word)


_stemmers = _Stemmers()


class FirstTerms(NamedTuple):
    """What a commit stores of a memory's terms."""

    frequencies: dict[int, int]
    length: int  # of all its terms

    @property
    def are_all(self) -> bool:
        return sum(self.frequencies.values()) == self.length


def memory_terms(text: str, tags: Sequence[str] = ()) -> Counter[int]:
    """How often each term occurs. Empty for a text of nothing but punctuation."""
    return Counter(_hashed(_counted(text, tags)))


def first_terms(text: str, tags: Sequence[str] = ()) -> FirstTerms:
    """`memory_terms` without the later pairs of a long unspaced text. Words repeat and pairs hardly do, so 64,000
    Chinese characters have thirty times the terms of as much English, and each term is a row."""
    counted = _counted(text, tags)
    length = counted.total()
    if len(counted) > IDEOGRAPH_PAIRS_AT_ONCE and not (lines := "\n".join(counted)).isascii():
        later = (
            _IDEOGRAPH_PAIR.findall(lines)[IDEOGRAPH_PAIRS_AT_ONCE:] + _OTHER_PAIR.findall(lines)[OTHER_PAIRS_AT_ONCE:]
        )
        for pair in later:
            counted.pop(pair)
    return FirstTerms(_hashed(counted), length)


def _counted(text: str, tags: Sequence[str]) -> Counter[str]:
    return Counter(chain.from_iterable(map(_written_terms, [*tags, text])))


def _hashed(counted: Counter[str]) -> dict[int, int]:
    """In the order of the indexes, which take them faster so."""
    return dict(sorted(zip(map(_hash, counted), counted.values(), strict=True)))


def _written_terms(text: str) -> list[str]:
    folded = _fold(text)
    tokens = _TOKEN.findall(folded)
    terms = (_terms(tokens) or _stop_words(tokens)) + _acronyms(folded)
    if _DIGIT.search(folded):
        terms += _plain_numbers(text)
        for _, word, _ in tokens:
            if word and not word.isalpha():
                terms += _short_forms(word.lower())
    return terms


def fold_tags(tags: list[str]) -> list[str]:
    """Tags as a filter compares them: `Travel` is `travel`. Accents stay, since they can tell two tags apart."""
    return [unicodedata.normalize("NFKC", _COSTLY.sub(" ", tag)).casefold() for tag in tags]


def query_terms(text: str) -> list[int]:
    """The first distinct terms of a query."""
    return list(map(_hash, _read_query(text)[0]))


def weighted_terms(text: str) -> dict[int, float]:
    """`query_terms`, with their weights. A whole code counts for more, since vectors confuse ERR_42 with ERR_41."""
    terms, tokens = _read_query(text)
    codes = {whole for _, word, _ in tokens if _is_code(word) for whole in _word_terms(word)[:1]}
    codes.update(_hash_starts(tokens))
    return {_hash(term): CODE_WEIGHT if term in codes else 1.0 for term in terms}


def word_term(word: str) -> int | None:
    """The term of one plain lower-case word, or None for a stop word."""
    if not word.isascii():
        word = _fold_case(_fold(word))
    return None if word in _STOP_WORDS else _hash(_stem(word))


def _read_query(text: str) -> tuple[list[str], list[_Token]]:
    has_digits = _DIGIT.search(text)
    folded = _fold(_ungroup(text) if has_digits else text)
    tokens = _TOKEN.findall(folded)
    terms = _terms(tokens, in_query=True) + _acronyms(folded)
    if has_digits:
        terms += _hash_starts(tokens)
    return list(dict.fromkeys(terms or _stop_words(tokens)))[:MAX_QUERY_TERMS], tokens


def _terms(tokens: list[_Token], in_query: bool = False) -> list[str]:
    terms: list[str] = []
    for unspaced, word, pictograph in tokens:
        if word:
            terms += _word_terms(word, in_query)
        elif unspaced:
            terms += _character_grams(unspaced)
        else:
            terms.append(pictograph)
    return terms


def _stop_words(tokens: list[_Token]) -> list[str]:
    """The terms of a text that has no others: "The Who" should still find itself."""
    return [word.casefold() for _, word, _ in tokens]


def _acronyms(text: str) -> list[str]:
    """Stop words in capitals, such as IT and WHO. They stay in capitals, so that they match no plain "it"."""
    if not _TWO_CAPITALS.search(text):
        return []
    acronyms = []
    for sentence in _SENTENCE_END.split(text):
        words = _CAPITAL_WORD.findall(sentence)
        found = [word for word in words if len(word) > 1 and word.lower() in _STOP_WORDS]
        shouted = sentence.isupper() and (len(words) > 2 or len(found) > 1)
        if not shouted:
            acronyms += found
    return acronyms


def _ungroup(text: str) -> str:
    """Drop thousands separators. This comes before folding, which turns a thin space into a plain one."""
    return _GROUPED_NUMBER.sub(lambda number: number[0].replace(number["separator"], ""), text)


def _plain_numbers(text: str) -> list[str]:
    """The terms that a text would gain if its numbers had no thousands separators."""
    if not _GROUPED_NUMBER.search(text):
        return []
    grouped = " ".join(filter(_GROUPED_NUMBER.search, text.split(" ")))
    plain, written = (Counter(_terms(_TOKEN.findall(_fold(form)))) for form in (_ungroup(grouped), grouped))
    return list((plain - written).elements())


def _short_forms(word: str) -> list[str]:
    """The other ways to ask for the versions, addresses and hashes in a lower-case word."""
    if not _DIGIT.search(word):
        return []
    forms = []
    for name, version in _VERSION.findall(word):
        numbers = version.split(".")
        is_address = len(numbers) == 4 and not name
        for lead in ("",) if is_address else ("", name or "v"):
            forms += [lead + ".".join(numbers[:count]) for count in range(2, len(numbers) + 1)]
    for digits in _HASH.findall(word):
        # Stemmed, as a query of nothing but letters will be.
        forms += [_stem(digits[:length]) for length in _SHORT_HASH_LENGTHS]
    held = set(_word_terms(word)) if forms else ()
    return [form for form in dict.fromkeys(forms) if form not in held]


def _hash_starts(tokens: list[_Token]) -> list[str]:
    """The shortest form of each long hash in a query, which a memory holds however it shortened the hash."""
    shortest, longest = _SHORT_HASH_LENGTHS[0], _SHORT_HASH_LENGTHS[-1]
    hashes = (digits for _, word, _ in tokens if len(word) > longest for digits in _HASH.findall(word.lower()))
    return [_stem(digits[:shortest]) for digits in hashes if len(digits) > longest]


def _is_code(word: str) -> bool:
    """Whether a word is a version, a hash or an identifier."""
    if _HEXADECIMAL.fullmatch(word):
        return True
    return not _is_plain(word) and bool(_INDIVISIBLE.fullmatch(word) or _CODE.search(word) or _CAMEL_HUMP.search(word))


def _is_plain(word: str) -> bool:
    return word.isascii() and word.isalpha() and (word.islower() or word.istitle())


def _fold(text: str) -> str:
    """Fold width, accents and digits. Case is kept until CamelCase has been split."""
    if text.isascii():
        return text
    bare = _IGNORED.sub("", unicodedata.normalize("NFKD", _COSTLY.sub(" ", text)))
    bare = _FOREIGN_DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0], digit[0])), bare)
    return unicodedata.normalize("NFC", bare).replace("\u2019", "'").replace("\u2010", "-").replace("\u066b", ".")


def _fold_case(word: str) -> str:
    return word.casefold().translate(_UNDECOMPOSED_LETTERS)


def _word_terms(word: str, in_query: bool = False) -> list[str]:
    """A plain word's stem; for an identifier, the whole and its parts."""
    if _is_plain(word):
        word = word.lower()
        return [] if word in _STOP_WORDS else [_stem(word)]
    word = _CLITIC.sub("", word).replace("'", "")
    segments = _PATH_SEPARATOR_OR_HYPHEN.split(word)
    divisible = [segment for segment in segments if not (in_query and _INDIVISIBLE.fullmatch(segment))]
    parts = [part for segment in divisible for part in _JOINER.split(segment) if part]
    humps = [hump for part in parts for hump in _CAMEL_HUMP.split(part)]
    # Each level of org.app.FileSystem:42 may be what is asked for: all of it, the class, FileSystem, or "file".
    pieces = [word]
    for level in (_PATH_SEPARATOR.split(word), segments, parts, humps):
        seen = set(pieces)
        pieces += [piece for piece in level if piece not in seen]
    return [_stem(piece) for piece in map(_fold_case, pieces) if piece and piece not in _STOP_WORDS]


def _character_grams(run: str) -> Iterator[str]:
    """Overlapping pairs of characters. An ideograph can be a word by itself, so those count singly too."""
    if _IDEOGRAPHS.fullmatch(run):  # the same, with no test of each character
        return chain(map(add, run, run[1:]), run)
    characters = _CHARACTER.findall(run)
    singles = [run] if len(characters) == 1 else filter(_IDEOGRAPH.match, characters)
    return chain(map(add, characters, characters[1:]), singles)


def _stem(word: str) -> str:
    if len(word) > _LONGEST_STEMMED:
        return word
    if not word.isascii() and (script := _SCRIPT.fullmatch(word)):
        return _stemmers.others[script.lastgroup](word) or word
    return _stemmers.english(_IRREGULAR.get(word, word)) if word.isalpha() else word


def _hash(term: str) -> int:
    return int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest(), "big", signed=True)
