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


class Change(NamedTuple):
    name: str
    before: str
    now: str


def pack(facts: Facts) -> str:
    return signing.dumps(_in_words(facts), salt=_SALT, compress=True)


def changes(packed: str, facts: Facts, optional: Collection[str] = ()) -> list[Change]:
    """An `optional` fact counts only if it was packed. A form that packed nothing has seen nothing."""
    if not packed:
        return [
            Change(name, "not shown", words or NOTHING)
            for name, words in _in_words(facts).items()
            if name not in optional
        ]
    try:
        before: dict[str, str] = signing.loads(packed, salt=_SALT)
    except signing.BadSignature:
        raise Conflict("This form is damaged. Open it afresh.") from None
    now = {name: words for name, words in _in_words(facts).items() if name in before or name not in optional}
    return [
        Change(name, before.get(name) or NOTHING, now.get(name) or NOTHING)
        for name in before | now
        if before.get(name, "") != now.get(name, "")
    ]


def exactly(moment: datetime) -> str:
    """For a time that tells one thing from its later namesake."""
    return f"{moment:%F %T.%f} UTC"


def _in_words(facts: Facts) -> dict[str, str]:
    return {name: _words(value) for name, value in facts.items()}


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
        case list() | tuple() | set():
            return ", ".join(sorted(map(_words, value)))
    return str(value)
