"""Recall among the memories of 1,000 tenants, for callers who see 1,000, 100,000 and 1,000,000 of them."""

import os
import statistics
from pathlib import Path

import django
import numpy as np
import psycopg

from benchmarks import data
from benchmarks.contenders import OverHttp, median_ms, peer_arguments, running_peers, settle, take_turns
from benchmarks.filler import Filler, synthetic_vectors
from benchmarks.server import Client, Server, throwaway_server
from benchmarks.varied import varied_vectors
from memories.embedding.calibration import Probe
from memories.embedding.encoders import load_encoder
from memories.places import Place, Region
from sgm_site.embedded.postgres import SUPERUSER

TENANTS, SMALL, LARGE, HUGE = 1000, 1000, 100_000, 1_000_000
OTHERS = 100  # memories of each other tenant
RUNS = 3
# The tenants grow together, so that the small caller's rows lie scattered among the others'.
ROUNDS = 50
AGENT = "workspace:agent"


def empty_shelf(slug: str) -> tuple[int, int]:
    """A new tenant's id, and that of the shelf of its one workspace."""
    from memories.storage.shelves import lock_to_commit
    from orgtree.acting.tenancy import tenant_transaction
    from orgtree.callers import administrator, command_actor
    from orgtree.tenants.actions import create_tenant
    from orgtree.tree.nodes import create_node

    caller = administrator(create_tenant(command_actor(), slug), command_actor())
    create_node(caller, "workspace", "agent")
    with tenant_transaction(caller.tenant_id):
        [shelf] = lock_to_commit(caller.tenant_id, [Place(AGENT)]).values()
    return caller.tenant_id, shelf


def share_of_exact_top_ten(tenant_id: int, vectors: np.ndarray, probes: list[Probe]) -> float:
    """Of the vector search alone, before keywords add anything."""
    from memories.actions.recalling.by_meaning import search_by_meaning
    from memories.actions.recalling.index_cache import cache
    from memories.storage.evidence import Unembedded
    from memories.storage.selection import Filters, select
    from orgtree.acting.tenancy import tenant_transaction

    shares, everything = [], vectors.astype(np.float32)
    for probe in probes:
        with tenant_transaction(tenant_id):
            selection = select(tenant_id, [Region(frozenset({AGENT}), None)], Filters())
            copies, none = cache.copies(selection), np.empty(0, np.int64)
            found = search_by_meaning(selection, copies, Unembedded(0, {}), list, lambda it=probe: it, none)
        tenth = np.partition(everything @ probe.centred.astype(np.float16).astype(np.float32), -10)[-10]
        shares.append(min(int((found.products >= tenth - 1e-6).sum()), 10) / 10)
    cache.clear()
    return statistics.mean(shares)


def grow(server: Server, small: Client, memories: list[data.Row], vectors: np.ndarray) -> tuple[int, int]:
    """Returns the ids of the large tenant and the huge one."""
    (large, large_shelf), (huge, huge_shelf), *others = (empty_shelf(f"tenant-{n}") for n in range(TENANTS - 1))
    with psycopg.connect(server.home.database_url(SUPERUSER), autocommit=True) as admin:
        filler = Filler(admin, [row["content"] for row in memories], vectors)
        with filler.term_index_left_for_last():
            for start in range(0, SMALL, SMALL // ROUNDS):
                small.commit_all([data.as_commit(row) for row in memories[start : start + SMALL // ROUNDS]])
                filler.add([large_shelf], LARGE // ROUNDS)
                filler.add([huge_shelf], len(vectors) // ROUNDS)
                filler.add([shelf for _, shelf in others], OTHERS // ROUNDS)
        [(total, size)] = admin.execute(
            "SELECT count(*), pg_size_pretty(pg_database_size('sgm')) FROM memory_plugin.memory"
        )
    small.wait_until_embedded()
    print(f"{total} memories in {TENANTS} tenants take {size}.", flush=True)
    return large, huge


def main() -> None:
    parser = peer_arguments(__doc__)
    parser.add_argument("--vectors", type=Path, help="a .npy file that keeps the real vectors for the next run")
    parser.add_argument("--huge", type=int, default=HUGE, help="how many memories the largest caller sees")
    options = parser.parse_args()
    memories, queries = (data.read(options.folder, "turns", part) for part in ("memories", "queries"))
    queries = list({query["query"]: query for query in queries}.values())
    workspaces = data.by_workspace(memories)
    with throwaway_server() as full, throwaway_server() as empty:
        os.environ.update(full.environment, DJANGO_SETTINGS_MODULE="sgm_site.settings")
        django.setup()
        from django.conf import settings

        encoder = load_encoder(settings.SGM_EMBEDDING_MODEL, settings.SGM_MODEL_CACHE)
        real = varied_vectors(encoder, options.folder, LARGE, options.vectors)
        vectors = np.concatenate([real, synthetic_vectors(real.astype(np.float32), options.huge - LARGE)])
        alone, among_others = (server.tenant("small").workspace("agent") for server in (empty, full))
        alone.commit_all([data.as_commit(row) for row in memories[:SMALL]])
        tenant_ids = grow(full, among_others, memories, vectors)
        large, huge = (
            Client(full.port, full.command("tenant", "token", f"tenant-{n}")).workspace("agent") for n in range(2)
        )
        for server in (full, empty):
            server.wait_until_linked()

        callers = {f"{SMALL} alone": alone, f"{SMALL}": among_others, f"{LARGE}": large, f"{len(vectors)}": huge}
        contenders = {f"Sees {name}": OverHttp(dict.fromkeys(workspaces, agent)) for name, agent in callers.items()}
        with running_peers(full, options.peers, ["LangGraph"]) as peers:
            take_turns(peers, "commit", memories)
            settle(full)
            settle(empty)
            # Each run has queries of its own, so none finds its answer prepared by an earlier one.
            runs = [take_turns(contenders | peers, "recall", queries[run::RUNS], 50) for run in range(RUNS)]
        for name, first in runs[0].items():
            ratios = sorted(round(median_ms(run[name]) / median_ms(run["LangGraph"]), 2) for run in runs)
            ms = statistics.median(median_ms(run[name]) for run in runs)
            print(f"{name}: {ms:.1f} ms, {ratios} times LangGraph on turns; the first took {first[0][0]:.2f} s")
        print(f"All processes, with the copies loaded: {full.megabytes():.0f} MB", flush=True)
        asked = [encoder.calibration.probe(encoder.encode_query(row["query"])) for row in queries]
        for tenant_id, seen in zip(tenant_ids, (real, vectors), strict=True):
            share = share_of_exact_top_ten(tenant_id, seen, asked[:: len(seen) // LARGE])
            print(f"Share of the exact vector top 10 among {len(seen)}: {share:.3f}")


if __name__ == "__main__":
    main()
