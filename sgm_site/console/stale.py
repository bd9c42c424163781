"""What a page showed travels with its form, so that a change made since then can be told."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from django.core import signing

from orgtree.core.errors import Conflict

FIELD = "shown"  # the page as it was opened
PREVIEW_FIELD = "previewed"  # what the change was said to do
NOTHING = "none"
_SALT = "what a form showed"

Facts = Mapping[str, Any]  # by a field's name, or by words for people
_Words = str | list[str]


class Change(NamedTuple):
    name: str
    before: str
    now: str


def pack(facts: Facts) -> str:
    return signing.dumps(_in_words(facts), salt=_SALT, compress=True)


def changes(packed: str, facts: Facts, optional: Collection[str] = ()) -> list[Change]:
    """An `optional` fact counts only if it was packed. A form that packed nothing has seen nothing."""
    if not packed:
        return [_change(name, "not shown", words) for name, words in _in_words(facts).items()]
    try:
        before: dict[str, _Words] = signing.loads(packed, salt=_SALT)
    except signing.BadSignature:
        raise Conflict("This form is damaged. Open it afresh.") from None
    now = {name: words for name, words in _in_words(facts).items() if name in before or name not in optional}
    pairs = ((name, before.get(name) or "", now.get(name) or "") for name in before | now)
    return [_change(name, old, new) for name, old, new in pairs if old != new]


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
        name: sorted(map(_words, value)) if isinstance(value, list | tuple | set) else _words(value)
        for name, value in facts.items()
    }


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
