"""The recall data sets: `SET.memories.jsonl` and `SET.queries.jsonl` in a folder."""

import json
from pathlib import Path
from typing import Any

SETS = ("turns", "notes", "bugs")
Row = dict[str, Any]


def read(folder: Path, name: str, part: str) -> list[Row]:
    return read_lines(folder / f"{name}.{part}.jsonl")


def read_lines(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def by_workspace(rows: list[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row["workspace"], []).append(row)
    return groups


def as_commit(memory: Row) -> Row:
    return {
        "content": memory["content"],
        "scope": {"session": memory["session"]} if "session" in memory else None,
        "occurred_at": memory.get("occurred_at"),
        "metadata": {"key": memory["key"]},
    }


def evidence_recall(query: Row, keys: list[str]) -> float:
    """The share of the needed facts that have a key among the results."""
    return sum(not set(fact).isdisjoint(keys) for fact in query["evidence"]) / len(query["evidence"])
