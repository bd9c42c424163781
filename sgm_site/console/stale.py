"""What a page showed travels with its form, so that a change made since then can be told."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from django.core import signing

from orgtree.errors import Conflict

FIELD = "shown"  # the page as it was opened
PREVIEW_FIELD = "previewed"  # what the change was said to do
NOTHING = "none"
LONGEST_LIST = 200  # a longer one travels as its length and a digest
_SALT = "what a form showed, and whether it was told"

Facts = Mapping[str, Any]  # by a field's name, or by words for people
_Words = str | list[str]


class Change(NamedTuple):
    name: str
    before: str
    now: str


def pack(facts: Facts, *, told: bool = False) -> str:
    """With `told`, the person has been stopped once by a fact that drifts."""
    return signing.dumps([_in_words(facts), told], salt=_SALT, compress=True)


def changes(packed: str, facts: Facts, drifts: Callable[[str], bool]) -> list[Change]:
    """A form that packed nothing has seen nothing."""
    now = _in_words(facts)
    if not packed:
        return [_change(name, "not shown", words) for name, words in now.items()]
    try:
        before, told = signing.loads(packed, salt=_SALT)
    except signing.BadSignature:
        raise Conflict("This form is damaged. Open it afresh.") from None
    pairs = ((name, before.get(name) or "", now.get(name) or "") for name in before | now)
    return [_change(name, old, new) for name, old, new in pairs if old != new and not (told and drifts(name))]


def exactly(moment: datetime) -> str:
    """For a time that tells one thing from its later namesake."""
    return f"{moment:%F %T.%f} UTC"


def _change(name: str, old: _Words, new: _Words) -> Change:
    if isinstance(old, list) and isinstance(new, list) and set(old) & set(new):  # the difference would be hard to find
        sides = {"added": set(new) - set(old), "gone": set(old) - set(new)}
        difference = "".join(f"; {side}: {', '.join(sorted(items))}" for side, items in sides.items() if items)
        return Change(name, f"{len(old):,}", f"{len(new):,}{difference}")
    return Change(name, *((words if isinstance(words, str) else ", ".join(words)) or NOTHING for words in (old, new)))


def _in_words(facts: Facts) -> dict[str, _Words]:
    return {
        name: _list(value) if isinstance(value, list | tuple | set) else _words(value) for name, value in facts.items()
    }


def _list(values: Iterable[Any]) -> _Words:
    items = sorted(map(_words, values))
    if len(items) <= LONGEST_LIST:
        return items
    return f"{len(items):,} (list {hashlib.sha256(ascii(items).encode()).hexdigest()[:12]})"


def _words(value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case datetime():
            return f"{value:%F %T} UTC"
    return str(value)
