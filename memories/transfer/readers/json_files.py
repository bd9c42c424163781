"""JSON Lines, and files that are one JSON document."""

import itertools
import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, TextIO

from memories.transfer.readers.entries import Entry, Fields, Note, require_decoded, shown
from orgtree.core.errors import Invalid

LOOK_AHEAD = 5  # lines; the first may be the broken one
LISTS = ("results", "memories")
MEM0_CUTS = (20, 1000)


def layout_of(file: TextIO) -> Literal["export", "lines", "document"] | None:
    """None if the file is not JSON. The name says little: the MCP server writes JSON Lines to memory.json."""
    head = list(itertools.islice((line for line in file if not line.isspace()), LOOK_AHEAD))
    file.seek(0)
    if not head:
        raise Invalid("The file is empty.")
    if head[0].lstrip().startswith("[") and head[0].lstrip("[ \t")[:1] in ("{", "]", "\n"):
        return "document"
    first, *others = (Entry.of("", _object, line).value for line in head)
    if isinstance(first, dict):
        if first.get("type") == "export":
            return "export"
        return "document" if any(isinstance(first.get(name), list) for name in LISTS) else "lines"
    opens_list = any(line.rstrip().endswith("[") for line in head)
    if not opens_list and any(isinstance(other, dict) and other for other in others):
        return "lines"
    opens_document = head[0].lstrip().startswith("{") or any(line.strip() in ("{", "[") for line in head[:2])
    return "document" if opens_document else None


def lines(file: TextIO) -> Iterator[Entry]:
    for number, line in enumerate(file, 1):
        if not line.isspace():
            yield Entry.of(f"line {number}", _object, line)


def document(file: TextIO) -> Iterator[Entry | Note]:
    whole = _parse(file.read(), "line {0.lineno}, column {0.colno}")
    records = whole
    if isinstance(whole, dict):
        name = next((name for name in LISTS if isinstance(whole.get(name), list)), None)
        records = whole.pop(name) if name else [whole]
        if name and (others := [shown(other) for other, value in whole.items() if value]):
            yield Note(f"Only {name!r} is imported, not {', '.join(others[:10])}.")
    if len(records) in MEM0_CUTS and isinstance(records[0], dict) and "memory" in records[0]:
        yield Note(
            f"The dump has exactly {len(records):,} records, where mem0 cuts one off without saying so. "
            "Dump again with a higher limit to be sure that it is whole."
        )
    for number, record in enumerate(records, 1):
        yield Entry.of(f"record {number}", _require_object, record)


def _object(line: str) -> Fields:
    return _require_object(_parse(line.strip().removeprefix("\ufeff"), "column {0.colno}"))


def _require_object(value: Any) -> Fields:
    if not isinstance(value, dict):
        raise Invalid("Not a JSON object.")
    return value


def _parse(text: str, position: str) -> Any:
    require_decoded(text)
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        cut = " It seems to be cut off." if error.pos >= len(text.rstrip()) or "Unterminated" in error.msg else ""
        raise Invalid(f"Not JSON: {error.msg.removesuffix(' at')} at {position.format(error)}.{cut}") from None
    except (ValueError, RecursionError):
        raise Invalid("The JSON nests too deeply or holds too long a number.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> Fields:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise Invalid(f"{shown(name)} is given twice.")
    return fields
