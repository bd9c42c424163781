"""Commit and recall on a Citus cluster beside plain PostgreSQL, in one run, and the workers that they touch."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
import psycopg

from benchmarks import data
from benchmarks.contenders import OverHttp, median_ms, take_turns
from benchmarks.databases import Database, throwaway_database
from benchmarks.server import Server, throwaway_server
from benchmarks.speed import agents_for
from sgm_site.embedded.postgres import SUPERUSER

COUNTED = 100


@contextmanager
def without_background_work(server: Server) -> Iterator[None]:
    worker = psutil.Process(server.home.read_state("processes")["worker"]["pid"])
    worker.suspend()
    try:
        yield
    finally:
        worker.resume()


def report_times(servers: list[Server], memories: list[data.Row], queries: list[data.Row]) -> None:
    """Embedding would take the cores from both alike, and so hide a difference."""
    plain, citus = (OverHttp(agents_for(server, "speed", memories)) for server in servers)
    for verb, rows in (("commit", memories), ("recall", queries)):
        with without_background_work(servers[0]), without_background_work(servers[1]):
            timed = take_turns({"plain": plain.timed, "Citus": citus.timed}, verb, rows, rows_a_turn=20)
        one, spread = map(median_ms, timed.values())
        print(f"Median {verb}: {one:.2f} ms plain, {spread:.2f} ms on Citus ({spread / one:.2f} times)")
        for server in servers:
            server.wait_until_linked()
            with psycopg.connect(server.superuser_url, autocommit=True) as admin:
                admin.execute("VACUUM ANALYZE")


def report_routing(database: Database, memories: list[data.Row], queries: list[data.Row]) -> None:
    """Counting slows Citus, so it has a server of its own, whose connections are made after the count is turned on."""
    with psycopg.connect(database.urls[SUPERUSER], autocommit=True) as admin:
        for setting in ("citus.enable_stat_counters = on", "citus.stat_tenants_track = 'all'"):
            admin.execute(f"ALTER ROLE {admin.info.dbname} SET {setting}")
        with throwaway_server(database=database) as server, without_background_work(server):
            agent = server.tenant("counted").workspace("agent")
            for verb, bodies in (
                ("commit", [data.as_commit(row) for row in memories[:COUNTED]]),
                ("recall", [{"query": row["query"]} for row in queries[:COUNTED]]),
            ):
                for body in bodies[:20]:  # a new connection checks every worker
                    agent.post(f"/{verb}", **body)
                admin.execute("SELECT citus_stat_counters_reset(), citus_stat_tenants_reset()")
                for body in bodies[20:]:
                    agent.post(f"/{verb}", **body)
                [(single, several)] = admin.execute(
                    """SELECT query_execution_single_shard, query_execution_multi_shard FROM citus_stat_counters
                       WHERE name = current_database()"""
                )
                nodes = admin.execute("SELECT DISTINCT nodeid FROM citus_stat_tenants").rowcount
                print(f"{COUNTED - 20} {verb}s: {single} queries of one shard, {several} of several, on {nodes} worker")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder with the data sets")
    parser.add_argument("--plain", required=True, metavar="URL", help="a superuser's address on plain PostgreSQL")
    parser.add_argument("--citus", required=True, metavar="URL", help="and on a Citus coordinator that has workers")
    options = parser.parse_args()
    memories, queries = (data.read(options.folder, "notes", part) for part in ("memories", "queries"))
    with throwaway_database(options.plain) as plain, throwaway_database(options.citus) as citus:
        with throwaway_server(database=plain) as one, throwaway_server(database=citus) as spread:
            report_times([one, spread], memories, queries)
        report_routing(citus, memories, queries)


if __name__ == "__main__":
    main()
