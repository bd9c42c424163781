"""Whether an agent can act on what comes back: every labelled set, through HTTP, beside cosine alone."""

import argparse
import os
import statistics
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.server import Client, Server, checkout_of, throwaway_server
from benchmarks.trials import Answer, Trial, trials

# By group and measure, each case's half and value. Constants are chosen on half 0: each set's first query, third…
Measures = dict[tuple[str, str], list[tuple[int, float]]]
WINDOW = 512  # tokens that cosine alone reads, if the model can


def commit(agent: Client, trial: Trial, measures: Measures) -> dict[str, str]:
    """Returns each memory's key by its id."""
    if trial.repeats is None:
        return dict(zip(agent.commit_all(list(trial.memories.values())), trial.memories, strict=True))
    keys = {}
    for number, (key, memory) in enumerate(trial.memories.items()):
        answer = agent.post("/commit", **memory, similar=True)
        keys[answer["id"]] = key
        hinted = [keys[similar["id"]] for similar in answer["similar"]]
        if earlier := trial.repeats.get(key):
            measures[trial.group, "Hinted"].append((number % 2, earlier in hinted))
        elif key in trial.repeats:
            measures[trial.group, "Needless hint"].append((number % 2, bool(hinted)))
    return keys


def ask(agent: Client, trial: Trial, query: data.Row, keys: dict[str, str], rerank: bool) -> Answer:
    if trial.over_mcp:
        answer = agent.tool("recall_memory", query=query["query"])["structuredContent"]
    else:
        answer = agent.post("/recall", query=query["query"], rerank=rerank)
    if answer["mode"] != "hybrid":
        raise RuntimeError("The model is unavailable.")
    results = answer["results"]
    return Answer(
        [keys[result["id"]] for result in results],
        answer["match"],
        frozenset(keys[result["id"]] for result in results if result["possibly_outdated_by"]),
        frozenset(keys[copy] for result in results for copy in result.get("copy_ids", ())),
    )


def by_server(server: Server, chosen: list[Trial], rerank: bool) -> Measures:
    control, measures = server.tenant("quality"), defaultdict(list)
    agents = [control.workspace(f"set-{number}") for number in range(len(chosen))]
    keys = [commit(agent, trial, measures) for agent, trial in zip(agents, chosen, strict=True)]
    server.wait_until_linked()
    for agent, trial, own_keys in zip(agents, chosen, keys, strict=True):
        answers = []
        for number, query in enumerate(trial.queries):
            started = time.perf_counter()
            answers.append(ask(agent, trial, query, own_keys, rerank))
            measures[trial.group, "Median recall, ms"].append((number % 2, (time.perf_counter() - started) * 1000))
            if trial.repeats:
                [text] = agent.tool("recall_memory", query=query["query"])["content"]
                measures[trial.group, "Median MCP characters"].append((number % 2, len(text["text"])))
        record(measures, trial, answers)
    return measures


def by_cosine_alone(model_name: str, chosen: list[Trial]) -> Measures:
    """As LangGraph's store ranks: the original model, one vector a memory, and nothing else."""
    from sentence_transformers import SentenceTransformer

    model, measures = SentenceTransformer(model_name, device="cpu").float(), defaultdict(list)
    model.max_seq_length = min(model.max_seq_length, WINDOW)

    def answers(trial: Trial) -> Iterator[Answer]:
        keys, texts = list(trial.memories), [memory["content"] for memory in trial.memories.values()]
        vectors = model.encode_document(texts, normalize_embeddings=True, batch_size=8)
        for vector in model.encode_query([query["query"] for query in trial.queries]):
            yield Answer([keys[row] for row in np.argsort(-(vectors @ vector))[:10]])

    for trial in chosen:
        record(measures, trial, answers(trial))
    return measures


def record(measures: Measures, trial: Trial, answers: Iterable[Answer]) -> None:
    for number, (query, answer) in enumerate(zip(trial.queries, answers, strict=True)):
        for name, value in trial.judge(query, answer):
            measures[trial.group, name].append((number % 2, value))


def figure(name: str, cases: list[tuple[int, float]], halves: tuple[int, ...]) -> str:
    if not (values := [value for half, value in cases if half in halves]):
        return ""
    return f"{statistics.median(values):.1f}" if name.startswith("Median") else f"{statistics.mean(values):.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="it holds pairs-and-prompts, agent-notes, people and recall")
    parser.add_argument("--only", nargs="+", metavar="GROUP", help="such as pairs, agents, til or bugs")
    parser.add_argument("--model", help="in place of the default one")
    parser.add_argument("--commit", help="measure this commit or tag, in place of the checkout")
    parser.add_argument("--rerank", action="store_true", help="with the reranker, which MCP does not offer")
    parser.add_argument("--without-cosine", action="store_true", help="which takes half the time")
    options = parser.parse_args()
    chosen = [trial for trial in trials(options.folder) if not options.only or trial.group in options.only]
    if options.model:
        os.environ["SGM_EMBEDDING_MODEL"] = options.model
    source = checkout_of(options.commit) if options.commit else nullcontext(Server.checkout)
    with source as checkout, throwaway_server(checkout) as server:
        measured = by_server(server, chosen, options.rerank)
        model = options.model or server.tenant("other").request("GET", "/capabilities")["embedding_model"]
        print(f"{model}; at rest afterwards: {server.megabytes():.0f} MB", flush=True)
    cosine = {} if options.without_cosine else by_cosine_alone(model, chosen)
    print(" " * 34 + "".join(f"{title:>10}" for title in ("Cases", "All", "Tuned on", "Held out", "Cosine")))
    for (group, name), cases in sorted(measured.items()):
        columns = [str(len(cases)), *(figure(name, cases, halves) for halves in ((0, 1), (0,), (1,)))]
        columns.append(figure(name, cosine.get((group, name), []), (0, 1)))
        print(f"{group:<8}{name:<26}" + "".join(f"{column:>10}" for column in columns))


if __name__ == "__main__":
    main()
