"""A get by key and filtered recalls, beside a plain recall, for a caller who sees 100,000 memories."""

import argparse
import random
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import psycopg

from benchmarks import data
from benchmarks.contenders import settle
from benchmarks.filler import Filler, synthetic_vectors
from benchmarks.server import Client, Server, throwaway_server
from sgm_site.embedded.postgres import SUPERUSER

LARGE, SMALL, QUERIES = 100_000, 1000, 60
FILTERS = {
    "1 in 10,000": {"ticket": {"$in": [f"T-{number}" for number in range(7, LARGE, 10_000)]}},
    "1 in 100": {"owner.team": "team 7"},
    "1 in 25": {"owner.team": {"$in": [f"team {number}" for number in range(4)]}},
    "1 in 14": {"owner.team": {"$in": [f"team {number}" for number in range(7)]}},
    "1 in 10": {"status": "open", "priority": {"$gte": 4}},
    "1 in 2": {"status": "open"},
    "all": {"priority": {"$gte": 0}},
}


def metadata_of(number: int) -> dict[str, Any]:
    chance = random.Random(number)
    return {
        "ticket": f"T-{number}",
        "status": chance.choice(["open", "closed"]),
        "priority": chance.randrange(5),
        "owner": {"team": f"team {chance.randrange(100)}"},
    }


def fill(server: Server, small: Client, large: Client, texts: list[str]) -> None:
    """The small caller's memories are committed and embedded. The large one's vectors are blends of those."""
    for agent, count in ((small, SMALL), (large, 1)):
        agent.commit_all([{"content": texts[n], "key": f"note {n}", "metadata": metadata_of(n)} for n in range(count)])
        agent.wait_until_embedded()
    server.wait_until_linked()
    with psycopg.connect(server.home.database_url(SUPERUSER), autocommit=True) as admin:
        real = np.array([row for (row,) in admin.execute("SELECT embedding::real[] FROM memory_plugin.chunk")])
        [(shelf,)] = admin.execute("SELECT id FROM memory_plugin.shelf WHERE memory_count = 1")
        filler = Filler(admin, texts, synthetic_vectors(real.astype(np.float32), LARGE), map(metadata_of, range(LARGE)))
        with filler.term_index_left_for_last():
            filler.add([shelf], LARGE - 1)
    settle(server)


def medians(agent: Client, bodies: dict[str, Callable[[int], dict[str, Any]]]) -> dict[str, float]:
    """The requests take turns, so that a change in the machine's speed touches all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in bodies}
    for turn in range(QUERIES):
        for name, body in bodies.items():
            started = time.perf_counter()
            found = agent.post("/recall", **body(turn))["results"]
            seconds[name].append(time.perf_counter() - started)
            if not found:
                raise SystemExit(f"{name} found nothing.")
    return {name: statistics.median(times) * 1000 for name, times in seconds.items()}


def report(agent: Client, size: int, queries: list[str]) -> None:
    bodies = {
        "recall": lambda turn: {"query": queries[turn]},
        "get by key": lambda turn: {"key": f"note {turn * size // QUERIES}"},
    }
    for share, where in FILTERS.items() if size == LARGE else ():
        bodies[f"where, {share}"] = lambda turn, where=where: {"query": queries[turn], "where": where}
    timed = medians(agent, bodies)
    print(f"Among {size:,} memories")
    for name, ms in timed.items():
        print(f"  {name:<20}{ms:6.1f} ms  {ms / timed['recall']:.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the recall sets are")
    folder = parser.parse_args().folder
    texts = [row["content"] for row in data.read(folder, "turns", "memories")]
    queries = list(dict.fromkeys(row["query"] for row in data.read(folder, "turns", "queries")))
    with throwaway_server() as server:
        control = server.tenant("acme")
        small, large = control.workspace("small"), control.workspace("large")
        fill(server, small, large, texts)
        report(small, SMALL, queries)
        report(large, LARGE, queries)


if __name__ == "__main__":
    main()
