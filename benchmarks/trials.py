"""The labelled sets that recall is judged on, and what counts as a good answer in each."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from benchmarks import data


class Answer(NamedTuple):
    keys: list[str]  # of the memories shown, in order
    match: str | None = None  # None where the contender has no such thing
    marked: frozenset[str] = frozenset()  # as possibly outdated
    folded: frozenset[str] = frozenset()

    def leads(self, key: str, other: str) -> bool:
        return key in self.keys and other not in self.keys[: self.keys.index(key)]


Outcomes = Iterator[tuple[str, float]]  # measures, and their values for one query


class Trial(NamedTuple):
    """One workspace."""

    group: str
    memories: dict[str, data.Row]  # what is committed, by key. It holds none of the labels
    queries: list[data.Row]
    judge: Callable[[data.Row, Answer], Outcomes]
    over_mcp: bool = False
    repeats: dict[str, str | None] | None = None  # the earlier note that a commit should hint at, or None for none


def trials(folder: Path) -> Iterator[Trial]:
    yield _pairs(folder / "pairs-and-prompts" / "pairs.jsonl")
    for part in ("agent-notes", "people"):
        for name in sorted(path.name.partition(".")[0] for path in (folder / part).glob("*.memories.jsonl")):
            notes = data.read(folder / part, name, "memories")
            memories = {it["id"]: {"content": it["content"], "occurred_at": it.get("created_at")} for it in notes}
            trial = Trial(name.partition("-")[0], memories, data.read(folder / part, name, "queries"), _judge_notes)
            repeats = {it["id"]: it.get("replaces") or it.get("restates") for it in notes if "resembles" not in it}
            yield trial if part == "people" else trial._replace(group="agents", repeats=repeats)
    for name in data.SETS:
        queries = data.by_workspace(data.read(folder / "recall", name, "queries"))
        for workspace, rows in data.by_workspace(data.read(folder / "recall", name, "memories")).items():
            yield Trial(name, {row["key"]: data.as_commit(row) for row in rows}, queries[workspace], _judge_evidence)


def _pairs(path: Path) -> Trial:
    pairs = [pair | {"number": number} for number, pair in enumerate(data.read_lines(path))]
    memories = {
        f"{end} {pair['number']}": {"content": pair[end], "occurred_at": (datetime.now(UTC) - age).isoformat()}
        for end, age in (("older", timedelta(days=30)), ("newer", timedelta(days=3)))
        for pair in pairs
    }
    return Trial("pairs", memories, pairs, _judge_pair, over_mcp=True)


def _judge_pair(pair: data.Row, answer: Answer) -> Outcomes:
    older, newer, kind = f"older {pair['number']}", f"newer {pair['number']}", pair["kind"]
    if kind == "change":
        yield "Newer first", answer.leads(newer, older)
        if older in answer.keys:
            yield "Newer beside older", newer in answer.keys
    elif kind == "distinct":
        yield "Asked one first", answer.leads(older, newer)
    if answer.match:
        yield f"Marked: {kind}", older in answer.marked
        if kind != "same":
            yield "Hidden", not answer.folded.isdisjoint((older, newer))


def _judge_notes(query: data.Row, answer: Answer) -> Outcomes:
    evidence, kind = set(query["evidence"]), query["kind"]
    if kind == "changed":
        first = next((key for key in answer.keys if key in evidence or key in query["stale"]), None)
        yield "Newest first", first in evidence
    elif evidence:
        yield f"{kind.title()} at 1", not evidence.isdisjoint(answer.keys[:1])
    if kind == "plain":
        yield "Plain at 5", not evidence.isdisjoint(answer.keys[:5])
    if not answer.match:
        return
    if kind == "absent-far":
        yield "Far is none", answer.match == "none"
    elif kind == "absent-near":
        yield "Near is not strong", answer.match != "strong"
    else:
        yield "Answerable is not none", answer.match != "none"
        yield "Answerable is strong", answer.match == "strong"
    # Of an agent's several notes on one question, an earlier one may rightly be outdated.
    if kind != "changed" or len(evidence) == 1:
        yield from (("Right answer is marked", key in answer.marked) for key in answer.keys if key in evidence)


def _judge_evidence(query: data.Row, answer: Answer) -> Outcomes:
    yield "Evidence at 10", data.evidence_recall(query, answer.keys)
