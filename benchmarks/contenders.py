"""SGM and its peers behind one interface, so that they take turns at the same work."""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import psycopg

from benchmarks import data
from benchmarks.server import Client, Server
from sgm_site.embedded.postgres import SUPERUSER

PEERS = ("LangGraph", "mem0")
Timed = list[tuple[float, Any]]


class Contender(Protocol):
    def __call__(self, verb: str, rows: list[data.Row]) -> Timed: ...


class OverHttp:
    def __init__(self, agents: dict[str, Client], linking: Server | None = None) -> None:
        self.agents, self.linking = agents, linking

    def timed(self, verb: str, rows: list[data.Row]) -> Timed:
        timed: Timed = []
        for row in rows:
            body = data.as_commit(row) if verb == "commit" else {"query": row["query"]}
            started = time.perf_counter()
            answer = self.agents[row["workspace"]].post(f"/{verb}", **body)
            seconds = time.perf_counter() - started
            timed.append((seconds, [memory["metadata"].get("key") for memory in answer.get("results", ())]))
        return timed

    def __call__(self, verb: str, rows: list[data.Row]) -> Timed:
        timed = self.timed(verb, rows)
        if verb == "commit":  # the worker's share must not slow whoever is next
            for workspace in data.by_workspace(rows):
                self.agents[workspace].wait_until_embedded()
            if self.linking:
                self.linking.wait_until_linked()
        return timed


def peer_arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="the folder with the data sets")
    parser.add_argument("--peers", type=Path, required=True, help="the Python of an environment that has the peers")
    return parser


@contextmanager
def running_peers(server: Server, python: Path, names: Sequence[str] = PEERS) -> Iterator[dict[str, Contender]]:
    """The peers get a database of their own in the server's PostgreSQL."""
    with psycopg.connect(server.home.database_url(SUPERUSER), autocommit=True) as admin:
        admin.execute("CREATE DATABASE peers")
    with subprocess.Popen(
        [python, "-m", "benchmarks.peers", *names],
        cwd=Path(__file__).parent.parent,
        env=os.environ | {"PEERS_DATABASE_URL": server.home.database_url(SUPERUSER, "peers")},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def peer(name: str) -> Contender:
            def run(verb: str, rows: list[data.Row]) -> Timed:
                print(json.dumps([name, verb, rows]), file=process.stdin, flush=True)
                return json.loads(process.stdout.readline())

            return run

        yield {name: peer(name) for name in names}


def take_turns(
    contenders: dict[str, Contender], verb: str, rows: list[data.Row], rows_a_turn: int = 100
) -> dict[str, Timed]:
    """In short turns, so that a change in the machine's speed touches all alike."""
    timed: dict[str, Timed] = {name: [] for name in contenders}
    for start in range(0, len(rows), rows_a_turn):
        for name, contender in contenders.items():
            timed[name] += contender(verb, rows[start : start + rows_a_turn])
    return timed


def median_ms(timed: Timed) -> float:
    return statistics.median(seconds for seconds, _ in timed) * 1000


def settle(server: Server) -> None:
    """Does now, for every database alike, what autovacuum would do within a minute or so."""
    with psycopg.connect(server.home.database_url(SUPERUSER)) as admin:
        databases = admin.execute("SELECT datname FROM pg_database WHERE datname IN ('sgm', 'peers')").fetchall()
    for (database,) in databases:
        with psycopg.connect(server.home.database_url(SUPERUSER, database), autocommit=True) as admin:
            admin.execute("VACUUM ANALYZE")
