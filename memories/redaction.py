"""Replaces well-known credentials in a text, and in all else that a caller stores with one."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypedDict, TypeVar

from memories import limits
from memories.json_size import stored_size
from memories.secret_formats import LINE_BREAK, NAMED, PRIVATE_KEY, Format, formats_in
from orgtree.core.addresses import MAX_NAME
from orgtree.core.errors import Invalid

_MARKER, _SHORT_MARKER = "[redacted:{kind}]", "*"
_NAME_END = 20  # characters of a field's name, enough to tell what its value is

Value = TypeVar("Value")


class Redacted(NamedTuple):
    text: str
    kinds: list[str]


class Written(TypedDict):
    content: str
    tags: list[str]
    metadata: dict[str, Any]


def redact(text: str, limit: int = limits.CONTENT) -> Redacted:
    redactor = Redactor()
    return Redacted(redactor.text(text, limit), redactor.kinds)


class Redactor:
    """Cleans the parts of one write, and notes the kinds of secret that it met."""

    def __init__(self, enabled: bool = True) -> None:
        self._enabled = enabled
        self._kinds: set[str] = set()

    @property
    def kinds(self) -> list[str]:
        return sorted(self._kinds)

    def memory(self, content: str, tags: list[str], metadata: dict[str, Any]) -> Written:
        return {"content": self.text(content), "tags": self.tags(tags), "metadata": self.metadata(metadata)}

    def text(self, text: str, limit: int = limits.CONTENT) -> str:
        if not self._enabled or not (formats := formats_in(text)):
            return text
        return _fitted(text, lambda marker: _Pass(formats, marker, self._kinds).text(text), len, limit)

    def tags(self, tags: list[str]) -> list[str]:
        return list(dict.fromkeys(self.text(tag, MAX_NAME) for tag in tags))

    def metadata(self, metadata: dict[str, Any]) -> dict[str, Any]:
        """Its names and values, at any depth."""
        if not self._enabled or not metadata or not (formats := formats_in(json.dumps(metadata, ensure_ascii=False))):
            return metadata
        limit = limits.METADATA_BYTES
        cleaned = _fitted(metadata, lambda mark: _Pass(formats, mark, self._kinds).fields(metadata), stored_size, limit)
        if stored_size(metadata) <= limit < stored_size(cleaned):
            raise Invalid.field(
                "metadata", f"It is over {limit // 1024} KB once the secrets in its names are replaced."
            )
        return cleaned


def _fitted(given: Value, marked_with: Callable[[str], Value], size: Callable[[Value], int], limit: int) -> Value:
    """A marker can be longer than its secret. What is stored must fit the limit, to be sent or imported again."""
    marked = marked_with(_MARKER)
    return marked_with(_SHORT_MARKER) if size(given) <= limit < size(marked) else marked


class _Pass:
    def __init__(self, formats: list[Format], marker: str, kinds: set[str]) -> None:
        self._formats, self._marker, self._kinds = formats, marker, kinds
        self._named = [known for known in NAMED if known in formats]
        self._has_private_key = PRIVATE_KEY in formats

    def text(self, text: str) -> str:
        return self._replace(text, self._formats)

    def fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        cleaned, numbers = {}, Counter[str]()
        for given, value in fields.items():
            name = marked = self.text(given)
            # Two secrets give one marker, and neither field may take the other's place.
            while marked != given and (name in cleaned or name in fields):
                numbers[marked] += 1
                name = f"{marked} ({numbers[marked] + 1})"
            cleaned[name] = self._value(value, f"{marked[-_NAME_END:]}=")
        return cleaned

    def _value(self, value: Any, lead: str) -> Any:
        if isinstance(value, dict):
            return self.fields(value)
        if isinstance(value, str):
            return self._replace(lead + self.text(value), self._named).removeprefix(lead)
        if not isinstance(value, list):
            return value
        if self._has_private_key and value and all(isinstance(line, str) for line in value):
            value = self._replace(LINE_BREAK.join(value), [PRIVATE_KEY]).split(LINE_BREAK)
        return [self._value(item, lead) for item in value]

    def _replace(self, text: str, formats: Iterable[Format]) -> str:
        for known in formats:
            if known.pattern.search(text):
                text = known.pattern.sub(rf"\g<kept>{self._marker.format(kind=known.kind)}", text)
                self._kinds.add(known.kind)
        return text
