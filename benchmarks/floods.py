"""How a quiet tenant, the probes and a revocation fare during a flood, and what refused requests leave in memory."""

import argparse
import http.client
import itertools
import json
import multiprocessing
import random
import secrets
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.server import Client, Refused, Server, throwaway_server

CLIENTS = 32
NOTES = 300  # of each tenant
SPARE_BYTES = 512 * 2**20  # the cap on a web process's growth during the refusals
WORDS = (Path(__file__).parent.parent / "docs" / "scopes.md").read_text().split()


def prose(characters: int) -> str:
    return " ".join(random.choices(WORDS, k=characters // 3))[:characters]


def notes(count: int, characters: int) -> list[dict[str, str]]:
    return [{"content": prose(characters)} for _ in range(count)]


def fresh(batch: list[dict[str, str]]) -> dict[str, Any]:
    """No repeats, at little cost to the processors that the server needs."""
    return {"memories": [{"content": f"{secrets.token_hex(4)} {note['content']}"} for note in batch]}


def requests_of(flood: str, number: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """What one of the flood's clients sends."""
    if flood == "lock" and number == 0:
        yield "/commit/batch", fresh(notes(500, 16_000))
    elif flood == "lock":
        time.sleep(1)
    batch = notes(50, 8000) if flood == "batches" else []
    while True:
        if flood == "batches":
            yield "/commit/batch", fresh(batch)
        elif flood == "lock":
            yield "/commit", {"content": prose(100)}
        else:
            yield "/recall", {"query": prose(50), "rerank": flood == "rerank"}


FLOODS = {
    "recalls": "32 clients recall",
    "rerank": "32 clients recall with rerank",
    "strangers": "32 clients send made-up tokens",
    "lock": "500 notes of 16 KB, and 32 commits wait on their lock",
    "batches": "32 clients commit batches of fifty 8 KB notes",
}


def run_flood(flood: str, port: int, token: str, seconds: float) -> tuple[Counter[int], float]:
    """The statuses, and the slowest 429. Its clients ignore Retry-After."""
    until, statuses, refusals = time.monotonic() + seconds, [], [0.0]

    def work(number: int) -> None:
        client = Client(port, token)
        for path, body in requests_of(flood, number):
            if (started := time.monotonic()) > until:
                return
            if flood == "strangers":
                client.token = f"sgm_{secrets.token_hex(24)}"
            try:
                client.request("POST", path, body)
                statuses.append(200)
            except Refused as refusal:
                statuses.append(refusal.status)
                refusals.append((time.monotonic() - started) * (refusal.status == 429))

    clients = CLIENTS + (flood == "lock")
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(work, range(clients)))
    return Counter(statuses), max(refusals)


class Watched(NamedTuple):
    median: float
    p95: float
    slowest_probe: float


def timed(call: Callable[..., Any], *arguments: Any, **keywords: Any) -> float:
    started = time.perf_counter()
    call(*arguments, **keywords)
    return time.perf_counter() - started


def watch(quiet: Client, seconds: float, pause: float) -> Watched:
    """The quiet tenant recalls, and now and then a probe comes on a new connection."""
    until, recalls, probes = time.monotonic() + seconds, [], []
    paths = itertools.cycle(["/healthz", "/readyz"])
    while time.monotonic() < until or len(recalls) < 2:
        if len(recalls) % 5 == 0:
            probes.append(timed(Client(quiet.port, "").request, "GET", next(paths), root=""))
        recalls.append(timed(quiet.post, "/recall", query=prose(50)))
        time.sleep(pause)
    return Watched(statistics.median(recalls), statistics.quantiles(recalls, n=20)[-1], max(probes))


def revoke(control: Client, name: str) -> float:
    """The seconds that it takes to find a token in the list and revoke it, on a new connection."""
    started, client = time.perf_counter(), Client(control.port, control.token)
    [token] = [token for token in client.request("GET", "/tokens")["results"] if token["name"] == name]
    client.request("DELETE", f"/tokens/{token['id']}")
    return time.perf_counter() - started


def floods(server: Server, names: list[str], seconds: float, pause: float) -> None:
    control, quiet = server.tenant("noisy"), server.tenant("quiet").workspace("agent")
    reader = control.workspace("reader")
    for client in (reader, quiet):
        client.commit_all(notes(NOTES, 300))
        client.wait_until_embedded()
    server.wait_until_linked()
    for _ in range(8 * ("rerank" in names)):  # so that every process has loaded the reranker
        Client(server.port, reader.token).post("/recall", query=prose(50), rerank=True)
    watch(quiet, 1, 0)
    print("| Flood | Idle median, p95 | Median | p95 | Slowest probe | Revocation | Its answers | Slowest 429 |")
    print("|---|---|---|---|---|---|---|---|")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(prose, 1).result()
        for name in names:
            noisy = control.workspace(name) if name in ("lock", "batches") else reader
            home = noisy.request("GET", "/whoami")["home"]
            flooder = control.post("/tokens", name="flooder", home=home)["token"]
            idle = watch(quiet, seconds / 3, pause)
            flood = pool.submit(run_flood, name, server.port, flooder, seconds + 2)
            time.sleep(1)
            busy = watch(quiet, seconds, pause)
            revocation = revoke(control, "flooder")  # a second before the flood ends, so its last answers are 401s
            statuses, slowest = flood.result()
            answers = ", ".join(f"{count} times {status}" for status, count in sorted(statuses.items()))
            print(
                f"| {FLOODS[name]} | {idle.median * 1000:.1f}, {idle.p95 * 1000:.1f} ms "
                f"| {busy.median / idle.median:.1f} times | {busy.p95 / idle.p95:.1f} times "
                f"| {busy.slowest_probe * 1000:.0f} ms | {revocation * 1000:.0f} ms | {answers} | {slowest:.1f} s |",
                flush=True,
            )
            if noisy is not reader:  # or the worker's backlog would slow the next idle time
                noisy.post("/erase", scope="LOCAL")


def refused_requests(token: str) -> list[tuple[str, str, bytes]]:
    """The path, token and body of each kind. Most are near the limit of 8 MB."""

    def packed(value: Any) -> bytes:
        return json.dumps(value, separators=(",", ":")).encode()

    def call(**arguments: Any) -> bytes:
        params = {"name": "commit_memory", "arguments": {"content": "x"} | arguments}
        return packed({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})

    wide, long = {"wide": [{}] * 2_790_000}, "x" * 8_000_000
    full = [{"content": "x", "metadata": {"wide": [{}] * 5000}}] * 100
    return [
        ("/api/v1/commit", token, packed({"content": "x", "metadata": wide})),
        ("/api/v1/commit", token, packed({"content": "x", "metadata": {"wide": [{}] * 49_000}})),
        ("/api/v1/commit", token, packed({"content": long})),
        ("/api/v1/commit", token, packed({"content": long})[:-2]),
        ("/api/v1/commit", token, b" " * 9_000_000),
        ("/api/v1/commit", "sgm_unknown", packed({"content": long})),
        ("/api/v1/commit/batch", token, packed({"memories": [{}] * 2_790_000})),
        ("/api/v1/commit/batch", token, packed({"memories": [*full, {"content": 1}]})),
        ("/api/v1/commit/batch", token, packed({"memories": [{"content": "x" * 16_000, "scope": "GLOBAL"}] * 500})),
        ("/api/v1/nothing", token, packed(long)),
        ("/mcp", token, call(metadata=wide)),
        ("/mcp", token, call(metadata=packed(wide).decode())),
        ("/mcp", token, call(content=long)),
        ("/mcp", token, packed({"jsonrpc": long})),
        ("/oauth/register", "", packed(wide)),
        ("/admin/login/", "", b"username=" + long.encode()),
    ]


def refusals(server: Server, count: int) -> None:
    agent = server.tenant("refused").workspace("agent")
    kinds, statuses = refused_requests(agent.token), Counter[int]()
    [web] = [child for child in server.process.children() if "web" in child.cmdline()]
    processes = [web, *web.children()]
    before = server.megabytes()
    if sys.platform == "linux":
        for process in processes:
            process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + SPARE_BYTES, psutil.RLIM_INFINITY))
    for path, token, body in itertools.islice(itertools.cycle(kinds), count):
        form = "application/x-www-form-urlencoded" if path.startswith("/admin/") else "application/json"
        headers = {"Authorization": f"Bearer {token}", "Content-Type": form}
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
        connection.request("POST", path, body, headers | {"Accept": "application/json, text/event-stream"})
        response = connection.getresponse()
        if response.status < 400 and not json.load(response)["result"]["isError"]:
            sys.exit(f"A request to {path} was not refused.")
        statuses[response.status] += 1
        connection.close()
    if not all(process.is_running() for process in processes):
        sys.exit("A web process died.")
    after = server.megabytes()
    print(f"{count} refusals of {len(kinds)} kinds, by status (200 is a tool's error): {dict(statuses)}")
    print(f"All processes: {before:.0f} MB before, {after:.0f} MB after ({after - before:+.0f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--floods", nargs="*", choices=list(FLOODS), default=list(FLOODS))
    parser.add_argument("--seconds", type=float, default=20, help="of each flood")
    parser.add_argument("--pause", type=float, default=0.05, help="between the quiet tenant's recalls, in seconds")
    parser.add_argument("--refusals", type=int, default=1000)
    options = parser.parse_args()
    if options.floods:
        with throwaway_server() as server:
            floods(server, options.floods, options.seconds, options.pause)
    if options.refusals:
        with throwaway_server() as server:
            refusals(server, options.refusals)


if __name__ == "__main__":
    main()
