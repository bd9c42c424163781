"""Kills and freezes every part of a running server under load, and checks that nothing is lost, doubled or leaked."""

import argparse
import contextlib
import http.client
import itertools
import os
import random
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import psutil

from benchmarks.server import Client, Refused, Server, throwaway_server
from sgm_site.commands.up import is_ready
from sgm_site.embedded.supervisor import recorded_process

TENANTS = 4
OUTAGE_SECONDS = 1.5
RECOVERY_SECONDS = 120
QUICK_SECONDS = 3
PAUSE_SECONDS = 0.1  # between an agent's requests, so that the worker can keep up between faults
# One round of faults. The slow one, `up` itself, comes once.
ROUND = ["up", *["worker", "web", "redis", "frozen redis", "postgres"] * 3, "beat", "one web process"]
UNNOTICED = {"worker", "beat", "redis", "frozen redis"}  # callers must see no error at all


class Outcome(NamedTuple):
    fault: str
    status: int  # 200 for any success, 0 for no answer
    seconds: float


class Agent(threading.Thread):
    """Commits and recalls without end. It sends a commit again until it is acknowledged, as a careful client would."""

    def __init__(self, client: Client, tenant: str, current_fault: Callable[[], str]) -> None:
        super().__init__(daemon=True)
        self.client, self.tenant, self.current_fault = client, tenant, current_fault
        self.acknowledged: dict[str, str] = {}
        self.outcomes: list[Outcome] = []
        self.foreign = 0
        self.stopping = threading.Event()

    def run(self) -> None:
        for number in itertools.count():
            content = f"{self.tenant} shipped order {number}"
            while not (memory := self._try("/commit", content=content)):
                pass
            self.acknowledged[content] = memory["id"]
            found = self._try("/recall", query=f"who shipped order {number}?") or {"results": []}
            self.foreign += sum(not result["content"].startswith(f"{self.tenant} ") for result in found["results"])
            if self.stopping.is_set():
                return

    def _try(self, path: str, **body: str) -> Any:
        time.sleep(PAUSE_SECONDS)
        started, answer, status = time.monotonic(), None, 200
        try:
            answer = self.client.post(path, **body)
        except Refused as refusal:
            status = refusal.status
        except (OSError, http.client.HTTPException):
            status = 0
            self.client.connection.close()
        self.outcomes.append(Outcome(self.current_fault(), status, time.monotonic() - started))
        return answer

    def stored(self) -> list[dict[str, Any]]:
        memories, cursor = [], None
        while True:
            page = self.client.post("/recall", limit=100, cursor=cursor)
            memories += page["results"]
            if not (cursor := page["next"]):
                return memories


def child(server: Server, name: str) -> psutil.Process | None:
    return recorded_process(server.home.read_state("processes")[name])


def wait_for(what: str, condition: Callable[[], Any]) -> None:
    deadline = time.monotonic() + RECOVERY_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"FAILED: gave up waiting for {what}.")
        time.sleep(0.05)


@contextlib.contextmanager
def frozen(process: psutil.Process) -> Iterator[None]:
    process.suspend()
    try:
        yield
        time.sleep(OUTAGE_SECONDS)
    finally:
        process.resume()


def inflict(server: Server, fault: str) -> None:
    if fault == "up":
        server.process.kill()
        server.process.wait()
        server.start()
    elif fault == "frozen redis":
        with frozen(child(server, "redis")):
            pass
    elif fault == "one web process":
        max([child(server, "web"), *child(server, "web").children()], key=lambda p: len(p.net_connections())).kill()
    else:
        victim = child(server, fault)
        with frozen(server.process):  # or else the outage would be over before anyone noticed
            os.killpg(victim.pid, signal.SIGKILL)  # Redis saves nothing, so its data goes with it
        wait_for(f"{fault} to be restarted", lambda: child(server, fault) not in (None, victim))
    wait_for("the server to be ready", lambda: is_ready(server.port))


def wait_for_progress(agents: list[Agent]) -> None:
    goals = {agent: len(agent.acknowledged) + 3 for agent in agents}
    wait_for("commits to go on", lambda: all(len(agent.acknowledged) >= goal for agent, goal in goals.items()))


def problems_with_answers(outcomes: list[Outcome], counts: Counter[str]) -> Iterator[str]:
    for fault, count in sorted(counts.items()):
        during = [outcome for outcome in outcomes if outcome.fault == fault]
        statuses = Counter(outcome.status for outcome in during)
        slowest = max(outcome.seconds for outcome in during)
        print(f"{fault:<16}{count:>3} times; statuses {dict(sorted(statuses.items()))}; slowest answer {slowest:.2f} s")
        allowed = {200} if fault in UNNOTICED else {200, 503} if fault == "postgres" else {200, 503, 0}
        if statuses.keys() - allowed:
            yield f"unexpected statuses during {fault}"
        if any(outcome.status == 503 and outcome.seconds > QUICK_SECONDS for outcome in during):
            yield f"a slow 503 during {fault}"


def problems_with_memories(agent: Agent) -> Iterator[str]:
    agent.client.wait_until_embedded(600)
    stored = agent.stored()
    if sorted((memory["content"], memory["id"]) for memory in stored) != sorted(agent.acknowledged.items()):
        yield f"{agent.tenant} does not hold each acknowledged commit exactly once"
    if not all(memory["embedded"] for memory in stored):
        yield f"{agent.tenant} has memories with no vector"
    if agent.foreign:
        yield f"{agent.tenant} recalled {agent.foreign} foreign memories"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=108)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    faults = list(itertools.islice(itertools.cycle(ROUND), options.faults))
    random.Random(options.seed).shuffle(faults)
    with throwaway_server() as server:
        fault = faults[0]
        tenants = [f"tenant-{number}" for number in range(TENANTS)]
        agents = [Agent(server.tenant(tenant).workspace("agent"), tenant, lambda: fault) for tenant in tenants]
        for agent in agents:
            agent.start()
        for fault in faults:
            inflict(server, fault)
            wait_for_progress(agents)
        for agent in agents:
            agent.stopping.set()
            agent.join()
        problems = list(problems_with_answers([o for agent in agents for o in agent.outcomes], Counter(faults)))
        for agent in agents:
            problems += problems_with_memories(agent)
            server.command("audit", "verify", f"--tenant={agent.tenant}")
    if problems:
        sys.exit("FAILED: " + "; ".join(problems))
    commits = sum(len(agent.acknowledged) for agent in agents)
    print(f"{len(faults)} faults: all {commits} acknowledged commits are there once and embedded; no foreign memory")


if __name__ == "__main__":
    main()
