"""What readers are given and what they yield."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from memories.transfer.readers.doubts import Doubt, wrong_encoding
from orgtree.errors import Invalid

Fields = dict[str, Any]
RETRACTED = "retracted because"  # the field of a row that is for history alone

_UNDECODED = re.compile("[\udc80-\udcff]")  # what "surrogateescape" makes of bytes that are not in the encoding


@dataclass(frozen=True)
class Options:
    namespace: str = ""
    allow_blank_user: bool = False
    date_order: str = ""
    null_words: str = ""  # whether a cell such as NULL is "blank" or "text"
    renamed: Mapping[str, str] = field(default_factory=dict)  # by `spelling`; to "" for a field to leave out


class Entry(NamedTuple):
    where: str  # such as "line 7"
    value: Fields | Invalid
    names_user: bool = False  # known even of a bad row, which still makes its file one that has users

    @classmethod
    def of(cls, where: str, read: Callable[..., Fields], *arguments: Any) -> "Entry":
        try:
            return cls(where, read(*arguments))
        except Invalid as problem:
            return cls(where, problem)

    def fields(self) -> Fields:
        if isinstance(self.value, Invalid):
            raise self.value
        return self.value


class Note(NamedTuple):
    """Something about the whole file that the person should know, though no row is bad."""

    text: str
    doubt: Doubt | None = None  # if the text names an option


class Wrapper(NamedTuple):
    """The other fields of the object that wraps the next records."""

    fields: Fields


def spelling(name: str) -> str:
    """The same for "Occurred At", "occurredAt" and "occurred_at"."""
    return re.sub(r"[\s_\ufeff-]", "", name).casefold()


def require_decoded(text: str) -> None:
    if _UNDECODED.search(text):
        raise wrong_encoding("The text is in another encoding.")


def shown(value: object) -> str:
    """A value in a message: short, and with nothing that a terminal would act on."""
    return repr(value[:60]) if isinstance(value, str) else repr(value)[:60]
