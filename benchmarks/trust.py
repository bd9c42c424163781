"""Whether an agent can act on what comes back: its own notes and questions, through HTTP, beside cosine alone."""

import argparse
import os
import statistics
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.server import Client, throwaway_server

Measures = dict[str, list[float]]  # for each measure, its value in each case
MEDIANS = ("MCP characters", "Recall, ms", "Commit with similar, ms")


def commit(agent: Client, notes: list[data.Row], measures: Measures) -> dict[str, str]:
    """Returns each note's key by its id. Nothing of the labels is sent."""
    keys = {}
    for note in notes:
        started = time.perf_counter()
        answer = agent.post("/commit", content=note["content"], occurred_at=note["created_at"], similar=True)
        measures["Commit with similar, ms"].append((time.perf_counter() - started) * 1000)
        keys[answer["id"]] = note["id"]
        hinted = [keys[similar["id"]] for similar in answer["similar"]]
        if earlier := note.get("replaces") or note.get("restates"):
            measures["Hinted"].append(earlier in hinted)
        elif "resembles" not in note:
            measures["Needless hint"].append(bool(hinted))
    return keys


def score_order(query: data.Row, ranked: list[str], measures: Measures) -> None:
    evidence, kind = set(query["evidence"]), query["kind"]
    if kind == "changed":
        first = next((key for key in ranked if key in evidence or key in query["stale"]), None)
        measures["Newest first"].append(first in evidence)
    elif evidence:
        measures[f"{kind.title()} at 1"].append(not evidence.isdisjoint(ranked[:1]))
    if kind == "plain":
        measures["Plain at 5"].append(not evidence.isdisjoint(ranked[:5]))


def ask(agent: Client, query: data.Row, keys: dict[str, str], measures: Measures) -> None:
    started = time.perf_counter()
    answer = agent.post("/recall", query=query["query"])
    measures["Recall, ms"].append((time.perf_counter() - started) * 1000)
    if answer["mode"] != "hybrid":
        raise RuntimeError("The model is unavailable.")
    results = {keys[result["id"]]: result for result in answer["results"]}
    score_order(query, list(results), measures)
    if query["kind"] == "absent-far":
        measures["Far is none"].append(answer["match"] == "none")
    elif query["kind"] == "absent-near":
        measures["Near is not strong"].append(answer["match"] != "strong")
    else:
        measures["Answerable is not none"].append(answer["match"] != "none")
        measures["Answerable is strong"].append(answer["match"] == "strong")
    if len(query["evidence"]) == 1 and (result := results.get(query["evidence"][0])):
        measures["Wrongly outdated"].append(result["possibly_outdated_by"] is not None)
    measures["MCP characters"].append(len(agent.tool("recall_memory", query=query["query"])["content"][0]["text"]))


def by_cosine_alone(model_name: str, trades: dict[str, tuple[list[data.Row], list[data.Row]]]) -> dict[str, Measures]:
    """As LangGraph's store ranks: the original model, and nothing else."""
    from sentence_transformers import SentenceTransformer

    model, measured = SentenceTransformer(model_name, device="cpu"), {}
    for trade, (notes, queries) in trades.items():
        measured[trade] = measures = defaultdict(list)
        vectors = model.encode([note["content"] for note in notes], normalize_embeddings=True)
        for query, vector in zip(queries, model.encode([query["query"] for query in queries]), strict=True):
            score_order(query, [notes[row]["id"] for row in np.argsort(-(vectors @ vector))[:10]], measures)
    return measured


def figure(name: str, measured: dict[str, Measures], trades: list[str]) -> str:
    cases = [case for trade in trades for case in measured[trade].get(name, ())]
    if not cases:
        return ""
    return f"{statistics.median(cases):.1f}" if name in MEDIANS else f"{statistics.mean(cases):.3f} of {len(cases)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder with TRADE.memories.jsonl and TRADE.queries.jsonl")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    options = parser.parse_args()
    names = sorted(path.name.partition(".")[0] for path in options.folder.glob("*.memories.jsonl"))
    trades = {
        name: (data.read(options.folder, name, "memories"), data.read(options.folder, name, "queries"))
        for name in names
    }
    measured: dict[str, Measures] = {name: defaultdict(list) for name in names}
    os.environ["SGM_EMBEDDING_MODEL"] = options.model
    with throwaway_server() as server:
        control = server.tenant("trust")
        agents = {name: control.workspace(name) for name in names}
        keys = {name: commit(agents[name], notes, measured[name]) for name, (notes, _) in trades.items()}
        server.wait_until_linked()
        for name, (_, queries) in trades.items():
            for query in queries:
                ask(agents[name], query, keys[name], measured[name])
        print(f"At rest: {server.megabytes():.0f} MB")
    cosine = by_cosine_alone(options.model, trades)
    parts = [names[: len(names) // 2], names[len(names) // 2 :], names]
    print("Columns:", *(", ".join(part) + ";" for part in parts[:2]), "all; and the same for cosine alone")
    for name in sorted(measured[names[0]]):
        columns = [figure(name, contender, part) for contender in (measured, cosine) for part in parts]
        print(f"{name:<26}" + "".join(f"{column:<14}" for column in columns))


if __name__ == "__main__":
    main()
