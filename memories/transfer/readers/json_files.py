"""Files of JSON values, however they are laid out in lines: records, lists of them, and objects that wrap lists."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TextIO

from memories.transfer.readers.entries import Entry, Fields, Note, Wrapper, require_decoded, shown, spelling
from orgtree.errors import Invalid

LOOK_AHEAD = 5  # lines; the first may be the broken one
LISTS = ("results", "memories")
GRAPH_LISTS = {"entities": "entity", "relations": "relation"}
MEM0_CUTS = (20, 100, 1000)

_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?')
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
_AFTER_VALUE = re.compile(r"[\s,\ufeff]*+(?:[{\[]|$)")
_OPENS_LIST = re.compile(rf'\s*\[|.*?"(?:{"|".join([*LISTS, *GRAPH_LISTS])})"\s*:\s*\[', re.DOTALL)


class _Passage(NamedTuple):
    """Lines that belong together."""

    first: int
    last: int
    text: str

    @property
    def where(self) -> str:
        return f"line {self.first}" if self.first == self.last else f"lines {self.first} to {self.last}"


def layout_of(file: TextIO) -> Literal["export", "values"] | None:
    """None if the file is not JSON. The name says little: the MCP server writes JSON Lines to memory.json."""
    head = [line.strip() for line in itertools.islice((line for line in file if not line.isspace()), LOOK_AHEAD)]
    file.seek(0)
    if not head:
        raise Invalid("The file is empty.")
    first, *others = (Entry.of("", _object, line).value for line in head)
    if isinstance(first, dict) and first.get("type") == "export":
        return "export"
    opens = head[0].startswith("{") or re.match(r"\[\s*([{\]]|$)", head[0]) or {"{", "["} & set(head[:2])
    return "values" if opens or any(isinstance(other, dict) and other for other in others) else None


def lines(file: TextIO) -> Iterator[Entry]:
    """One object a line, as in an export."""
    for number, line in enumerate(file, 1):
        if not line.isspace():
            yield Entry.of(f"line {number}", _object, line)


def records(file: TextIO) -> Iterator[Entry | Note | Wrapper]:
    is_first = True
    for passage in _passages(file):
        try:
            for value in _values(passage.text, passage.first):
                yield from _records_in(value, passage.where, is_first)
                is_first = False
        except Invalid as problem:
            if is_first and _OPENS_LIST.match(passage.text):  # what follows is part of the broken list
                raise
            yield Entry(passage.where, problem, "user" in passage.text.lower())


def _passages(file: TextIO) -> Iterator[_Passage]:
    """Each ends where its brackets close, or where the next record plainly begins, so that a cut-off record takes no
    other with it. A broken one keeps its indented lines, which must not pass for records of their own."""
    gathered: list[str] = []
    first = last = objects = lists = indent = 0  # objects and lists count those that are open
    ending = ""
    for number, line in enumerate(file, 1):
        if text := line.strip():
            own_indent = len(line) - len(line.lstrip())
            if objects + lists > 0:
                awaits_value = ending in ("[", ":") or (ending == "," and lists > 0)
                goes_on = own_indent > indent or not text.startswith("{") or awaits_value
            else:
                is_broken = bool(gathered) and not (ending == "}" and gathered[0].lstrip().startswith("{"))
                goes_on = own_indent > indent and is_broken
            if not goes_on:
                if gathered:
                    yield _Passage(first, last, "".join(gathered))
                gathered, first, objects, lists, indent = [], number, 0, 0, own_indent
            bare = _STRING.sub('"', text)
            objects, lists = objects + bare.count("{") - bare.count("}"), lists + bare.count("[") - bare.count("]")
            last, ending = number, bare[-1]
        if text or gathered:
            gathered.append(line)
    if gathered:
        yield _Passage(first, last, "".join(gathered))


def _records_in(value: Any, where: str, is_first: bool) -> Iterator[Entry | Note | Wrapper]:
    if isinstance(value, list) and (is_first or all(isinstance(item, dict) for item in value)):
        value = {LISTS[0]: value}
    if not (lists := _lists_in(value)):
        yield Entry.of(where, _require_object, value)
        return
    listed = [(GRAPH_LISTS.get(name), record) for name in lists for record in value.pop(name)]
    yield from _warnings([record for _, record in listed], lists, value)
    yield Wrapper(value)
    for number, (kind, record) in enumerate(listed, 1):
        if kind and isinstance(record, dict) and not any(spelling(name) == "type" for name in record):
            record["type"] = kind
        yield Entry.of(f"record {number}" if is_first else f"{where}, record {number}", _require_object, record)
    yield Wrapper({})


def _lists_in(value: Any) -> list[str]:
    """The names of the lists of records that an object wraps."""
    if not isinstance(value, dict) or value.keys() & {"content", "memory", "observations"}:
        return []
    lists = [name for name in (*LISTS, *GRAPH_LISTS) if isinstance(value.get(name), list)]
    return lists[:1] if lists and lists[0] in LISTS else lists


def _warnings(listed: list[Any], lists: list[str], rest: Fields) -> Iterator[Note]:
    total = max((number for name in ("count", "total") if type(number := rest.get(name)) is int), default=0)
    if rest.get("next") or rest.get("has_more") or total > len(listed):
        yield Note("The dump is incomplete: it is one page of several. Import the other pages too.")
    elif len(listed) in MEM0_CUTS and isinstance(listed[0], dict) and "memory" in listed[0]:
        yield Note(
            f"The dump may be incomplete. It has exactly {len(listed):,} records, where mem0 cuts one off without "
            "saying so. Dump again with a higher limit to be sure that it is whole."
        )
    used = ("count", "total", "next", "previous", "hasmore", "user", "userid")
    if others := [shown(name) for name, value in rest.items() if value and spelling(name) not in used]:
        yield Note(f"Only {' and '.join(map(repr, lists))} is imported, not {', '.join(others[:10])}.")


def _object(line: str) -> Fields:
    values = list(_values(line, 1))
    return _require_object(values[0] if len(values) == 1 else None)


def _require_object(value: Any) -> Fields:
    if not isinstance(value, dict):
        raise Invalid("Not a JSON object.")
    return value


def _values(text: str, first_line: int) -> Iterator[Any]:
    require_decoded(text)
    text, position = text.rstrip(), 0
    while (gap := _BETWEEN_VALUES.match(text, position)) and gap.end() < len(text):
        try:
            value, position = _DECODER.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            line = f"line {first_line + error.lineno - 1}, " * ("\n" in text)
            cut = " It seems to be cut off." if error.pos >= len(text) or "Unterminated" in error.msg else ""
            raise Invalid(f"Not JSON: {error.msg.removesuffix(' at')} at {line}column {error.colno}.{cut}") from None
        except (ValueError, RecursionError):
            raise Invalid("The JSON nests too deeply or holds too long a number.") from None
        # A brace too many may have closed the record before its user.
        if not isinstance(value, dict | list) or not _AFTER_VALUE.match(text, position):
            raise Invalid("Not a JSON object, or one with stray text after it.")
        yield value


def _without_repeats(pairs: list[tuple[str, Any]]) -> Fields:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise Invalid(f"{shown(name)} is given twice.")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)
