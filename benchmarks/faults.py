"""Breaks every part of a running server under load, and checks that nothing is lost, doubled or leaked."""

import argparse
import itertools
import random
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks import small_disk
from benchmarks.fault_kinds import FAULTS, FULL_DISK
from benchmarks.fault_scene import Agent, Outcome, Scene, stored
from benchmarks.server import Server, free_port
from sgm_site.installation.home import Home


def schedule(names: list[str], count: int, seed: int) -> list[str]:
    """Each kind once, and then in proportion to its share."""
    deck = sorted((turn / FAULTS[name].share, name) for name in names for turn in range(FAULTS[name].share))
    faults = [name for _, name in itertools.islice(itertools.cycle(deck), count)]
    random.Random(seed).shuffle(faults)
    return faults


def problems_with_answers(outcomes: list[Outcome], seconds: dict[str, list[float]]) -> Iterator[str]:
    print(f"{'fault':<20}{'times':>6}{'seconds':>9}{'slowest answer':>16}  statuses")
    for name, durations in sorted(seconds.items()):
        during = [outcome for outcome in outcomes if outcome.fault == name]
        statuses = dict(sorted(Counter(outcome.status for outcome in during).items()))
        slowest = max(outcome.seconds for outcome in during)
        print(f"{name:<20}{len(durations):>6}{sum(durations):>9.1f}{slowest:>14.2f} s  {statuses}")
        if statuses.keys() - {200, *FAULTS[name].statuses}:
            yield f"unexpected statuses during {name}"
        if any(outcome.status == 503 and outcome.seconds > FAULTS[name].refusal_seconds for outcome in during):
            yield f"a slow 503 during {name}"


def problems_with_memories(agent: Agent) -> Iterator[str]:
    agent.client.wait_until_embedded(600)
    memories = stored(agent.client)
    if sorted((memory["content"], memory["id"]) for memory in memories) != sorted(agent.acknowledged.items()):
        yield f"{agent.tenant} does not hold each acknowledged commit exactly once"
    if not all(memory["embedded"] for memory in memories):
        yield f"{agent.tenant} has memories with no vector"
    if agent.foreign:
        yield f"{agent.tenant} recalled {agent.foreign} foreign memories"


def play(scene: Scene, faults: list[str]) -> None:
    seconds, problems = defaultdict(list), []
    for agent in scene.agents:
        agent.start()
    for number, scene.fault in enumerate(faults, start=1):
        started = time.monotonic()
        problems += [f"{scene.fault}: {problem}" for problem in FAULTS[scene.fault].inflict(scene) or ()]
        scene.wait_for_recovery()
        seconds[scene.fault].append(time.monotonic() - started)
        if number % 100 == 0:
            print(f"{number} faults so far, and {len(problems)} problems", file=sys.stderr)
    for agent in scene.agents:
        agent.stopping.set()
        agent.join()
    problems += problems_with_answers([outcome for agent in scene.agents for outcome in agent.outcomes], seconds)
    if scene.races:
        print(f"Batches that raced a revocation got {dict(sorted(scene.races.items()))}")
    for agent in scene.agents:
        problems += problems_with_memories(agent)
    for tenant in scene.tenants:
        scene.server.command("audit", "verify", f"--tenant={tenant}")
    if problems:
        sys.exit("FAILED: " + "; ".join(f"{problem} ({times}x)" for problem, times in Counter(problems).items()))
    commits = sum(len(agent.acknowledged) for agent in scene.agents)
    print(f"{len(faults)} faults: all {commits} acknowledged commits are there once and embedded; no foreign memory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=list(FAULTS), metavar="KIND", help="%(choices)s")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="sgm-benchmark-") as folder, small_disk.mounted(Path(folder)) as has_disk:
        names = [name for name in options.only if has_disk or name != FULL_DISK]
        if names != options.only:
            print(f"Skipped: {FULL_DISK}, since this account may not mount a tmpfs.")
        if not (faults := schedule(names, options.faults, options.seed)):
            sys.exit("There is no fault to inflict.")
        server = Server(Home(Path(folder)), free_port())
        try:
            server.start()
            play(Scene(server, options.seed), faults)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
