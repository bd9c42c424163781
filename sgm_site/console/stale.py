"""What a page showed travels with its form, so that a change made since then can be told."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from django.core import signing

from orgtree.errors import Conflict

FIELD = "shown"  # the page as it was opened
PREVIEW_FIELD = "previewed"  # what the change was said to do
NOTHING = "none"
LONGEST_LIST = 200  # a longer one travels as its length and a digest
_SALT = "what a form showed, what of it drifts, and whether that was told"

Facts = Mapping[str, Any]  # by a field's name, or by words for people
_Words = str | list[str]


@dataclass
class Drifting:
    """A fact that others can keep changing. It stops a form once, or the form might never get through."""

    value: Any


class Difference(NamedTuple):
    name: str
    before: str
    now: str
    drifts: bool


def pack(facts: Facts, told: Iterable[Difference] = ()) -> str:
    """For a page that shows the facts, and tells of these differences."""
    record = [_in_words(facts), _drifting(facts), any(difference.drifts for difference in told)]
    return signing.dumps(record, salt=_SALT, compress=True)


def compare(packed: str, facts: Facts) -> list[Difference]:
    """A form that packed nothing has seen nothing."""
    now, drifting = _in_words(facts), _drifting(facts)
    if not packed:
        return [Difference(name, *_contrast("not shown", words), name in drifting) for name, words in now.items()]
    try:
        before, drifted, was_told = signing.loads(packed, salt=_SALT)
    except signing.BadSignature:
        raise Conflict("This form is damaged. Open it afresh.") from None
    drifting += drifted  # a fact may have gone since
    pairs = ((name, before.get(name) or "", now.get(name) or "") for name in before | now)
    found = (Difference(name, *_contrast(old, new), name in drifting) for name, old, new in pairs if old != new)
    return [difference for difference in found if not (was_told and difference.drifts)]


def exactly(moment: datetime) -> str:
    """For a time that tells one thing from its later namesake."""
    return f"{moment:%F %T.%f} UTC"


def _drifting(facts: Facts) -> list[str]:
    return [name for name, value in facts.items() if isinstance(value, Drifting)]


def _contrast(old: _Words, new: _Words) -> tuple[str, str]:
    if isinstance(old, list) and isinstance(new, list) and set(old) & set(new):  # the difference would be hard to find
        sides = {"added": set(new) - set(old), "gone": set(old) - set(new)}
        difference = "".join(f"; {side}: {', '.join(sorted(items))}" for side, items in sides.items() if items)
        return f"{len(old):,}", f"{len(new):,}{difference}"
    before, now = ((words if isinstance(words, str) else ", ".join(words)) or NOTHING for words in (old, new))
    return before, now


def _in_words(facts: Facts) -> dict[str, _Words]:
    return {name: _words(value) for name, value in facts.items()}


def _words(value: Any) -> _Words:
    match value:
        case Drifting():
            return _words(value.value)
        case list() | tuple() | set():
            items = sorted(str(_words(item)) for item in value)
            digest = hashlib.sha256(ascii(items).encode()).hexdigest()[:12]
            return items if len(items) <= LONGEST_LIST else f"{len(items):,} (list {digest})"
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case datetime():
            return f"{value:%F %T} UTC"
    return str(value)
