"""Counts the values in a JSON text without building them. Built, 8 MB of `{},` take 200 MB."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

MAX_VALUES = 100_000  # over ten times what the largest memory or question holds
TOO_MANY = f"Holds more than {MAX_VALUES:,} JSON values."

_PIECE = 2**17  # bytes at a time, so that counting takes little memory and a refusal comes early
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_IS_MARK = np.isin(np.arange(256), list(b'[]{},:"'))
_NAME = re.compile(rb'"(\w{1,60})"\s*$')


class Excess(NamedTuple):
    field: str  # of the outermost object; empty if there is none to name


def find_excess(text: str | bytes, *, batch: bool = False) -> Excess | None:
    """Where the text passes `MAX_VALUES`, if it does. In a `batch`, which is an object that holds a list, each of the
    list's items may have that many, and so may all that is outside them."""
    if len(text) <= MAX_VALUES:
        return None
    data = _as_utf8(text)
    if sum(map(data.count, b"[{,")) <= MAX_VALUES:
        return None
    data = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")  # every quote that is left opens or closes a string
    outer = inner = colon = 0
    for places, marks, depths in _marks(data):
        is_value = (marks == ord(",")) | (_STEPS[marks] > 0)
        is_outer = is_value & (depths <= 2) if batch else is_value
        outers, inners = outer + np.cumsum(is_outer), inner + np.cumsum(is_value & ~is_outer)
        inners -= np.maximum.accumulate(np.where(is_outer, inners, 0))  # each item begins at nought
        over = places[np.maximum(outers, inners) > MAX_VALUES]
        colons = places[(marks == ord(":")) & (depths == 1)]
        colon = int(colons[colons < over[0]].max(initial=colon) if len(over) else colons.max(initial=colon))
        if len(over):
            name = _NAME.search(data[max(colon - 100, 0) : colon])
            return Excess(name[1].decode() if name else "")
        outer, inner = int(outers[-1]), int(inners[-1])
    return None


def _as_utf8(text: str | bytes) -> bytes:
    """`json.loads` also reads UTF-16 and UTF-32, in which a byte that looks like a quote need not be one."""
    if isinstance(text, bytes):
        if (encoding := json.detect_encoding(text)).startswith("utf-8"):
            return text
        text = text.decode(encoding, "replace")
    return text.encode(errors="replace")


def _marks(data: bytes) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The punctuation outside strings, a piece at a time: where each mark is, which it is, and the depth after it."""
    codes, in_string, depth = np.frombuffer(data, np.uint8), False, 0
    for start in range(0, len(codes), _PIECE):
        places = start + np.flatnonzero(_IS_MARK[codes[start : start + _PIECE]])
        if len(places):
            quoted = np.logical_xor.accumulate(codes[places] == ord('"')) ^ in_string
            in_string, places = quoted[-1], places[~quoted]
        if len(places):
            depths = depth + np.cumsum(_STEPS[codes[places]])
            depth = depths[-1]
            yield places, codes[places], depths
