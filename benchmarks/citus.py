"""Commit and recall on a Citus cluster beside plain PostgreSQL, in one run, and the workers that they touch."""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg

from benchmarks import data
from benchmarks.contenders import OverHttp, median_ms, take_turns
from benchmarks.databases import Database, throwaway_database
from benchmarks.server import Server, throwaway_server
from benchmarks.speed import agents_for
from sgm_site.embedded.supervisor import recorded_process

COUNTED = 100


@contextmanager
def without_background_work(server: Server) -> Iterator[None]:
    worker = recorded_process(server.home.read_state("processes")["worker"])
    worker.suspend()
    try:
        yield
    finally:
        worker.resume()


def report_routing(database: Database, memories: list[data.Row], queries: list[data.Row]) -> None:
    """Counting slows Citus, so it has a server of its own, whose connections are made after the count is turned on."""
    with psycopg.connect(database.urls["postgres"], autocommit=True) as admin:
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
    parser.add_argument("--set", default="notes", choices=data.SETS)
    options = parser.parse_args()
    memories, queries = (data.read(options.folder, options.set, part) for part in ("memories", "queries"))
    with throwaway_database(options.plain) as plain, throwaway_database(options.citus) as citus:
        with ExitStack() as stack:
            servers = [stack.enter_context(throwaway_server(database=database)) for database in (plain, citus)]
            contenders = {
                name: OverHttp(agents_for(server, "speed", memories), server)
                for name, server in zip(("plain", "Citus"), servers, strict=True)
            }
            for verb, rows in (("commit", memories), ("recall", queries)):
                one, spread = map(median_ms, take_turns(contenders, verb, rows, rows_a_turn=50).values())
                print(f"Median {verb}: {one:.2f} ms plain, {spread:.2f} ms on Citus ({spread / one:.2f} times)")
                for server in servers:
                    with psycopg.connect(server.superuser_url, autocommit=True) as admin:
                        admin.execute("VACUUM ANALYZE")
        report_routing(citus, memories, queries)


if __name__ == "__main__":
    main()
