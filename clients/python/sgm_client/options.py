"""The keyword arguments of the calls. They are the REST API's fields, and None leaves one out.

Only a correction tells the two apart: it keeps the old expiry, unless `expires_at` is given or None.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any, Required, TypedDict

Moment = date | str  # a datetime, a date, or ISO 8601


class Place(TypedDict, total=False):
    scope: str | Mapping[str, str] | None
    namespace: str | None


class CommitOptions(Place, total=False):
    key: str | None
    tags: Sequence[str] | None
    metadata: Mapping[str, Any] | None
    occurred_at: Moment | None
    expires_at: Moment | None
    supersedes: str | None
    pinned: bool | None
    locked: bool | None
    similar: bool | None
    verbatim: bool | None
    decoded: str | None
    idempotency_key: str


class Draft(CommitOptions, total=False):
    content: Required[str]


class Selecting(Place, total=False):
    inherit: bool | None
    cross_scope: bool | None
    exact: bool | None
    tags: Sequence[str] | None
    where: Mapping[str, Any] | None
    since: Moment | None
    until: Moment | None
    time_zone: str | None


class RecallOptions(Selecting, total=False):
    key: str | None
    limit: int | None
    offset: int | None
    min_relevance: float | None
    min_similarity: float | None
    rerank: bool | None
    explain: bool | None
    cursor: str | None


class ContextOptions(Place, total=False):
    budget: int | None
    exclude: Iterable[str] | None
    exclude_files: Sequence[str] | None


class EraseOptions(TypedDict, total=False):
    """None is refused here: an unset variable must not widen an erasure."""

    scope: str | Mapping[str, str]
    namespace: str
    key: str
    token: str
    cross_scope: bool
    confirm: str
    dry_run: bool
