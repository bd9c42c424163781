"""Recall with 1,000,000 memories in 1,000 tenants, for a caller who sees 1,000 and one who sees 100,000."""

import os
import statistics

import django
import numpy as np
import psycopg

from benchmarks import data
from benchmarks.contenders import OverHttp, median_ms, peer_arguments, running_peers, settle, take_turns
from benchmarks.filler import Filler, synthetic_vectors
from benchmarks.server import Client, Server, throwaway_server
from memories.embedding.encoders import load_encoder
from memories.places import Place, Region
from sgm_site.embedded.postgres import SUPERUSER

TENANTS, SMALL, LARGE = 1000, 1000, 100_000
# The tenants grow together, so that the small caller's rows lie scattered among the others'.
ROUNDS = 100
AGENT = "workspace:agent"


def empty_shelf(slug: str) -> tuple[int, int]:
    """A new tenant's id, and that of the shelf of its one workspace."""
    from memories.storage.shelves import lock_to_commit
    from orgtree.core.callers import administrator, command_actor
    from orgtree.core.tenancy import tenant_transaction
    from orgtree.tenants.actions import create_tenant
    from orgtree.tree.nodes import create_node

    caller = administrator(create_tenant(command_actor(), slug), command_actor())
    create_node(caller, "workspace", "agent")
    with tenant_transaction(caller.tenant_id):
        [shelf] = lock_to_commit(caller.tenant_id, [Place(AGENT)]).values()
    return caller.tenant_id, shelf


def share_of_exact_top_ten(tenant_id: int, vectors: np.ndarray, queries: list[np.ndarray]) -> float:
    """Of the vector search alone, before keywords add anything."""
    from memories.storage.evidence import nearest_chunks
    from memories.storage.selection import Filters, select
    from orgtree.core.tenancy import tenant_transaction

    shares, everything = [], vectors.astype(np.float32)
    for query in queries:
        with tenant_transaction(tenant_id):
            selection = select(tenant_id, [Region(frozenset({AGENT}), None)], Filters())
            found = nearest_chunks(selection, query, also=np.empty(0, np.int64))
        tenth = np.partition(everything @ query.astype(np.float16).astype(np.float32), -10)[-10]
        shares.append(min(int((found.cosines >= tenth - 1e-6).sum()), 10) / 10)
    return statistics.mean(shares)


def grow(server: Server, small: Client, memories: list[data.Row], vectors: np.ndarray, tenants: int) -> int:
    """Returns the id of the large tenant."""
    (large_tenant, large_shelf), *others = (empty_shelf(f"tenant-{number}") for number in range(tenants - 1))
    with psycopg.connect(server.home.database_url(SUPERUSER), autocommit=True) as admin:
        filler = Filler(admin, [row["content"] for row in memories], vectors)
        with filler.term_index_left_for_last():
            for start in range(0, SMALL, SMALL // ROUNDS):
                small.commit_all([data.as_commit(row) for row in memories[start : start + SMALL // ROUNDS]])
                filler.add([large_shelf], LARGE // ROUNDS)
                filler.add([shelf for _, shelf in others], 9 if start else 10)
        [(total, size)] = admin.execute(
            "SELECT count(*), pg_size_pretty(pg_database_size('sgm')) FROM memory_plugin.memory"
        )
    small.wait_until_embedded()
    print(f"{total} memories in {tenants} tenants take {size}. All but the small caller's vectors are synthetic.")
    return large_tenant


def main() -> None:
    parser = peer_arguments(__doc__)
    parser.add_argument("--tenants", type=int, default=TENANTS)
    options = parser.parse_args()
    memories, queries = (data.read(options.folder, "turns", part) for part in ("memories", "queries"))
    queries = list({query["query"]: query for query in queries}.values())
    workspaces = data.by_workspace(memories)
    with throwaway_server() as full, throwaway_server() as empty:
        os.environ.update(full.environment, DJANGO_SETTINGS_MODULE="sgm_site.settings")
        django.setup()
        from django.conf import settings

        encoder = load_encoder(settings.SGM_EMBEDDING_MODEL, settings.SGM_MODEL_CACHE)
        real = np.array([chunks[0].vector for chunks in encoder.encode_memories([row["content"] for row in memories])])
        vectors = synthetic_vectors(real, LARGE)
        alone, among_others = (server.tenant("small").workspace("agent") for server in (empty, full))
        alone.commit_all([data.as_commit(row) for row in memories[:SMALL]])
        large_tenant = grow(full, among_others, memories, vectors, options.tenants)
        large = Client(full.port, full.command("tenant", "token", "tenant-0")).workspace("agent")
        alone.wait_until_embedded()

        callers = {"alone": alone, "among others": among_others, "large": large}
        with running_peers(full, options.peers) as peers:
            take_turns({"LangGraph": peers["LangGraph"]}, "commit", memories)
            settle(full)
            settle(empty)
            contenders = {name: OverHttp(dict.fromkeys(workspaces, agent)) for name, agent in callers.items()}
            timed = take_turns(contenders | {"LangGraph": peers["LangGraph"]}, "recall", queries)
        ms = {name: median_ms(rows) for name, rows in timed.items()}
        print(
            f"Sees {SMALL}: {ms['among others']:.1f} ms among the others and {ms['alone']:.1f} ms alone "
            f"({ms['among others'] / ms['alone']:.2f} times)\n"
            f"Sees {LARGE}: {ms['large']:.1f} ms, {ms['large'] / ms['LangGraph']:.2f} times "
            f"the {ms['LangGraph']:.1f} ms of LangGraph, the faster peer, on the turns set"
        )
        share = share_of_exact_top_ten(large_tenant, vectors, [encoder.encode_query(row["query"]) for row in queries])
        print(f"Share of the exact vector top 10 that the large caller gets: {share:.3f}")


if __name__ == "__main__":
    main()
