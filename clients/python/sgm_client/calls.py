"""Each verb as a plan: a generator that yields requests and is sent their answers. The sync and the async client run
the same plans, so neither has logic of its own."""

from collections.abc import Generator, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote
from uuid import uuid4

from sgm_client.models import Context, Memory, Recalled
from sgm_client.options import Moment

PAGE = 100  # the most results of one recall

Result = TypeVar("Result")
Fields = Mapping[str, Any]


class Request(NamedTuple):
    method: str
    path: str
    body: Fields | None = None
    repeatable: bool = True  # sending it twice does no more than sending it once


Plan = Generator[Request, Any, Result]


def request(method: str, path: str, body: Fields | None) -> Plan[Any]:
    return (yield Request(method.upper(), path, body, repeatable=method.upper() == "GET"))


def commit(draft: Fields) -> Plan[Memory]:
    return Memory.of((yield Request("POST", "/commit", _once(draft))))


def commit_many(drafts: Iterable[Fields | str]) -> Plan[list[Memory]]:
    if isinstance(drafts, str | bytes | Mapping):
        raise TypeError("commit_many takes a list of texts or drafts. For one, use commit.")
    memories = [_once({"content": draft} if isinstance(draft, str) else draft) for draft in drafts]
    if not memories:
        return []
    return list(map(Memory.of, (yield Request("POST", "/commit/batch", {"memories": memories}))["memories"]))


def recall(options: Fields) -> Plan[Recalled]:
    return Recalled.of((yield Request("POST", "/recall", options)))


def context(prompt: str | None, options: Fields) -> Plan[Context]:
    body = {"prompt": prompt, **options}
    if isinstance(exclude := body.get("exclude"), Iterable) and not isinstance(exclude, str):
        body["exclude"] = list(exclude)  # a conversation's ids are often kept in a set
    return Context.of((yield Request("POST", "/context", body)))


def get(key: str, inherit: bool, place: Fields) -> Plan[Memory | None]:
    if not key:  # the server would take None for no key, and list everything
        raise ValueError("Give a key.")
    return next(iter((yield from recall({**place, "key": key, "inherit": inherit, "limit": 1}))), None)


def values(field: str, options: Fields) -> Plan[list[tuple[Any, int]]]:
    found, cursor = [], None
    while True:
        page = yield Request("POST", "/values", {**options, "field": field, "cursor": cursor})
        found += [(tally["value"], tally["memories"]) for tally in page["results"]]
        if not (cursor := page["next"]):
            return found


def read(memory_id: str) -> Plan[Memory]:
    return Memory.of((yield Request("GET", _path(memory_id))))


def history(memory_id: str) -> Plan[list[Memory]]:
    versions: list[Memory] = []
    query = ""
    while True:
        page = yield Request("GET", f"{_path(memory_id)}/history{query}")
        versions += map(Memory.of, page["results"])
        if not page.get("next"):
            return versions
        query = f"?cursor={quote(page['next'])}"


def retract(memory_id: str, reason: str | None = None) -> Plan[Memory]:
    return Memory.of((yield Request("POST", f"{_path(memory_id)}/retract", {"reason": reason})))


def move(memory_id: str, place: Fields) -> Plan[Memory]:
    return Memory.of((yield Request("POST", f"{_path(memory_id)}/move", place)))


def renew(memory_id: str, expires_at: Moment) -> Plan[Memory]:
    return Memory.of((yield Request("POST", f"{_path(memory_id)}/renew", {"expires_at": expires_at})))


def delete(memory_id: str) -> Plan[list[str]]:
    return (yield Request("DELETE", _path(memory_id), repeatable=False)) or []


def erase(options: Fields) -> Plan[int]:
    # A second erasure would take what was committed after the first.
    return (yield Request("POST", "/erase", options, repeatable=bool(options.get("dry_run"))))["erased"]


def _once(draft: Fields) -> Fields:
    return {"idempotency_key": uuid4().hex, **draft}


def _path(memory_id: str) -> str:
    return f"/memories/{quote(str(memory_id), safe='').replace('.', '%2E')}"
