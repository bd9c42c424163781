"""What the server answers. Fields that a later server adds are ignored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, Self, overload

Json = dict[str, Any]
Match = Literal["strong", "weak", "none"]


def _known(shape: Any, answer: Json, **parsed: Any) -> Json:
    known = {each.name: answer[each.name] for each in fields(shape) if each.name in answer}
    times = {name: datetime.fromisoformat(value) for name, value in known.items() if name.endswith("_at") and value}
    return known | times | parsed


@dataclass(frozen=True)
class Author:
    """One of `token`, `person` and `command` has the name."""

    home: str
    token: str | None = None
    person: str | None = None
    command: str | None = None


@dataclass(frozen=True)
class Similar:
    id: str
    content: str  # its opening
    namespace: str
    occurred_at: datetime


@dataclass(frozen=True)
class Memory:
    id: str
    content: str
    namespace: str
    kind: str
    scope: dict[str, str]
    author: Author
    tags: list[str]
    metadata: Json
    created_at: datetime
    occurred_at: datetime
    expires_at: datetime | None
    supersedes: str | None
    current: bool
    embedded: bool
    key: str | None = None
    pinned: bool = False
    locked: bool = False
    replaced_by: str | None = None
    retraction: Json | None = None
    # From a recall with a query.
    relevance: float | None = None
    match: Match | None = None
    possibly_outdated_by: str | None = None
    follows: str | None = None
    score: float | None = None
    similarity: float | None = None
    why: Json | None = None  # with `explain`
    # From a write.
    status: str | None = None  # "proposed" if it waits for review; the id is then the proposal's
    redacted: list[str] = field(default_factory=list)
    similar: list[Similar] = field(default_factory=list)

    @classmethod
    def of(cls, answer: Json) -> Self:
        author = Author(**_known(Author, answer["author"]))
        similar = [Similar(**_known(Similar, hint)) for hint in answer.get("similar", ())]
        return cls(**_known(cls, answer, author=author, similar=similar))


@dataclass(frozen=True)
class Recalled(Sequence[Memory]):
    """The memories, best first."""

    results: list[Memory]
    pending: int
    next: str | None
    mode: str
    reranked: bool
    match: Match | None = None

    @classmethod
    def of(cls, answer: Json) -> Self:
        return cls(**_known(cls, answer, results=list(map(Memory.of, answer["results"]))))

    @overload
    def __getitem__(self, index: int) -> Memory: ...
    @overload
    def __getitem__(self, index: slice) -> list[Memory]: ...
    def __getitem__(self, index: int | slice) -> Memory | list[Memory]:
        return self.results[index]

    def __iter__(self) -> Iterator[Memory]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)


@dataclass(frozen=True)
class Context:
    """What is worth telling a model before it answers."""

    text: str  # "" if nothing is
    results: list[Memory]  # the memories in the text

    @classmethod
    def of(cls, answer: Json) -> Self:
        return cls(answer["text"], list(map(Memory.of, answer["results"])))
