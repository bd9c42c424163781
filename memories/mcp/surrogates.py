"""The SDK refuses a whole message for a lone surrogate. A NUL is refused too, but by the field's name."""

import contextlib
import json
import re

_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")


def surrogates_as_nul(message: bytes) -> bytes:
    if _SURROGATE_ESCAPE.search(message):
        with contextlib.suppress(ValueError, RecursionError):
            return re.sub("[\ud800-\udfff]", r"\\u0000", json.dumps(json.loads(message), ensure_ascii=False)).encode()
    return message
