"""The size of a value as PostgreSQL gives it back, which writes every number out: 1e308 has 309 digits."""

import json
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

_HAS_EXPONENT = re.compile(r"e[+-]\d")
_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]++|\\.)*+"|(\d[\d.e+-]*+)')


def stored_size(value: Any) -> int:
    """In bytes of compact JSON."""
    text = _compact(value)
    return _size(text, _written_out) if _HAS_EXPONENT.search(text) else len(text.encode())


def exported_size(value: Any) -> int:
    """At most what was counted when an exported value was committed. Earlier releases counted 1e308 as it was sent,
    and their rows are exported with all its digits."""
    return _size(_compact(value), _as_sent)


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _size(text: str, length_of: Callable[[str], int]) -> int:
    numbers = filter(None, _STRING_OR_NUMBER.findall(text))
    return len(text.encode()) + sum(length_of(number) - len(number) for number in numbers)


def _written_out(number: str) -> int:
    return len(f"{Decimal(number):f}")


def _as_sent(number: str) -> int:
    if number.isdigit():
        return min(len(number), len(f"{number.rstrip('0')}e+16"))
    return _written_out(number) if "e+" in number else len(number)  # no export has the first kind
