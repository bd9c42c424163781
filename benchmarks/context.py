"""What POST /context says before coding prompts, and how long it takes beside a recall."""

import argparse
import os
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import data
from benchmarks.server import Client, Server, throwaway_server
from memories.limits import PROMPT

ROUNDS = 60


def quality(server: Server, control: Client, folder: Path) -> None:
    """Each `NAME.queries.jsonl` with a `NAME.memories.jsonl` is one repository."""
    shares: dict[str, list[bool]] = defaultdict(list)
    for path in sorted(folder.glob("*.queries.jsonl")):
        name = path.name.partition(".")[0]
        agent, notes = control.workspace(name), data.read(folder, name, "memories")
        ids = agent.commit_all([{"content": note["content"]} for note in notes])
        keys = dict(zip(ids, (note["id"] for note in notes), strict=True))
        agent.wait_until_embedded()
        server.wait_until_linked()
        for case in data.read_lines(path):
            results = agent.post("/context", prompt=case["query"])["results"]
            are_right = [keys[result["id"]] in case["evidence"] for result in results]
            measure = f"{'Found' if case['evidence'] else 'Quiet'}: {case['kind']}"
            shares[measure].append(any(are_right) if case["evidence"] else not results)
            shares["Precision"] += are_right
    print(
        folder.name,
        *(f"{name} {statistics.mean(its):.3f} of {len(its)}" for name, its in sorted(shares.items())),
        sep="\n  ",
    )


def speed(server: Server, control: Client, folder: Path, name: str) -> None:
    """The longest prompts are made of the set's own text, so that all their words have postings."""
    memories, queries = (data.read(folder, name, part) for part in ("memories", "queries"))
    agent = control.workspace(name)
    agent.commit_all([{"content": memory["content"]} for memory in memories])
    agent.wait_until_embedded()
    server.wait_until_linked()
    text = "\n".join(memory["content"] for memory in memories)
    text *= 2 * PROMPT // len(text) + 1
    seconds: dict[str, list[float]] = defaultdict(list)
    for number, query in enumerate(queries[:ROUNDS]):
        rest = text[number * 5003 :]
        calls: dict[str, Callable[[], object]] = {
            "recall": partial(agent.post, "/recall", query=query["query"]),
            "short prompt": partial(agent.post, "/context", prompt=query["query"]),
            "1,000 characters": partial(agent.post, "/context", prompt=rest[:1000]),
            "1 MB": partial(agent.post, "/context", prompt=rest[:PROMPT]),
        }
        for title, call in calls.items():
            started = time.perf_counter()
            call()
            seconds[title].append(time.perf_counter() - started)
    medians = {title: statistics.median(its) for title, its in seconds.items()}
    print(f"Among {len(memories)} memories of {name}:")
    for title, median in medians.items():
        print(f"  {title}: {1000 * median:.0f} ms, {median / medians['recall']:.2f} times a recall")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", help="of labelled prompts, such as pairs-and-prompts")
    parser.add_argument("--speed", type=Path, metavar="FOLDER", help="time it too, on a recall set in this folder")
    parser.add_argument("--set", default="notes")
    parser.add_argument("--model", help="in place of the default one")
    options = parser.parse_args()
    if options.model:
        os.environ["SGM_EMBEDDING_MODEL"] = options.model
    with throwaway_server() as server:
        control = server.tenant("context")
        for folder in options.folders:
            quality(server, control, folder)
        if options.speed:
            speed(server, control, options.speed, options.set)


if __name__ == "__main__":
    main()
