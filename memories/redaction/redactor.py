"""Replaces credentials in a text, and in all else that a caller stores with one."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict, TypeVar

from memories import limits
from memories.json_size import stored_size
from memories.redaction.formats import LINE_BREAK, PRIVATE_KEY, Secret, shaped_secrets
from memories.redaction.names import named_secrets, secret_in_field
from orgtree.addresses import MAX_NAME
from orgtree.errors import Invalid

_MARKER, _SHORT_MARKER = "[redacted:{kind}]", "*"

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
        if not self._enabled:
            return text
        return _fitted(text, lambda marker: _Pass(marker, self._kinds).text(text), len, limit)

    def tags(self, tags: list[str]) -> list[str]:
        return list(dict.fromkeys(self.text(tag, MAX_NAME) for tag in tags))

    def metadata(self, metadata: dict[str, Any]) -> dict[str, Any]:
        """Its names and values, at any depth, each by itself."""
        if not self._enabled or not metadata:
            return metadata
        limit = limits.METADATA_BYTES
        cleaned = _fitted(metadata, lambda mark: _Pass(mark, self._kinds).fields(metadata), stored_size, limit)
        if cleaned != metadata and stored_size(metadata) <= limit < stored_size(cleaned):
            raise Invalid.field(
                "metadata", f"It is over {limit // 1024} KB once the secrets in its names are replaced."
            )
        return cleaned


def _fitted(given: Value, marked_with: Callable[[str], Value], size: Callable[[Value], int], limit: int) -> Value:
    """A marker can be longer than its secret. What is stored must fit the limit, to be sent or imported again."""
    marked = marked_with(_MARKER)
    return marked_with(_SHORT_MARKER) if marked != given and size(given) <= limit < size(marked) else marked


class _Pass:
    def __init__(self, marker: str, kinds: set[str]) -> None:
        self._marker, self._kinds = marker, kinds

    def text(self, text: str, name: str = "") -> str:
        """`name` is that of the field which holds it."""
        whole = secret_in_field(name, text) if name else None
        return self._replace(text, [*shaped_secrets(text), *named_secrets(text), *filter(None, [whole])])

    def fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        cleaned, numbers = {}, Counter[str]()
        for given, value in fields.items():
            name = marked = self.text(given)
            # Two secrets give one marker, and neither field may take the other's place.
            while marked != given and (name in cleaned or name in fields):
                numbers[marked] += 1
                name = f"{marked} ({numbers[marked] + 1})"
            is_variable = given == "value" and isinstance(fields.get("name"), str)
            cleaned[name] = self._value(value, fields["name"] if is_variable else given)
        return cleaned

    def _value(self, value: Any, name: str) -> Any:
        if isinstance(value, dict):
            return self.fields(value)
        if isinstance(value, str):
            return self.text(value, name)
        if type(value) is int and value > 999 and secret_in_field(name, str(value)):
            return self.text(str(value), name)
        if not isinstance(value, list):
            return value
        if all(isinstance(line, str) for line in value) and "-----BEGIN" in (lines := LINE_BREAK.join(value)):
            value = self._replace(lines, list(PRIVATE_KEY.find(lines))).split(LINE_BREAK)
        return [self._value(item, name) for item in value]

    def _replace(self, text: str, secrets: list[Secret]) -> str:
        """Secrets that overlap get one marker, of the kind that was found first."""
        parts, done = [], 0
        for start, end, kind in sorted(secrets, key=lambda secret: secret.start):
            if start >= done:
                parts += [text[done:start], self._marker.format(kind=kind)]
                self._kinds.add(kind)
            done = max(done, end)
        return "".join([*parts, text[done:]])
