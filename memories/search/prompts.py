"""Cuts a prompt into lines and sentences. One vector of it all would drown the line that matters."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

from memories.search.terms import query_terms, weighted_terms

SHORT_CHARACTERS = 160  # such a prompt is one part
PART_CHARACTERS = 300
EDGE_CHARACTERS = 10_000  # read at each end of a long prompt
MOST_ALARMS = 200  # lines that are read between the ends
MOST_PARTS, MOST_TERMS = 120, 600
MOST_EMBEDDED, EMBEDDED_CHARACTERS, JOINED_CHARACTERS = 8, 1000, 800  # these bound the time of the model
CODE_WEIGHT = 1.5
# A prompt with less to say is an answer to the agent, such as "ok" or "go on". Bytes measure that in any script.
LEAST_TERMS, LEAST_BYTES = 2, 13

# Words of conversation. They are rare in notes, so they would count as telling ones.
_CHATTER = frozenset(
    term
    for word in """
    after again ago ahead all already alright also another any anything ask back because before bit both can cannot come
    continue done don't doesn't didn't down each else even ever every everything few fine first get give go good great
    here hmm isn't it's just keep know last let like little look lot make many may maybe might more most much must need
    never new next nice no not nothing now off ok okay once one only other out over own perfect please put quite rather
    really right same say see seem sense shall since some something sorry sound still such sure take tell thank thing
    think though through time too try two under until up us use very want way well whether while will without won't
    work yeah yep yes yet
    """.split()  # noqa: SIM905
    for term in query_terms(word)
)
_ALARM = re.compile(r"error|exception|fail|fatal|panic|denied|refused|cannot|unable|invalid|timed out|killed")
_BREAK = re.compile(r"[\n\r]|(?<=[^\W\d][.!?])\s(?=\s*[^\Wa-z\d])|(?<=[。\uff01\uff1f])")
_NOISE = re.compile(
    r"\x1b\[[\d;]*\w|([^\w\s])\1{2,}"  # colours, and rules of dashes
    r"|\[?\b\d+(?:[-:/T,. ]{1,2}\d+){2,}Z?\]?|\b0x[\da-f]+"  # dates, times and addresses
    r"|^(?:During handling of t|T)he above exception.*",  # which joins any two of Python's tracebacks
    re.ASCII,
)
_DIFF_HEADER = re.compile(r"^(?:diff --git |--- a/|index \w+\.\.).*", re.MULTILINE)
_HUNK = re.compile(r"^@@ .*\n(?:[-+ \r].*\n?|\n)*+", re.MULTILINE)
_NUMBER = re.compile(r"\d+")


class Part(NamedTuple):
    text: str
    terms: dict[int, float]  # with their weights
    is_alarm: bool  # it tells of an error


def parts_of(prompt: str) -> list[Part]:
    """In the prompt's order. Of too many, errors are kept, and then what is nearest an end, where people write."""
    if len(prompt) <= SHORT_CHARACTERS:
        part = _part(prompt)
        has_code = max(part.terms.values(), default=1) > 1
        return [part] if has_code or (len(part.terms) >= LEAST_TERMS and len(prompt.encode()) >= LEAST_BYTES) else []
    # A log repeats a line with other numbers.
    texts = list({_NUMBER.sub("", text): text for text in _pieces(prompt)}.values())
    by_promise = sorted(range(len(texts)), key=lambda at: (not _is_alarm(texts[at]), min(at, len(texts) - 1 - at)))
    parts, holders = {}, Counter[int]()
    for at in by_promise[:MOST_PARTS]:
        if len(holders) < MOST_TERMS and len((part := _part(texts[at])).terms) >= LEAST_TERMS:
            parts[at] = part
            holders.update(part.terms.keys())
    # A word that is on line after line, such as the project's name, tells little.
    return [
        part._replace(terms={term: weight * min(2 / holders[term], 1) for term, weight in part.terms.items()})
        for _, part in sorted(parts.items())
    ]


def worth_embedding(parts: Sequence[Part], promises: Iterable[float]) -> list[int]:
    """The positions of the most promising parts that the model has time for, in order."""
    best = [at for _, at in sorted((-promise, at) for at, promise in enumerate(promises))][:MOST_EMBEDDED]
    before = accumulate((len(parts[at].text) for at in best), initial=0)
    return sorted(at for at, characters in zip(best, before, strict=False) if characters < EMBEDDED_CHARACTERS)


def joined(parts: Sequence[Part]) -> Part:
    terms = {term: weight for part in parts for term, weight in part.terms.items()}
    return Part(" ".join(part.text for part in parts)[:JOINED_CHARACTERS], terms, is_alarm=False)


def _part(text: str) -> Part:
    terms = {term: min(weight, CODE_WEIGHT) for term, weight in weighted_terms(text).items() if term not in _CHATTER}
    return Part(text, terms, _is_alarm(text))


def _is_alarm(text: str) -> bool:
    return bool(_ALARM.search(text.lower()))


def _pieces(prompt: str) -> Iterator[str]:
    if len(prompt) > 2 * EDGE_CHARACTERS:
        between = dict.fromkeys(prompt[EDGE_CHARACTERS:-EDGE_CHARACTERS].splitlines())
        alarms = (line[:PART_CHARACTERS] for line in islice(filter(_is_alarm, between), MOST_ALARMS))
        prompt = "\n".join([prompt[:EDGE_CHARACTERS], *alarms, prompt[-EDGE_CHARACTERS:]])
    for piece in _BREAK.split(_HUNK.sub(_changed_lines, _DIFF_HEADER.sub("", prompt))):
        piece = " ".join(_NOISE.sub(" ", piece).split())
        yield from (piece[start : start + PART_CHARACTERS] for start in range(0, len(piece), PART_CHARACTERS))


def _changed_lines(hunk: re.Match[str]) -> str:
    return "".join(f"{line[1:]}\n" for line in hunk[0].splitlines() if line.startswith(("+", "-")))
