"""Commit, recall and bulk load over HTTP, beside LangGraph's store and mem0 in process; then load and memory."""

import itertools
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import data
from benchmarks.contenders import PEERS, OverHttp, Timed, median_ms, peer_arguments, running_peers, settle, take_turns
from benchmarks.server import Client, Server, throwaway_server

CLIENTS = 32
THROUGHPUT_SECONDS = 10


def agents_for(server: Server, tenant: str, memories: list[data.Row]) -> dict[str, Client]:
    control = server.tenant(tenant)
    return {workspace: control.workspace(workspace) for workspace in data.by_workspace(memories)}


def report(verb: str, timed: dict[str, Timed]) -> None:
    """The ratio is taken in each third of the requests, so that one slow spell of the machine cannot decide it."""
    figures = ", ".join(f"{name} {median_ms(rows):.1f} ms" for name, rows in timed.items())
    ratios, count = [], len(timed["SGM"])
    for third in range(3):
        medians = {name: median_ms(rows[count * third // 3 : count * (third + 1) // 3]) for name, rows in timed.items()}
        ratios.append(medians.pop("SGM") / min(medians.values()))
    least, median, most = sorted(ratios)
    print(f"Median {verb}: {figures}. Ratio to the fastest peer: {median:.2f} ({least:.2f} to {most:.2f})")


def bulk_rate(agents: dict[str, Client], memories: list[data.Row]) -> float:
    started = time.perf_counter()
    for workspace, rows in data.by_workspace(memories).items():
        agents[workspace].commit_all([data.as_commit(row) for row in rows])
    for agent in agents.values():
        agent.wait_until_embedded()
    return len(memories) / (time.perf_counter() - started)


def throughput(agents: dict[str, Client], queries: list[data.Row], clients: int) -> float:
    """Recalls a second. An error ends the benchmark."""
    shared = itertools.cycle(queries)

    def work(_: int) -> int:
        client, done = Client(next(iter(agents.values())).port, ""), 0
        while time.perf_counter() < started + THROUGHPUT_SECONDS:
            query = next(shared)
            client.token = agents[query["workspace"]].token
            client.post("/recall", query=query["query"])
            done += 1
        return done

    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        return sum(pool.map(work, range(clients))) / (time.perf_counter() - started)


def fairness(server: Server, memories: list[data.Row]) -> None:
    bulk, other = server.tenant("bulk").workspace("loader"), server.tenant("other").workspace("agent")
    bulk.commit_all([data.as_commit(row) for row in memories])
    waits = []
    for number in range(5):
        started = time.perf_counter()
        other.post("/commit", content=f"A note, number {number}, written during another tenant's load")
        other.wait_until_embedded()
        waits.append(time.perf_counter() - started)
    backlog = bulk.post("/recall", limit=1)["pending"]
    print(f"Beside another tenant's backlog (still {backlog} after), a note waits {max(waits):.2f} s at most")
    bulk.wait_until_embedded()


def main() -> None:
    parser = peer_arguments(__doc__)
    parser.add_argument("--set", default="turns")
    parser.add_argument("--only", choices=PEERS, help="leave the other peer out")
    options = parser.parse_args()
    memories, queries = (data.read(options.folder, options.set, part) for part in ("memories", "queries"))
    queries = list({query["query"]: query for query in queries}.values())
    with throwaway_server() as server:
        agents = agents_for(server, "speed", memories)
        with running_peers(server, options.peers, [options.only] if options.only else PEERS) as peers:
            contenders = {"SGM": OverHttp(agents, server)} | peers
            commits = take_turns(contenders, "commit", memories)
            report("commit", commits)
            settle(server)
            recalls = take_turns(contenders, "recall", queries)
            report("recall", recalls)
        for name, timed in recalls.items():
            share = statistics.mean(map(data.evidence_recall, queries, (keys for _, keys in timed)))
            print(f"  evidence recall at 10, {name}: {share:.3f}")

        peer_rate = max(len(memories) / sum(seconds for seconds, _ in commits[name]) for name in peers)
        rate = bulk_rate(agents_for(server, "batches", memories), memories)
        print(f"Bulk load until embedded: {rate:.0f} a second, {rate / peer_rate:.2f} times the peer's {peer_rate:.0f}")
        server.wait_until_linked()  # or the worker would slow the lone client, and flatter the many
        one, many = (throughput(agents, queries, clients) for clients in (1, CLIENTS))
        print(f"Recalls a second: {one:.0f} for 1 client, {many:.0f} for {CLIENTS} ({many / one:.2f} times), no errors")
        fairness(server, memories)
        print(f"At rest after all this: {server.megabytes():.0f} MB")


if __name__ == "__main__":
    main()
