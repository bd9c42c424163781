"""Evidence recall at 10 through HTTP, with the worker embedding."""

import argparse
import secrets
import statistics
import time
from contextlib import nullcontext
from pathlib import Path

from benchmarks import data
from benchmarks.server import Client, Server, throwaway_server
from sgm_site.installation.home import Home


def load(server: Server, memories: list[data.Row]) -> dict[str, Client]:
    """Commits the memories in a new tenant, and returns an agent for each workspace."""
    control = server.tenant(f"benchmark-{secrets.token_hex(4)}")
    agents = {}
    for workspace, rows in data.by_workspace(memories).items():
        agents[workspace] = control.workspace(workspace)
        agents[workspace].commit_all([data.as_commit(row) for row in rows])
    for agent in agents.values():
        agent.wait_until_embedded()
    server.wait_until_linked()
    return agents


def measure(agents: dict[str, Client], queries: list[data.Row], **options: bool) -> tuple[float, float]:
    """Evidence recall at 10, and the median milliseconds."""
    shares, seconds = [], []
    for query in queries:
        started = time.perf_counter()
        answer = agents[query["workspace"]].post("/recall", query=query["query"], **options)
        seconds.append(time.perf_counter() - started)
        if answer["mode"] != "hybrid" or answer["reranked"] != options.get("rerank", False):
            raise RuntimeError("A model is unavailable.")
        shares.append(data.evidence_recall(query, [memory["metadata"]["key"] for memory in answer["results"]]))
    return statistics.mean(shares), statistics.median(seconds) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder with the data sets")
    parser.add_argument("--sets", nargs="+", default=data.SETS)
    parser.add_argument("--rerank", action="store_true", help="measure with the reranker too")
    parser.add_argument("--running", action="store_true", help="add tenants to the server of SGM_HOME, not a new one")
    options = parser.parse_args()
    home = Home.from_environment()
    with nullcontext(Server(home, home.port("web"))) if options.running else throwaway_server() as server:
        for name in options.sets:
            memories, queries = (data.read(options.folder, name, part) for part in ("memories", "queries"))
            agents = load(server, memories)
            for rerank in (False, True) if options.rerank else (False,):
                share, milliseconds = measure(agents, queries, rerank=rerank)
                print(
                    f"{name:<6}{'rerank' if rerank else 'default':<8} evidence recall at 10: {share:.3f}"
                    f"  ({len(memories)} memories, {len(queries)} queries, median {milliseconds:.1f} ms)",
                    flush=True,
                )


if __name__ == "__main__":
    main()
