"""Import, export and erasure at two sizes, with no worker running. Time should grow in step, and memory stay flat."""

import argparse
import contextlib
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

import psutil

from sgm_site.commands.up import SGM
from sgm_site.embedded.postgres import start_postgres
from sgm_site.embedded.redis import start_redis
from sgm_site.embedded.supervisor import Supervisor
from sgm_site.installation.home import Home

WORDS, VOCABULARY, MEMORIES_PER_USER = 20, 30_000, 100
ERASE = """
from memories.actions.erase import erase_place
from memories.places import NamedPlace
from orgtree.tenants.actions import find_tenant
from orgtree.callers import administrator, command_actor
caller = administrator(find_tenant({slug!r}), command_actor())
print(erase_place(caller, NamedPlace(caller.root), cross_scope=True, confirm={slug!r}).erased)
"""


class Cost(NamedTuple):
    seconds: float
    own_cpu: float
    services_cpu: float  # PostgreSQL's, autovacuum included
    peak_mb: float


def write_rows(path: Path, count: int) -> None:
    """Words follow Zipf's law, and users take turns, as they do in a log."""
    chance = random.Random(count)
    words = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(3, 9))) for _ in range(VOCABULARY)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    with path.open("w") as file:
        for number in range(count):
            row = {
                "content": " ".join(chance.choices(words, cum_weights=weights, k=WORDS)),
                "user": f"user-{chance.randrange(max(1, count // MEMORIES_PER_USER))}",
                "session": f"session-{number // 1000}",
                "tags": ["imported"],
            }
            print(json.dumps(row), file=file)


def services_cpu() -> float:
    total = 0.0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])  # with its children that have ended
    return total


def measure(output: Path, *arguments: str | Path) -> Cost:
    before, started = services_cpu(), time.perf_counter()
    with output.open("wb") as file:
        _, status, usage = os.wait4(subprocess.Popen([*SGM, *arguments], stdout=file).pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit(f"sgm {arguments[0]} failed.")
    peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, services_cpu() - before, peak_mb)


def lifetime(folder: Path, count: int) -> dict[str, Cost]:
    rows, export, said = folder / "rows.jsonl", folder / "export.jsonl", folder / "said"
    write_rows(rows, count)
    first, second = f"first-{count}", f"second-{count}"
    for slug in (first, second):
        measure(said, "tenant", "create", slug)

    import_rows = ("import", rows, "--tenant", first, "--namespace", "notes:all")
    steps: dict[str, tuple[Path, str, tuple[str | Path, ...]]] = {  # its output, how that must end, and the command
        "import rows": (said, f"Added {count:,} ", import_rows),
        "import them again": (said, f"there: {count:,}.", import_rows),
        "export": (export, f'"memory": {count}}}', ("export", "--tenant", first)),
        "import the export": (said, f"Added {count:,} ", ("import", export, "--tenant", second)),
        "erase all": (said, f"{count}\n", ("shell", "--no-imports", "--command", ERASE.format(slug=first))),
    }
    costs = {}
    for name, (output, expected, arguments) in steps.items():
        costs[name] = measure(output, *arguments)
        with output.open() as lines:
            [last] = deque(lines, maxlen=1)
        if expected not in last:
            sys.exit(f"Expected {expected!r} of {name}, not {last!r}.")
        print(f"{name:18}{count:>10,}" + "".join(f"{figure:>10.1f}" for figure in costs[name]), flush=True)
    return costs


def report_growth(costs: dict[int, dict[str, Cost]]) -> None:
    """The run with one memory is the cost of starting a command, which the ratios of time leave out."""
    _, small, large = costs
    print(f"With {large / small:g} times the memories:")
    for name in costs[1]:
        fixed, low, high = (costs[count][name].own_cpu + costs[count][name].services_cpu for count in costs)
        memory = costs[large][name].peak_mb / costs[small][name].peak_mb
        print(f"{name:18}{(high - fixed) / (low - fixed):5.1f} times the CPU time, {memory:.2f} times the memory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[10_000, 100_000])
    sizes = parser.parse_args().sizes
    with tempfile.TemporaryDirectory(prefix="sgm-benchmark-") as folder, Supervisor(Home(Path(folder))) as supervisor:
        os.environ.update(SGM_HOME=folder, DATABASE_URL="", REDIS_URL="")
        start_postgres(supervisor)
        start_redis(supervisor)
        subprocess.run([*SGM, "migrate", "--verbosity=0"], check=True)
        print(f"{'':18}{'memories':>10}{'seconds':>10}{'own CPU':>10}{'DB CPU':>10}{'peak MB':>10}")
        report_growth({count: lifetime(Path(folder), count) for count in (1, *sizes)})


if __name__ == "__main__":
    main()
