"""A model's name, which also holds any prefixes that were set: `/models/e5?query_prefix=query:+`.

Other prefixes give other vectors. As part of the name they reach every process, and changing them is a change of model.
"""

import re
from typing import NamedTuple, Self
from urllib.parse import parse_qsl, urlencode

PREFIXES = ("query_prefix", "passage_prefix")
_PREFIX = f"(?:{'|'.join(PREFIXES)})=[^&]*"
_WITH_PREFIXES = re.compile(rf"(.+?)\?({_PREFIX}(?:&{_PREFIX})?)", re.DOTALL)


class ModelName(NamedTuple):
    source: str  # a hub name or a folder
    query_prefix: str | None = None  # None for the model's own
    passage_prefix: str | None = None

    @classmethod
    def parse(cls, name: str) -> Self:
        if match := _WITH_PREFIXES.fullmatch(name):
            return cls(match[1], **dict(parse_qsl(match[2], keep_blank_values=True)))
        return cls(name)

    def __str__(self) -> str:
        given = {name: prefix for name in PREFIXES if (prefix := getattr(self, name)) is not None}
        return f"{self.source}?{urlencode(given, safe=':')}" if given else self.source
