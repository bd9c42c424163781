"""A request's cost follows what its caller sees: no statement of it may walk through a table or a whole tenant."""

import re
from contextlib import contextmanager
from uuid import UUID

import pytest
from django.db import connection

from memories.actions.read import read_memory
from memories.actions.recall import Question, recall
from memories.storage import evidence, selection
from orgtree.acting.tenancy import tenant_transaction
from orgtree.storage.sql import fetch
from tests.cast import embed_all

pytestmark = pytest.mark.not_on_citus("the plans and counts are the workers'")

LARGE_TABLES = {"memory", "posting", "chunk", "link", "memories_pendingembedding", "memories_chore", "orgtree_event"}
BACKLOGS = ("memories_pendingembedding", "memories_chore")
NARROW = re.compile(
    r"\b(shelf_id|memory_id|id|uuid|fingerprint|attempt|first_version|older_id|newer_id|expires_at) [=<]"
)

# What the worker would leave, without the wait for the model.
AS_IF_EMBEDDED = """
    INSERT INTO memory_plugin.chunk
        (tenant_id, shelf_id, memory_id, model_id, start, stop, length, signature, embedding)
    SELECT tenant_id, shelf_id, memory_id, model_id, 0, 1, 1, binary_quantize(vector), vector
    FROM memories_pendingembedding, CAST(array_fill(0.05, ARRAY[384]) AS halfvec) vector;
    INSERT INTO memory_plugin.link (tenant_id, older_id, newer_id, relation, confidence)
    SELECT tenant_id, lag(memory_id, 1, memory_id) OVER (ORDER BY memory_id), memory_id, 'changes', 1
    FROM memories_pendingembedding;
"""


@pytest.fixture(params=["analysed", "new"])
def agent(request, acme, globex, superuser_sql):
    """An agent with a few memories, among many that it cannot see. The planner has statistics of its tenant, or not."""
    crowded = acme if request.param == "analysed" else globex
    crowd = crowded.agent("seo")
    pallets = [{"content": f"Pallet {n}", "scope": {"user": f"user {n // 30}"}} for n in range(3000)]
    for start in range(0, len(pallets), 500):
        crowd.ok("POST", "/commit/batch", {"memories": pallets[start : start + 500]})
    superuser_sql.execute(AS_IF_EMBEDDED)
    # A vacuum would tell the planner that the backlog is empty, and then a walk through it is the best plan.
    superuser_sql.execute("; ".join(f"ALTER TABLE {table} SET (autovacuum_enabled = false)" for table in BACKLOGS))
    superuser_sql.execute("ANALYZE")
    superuser_sql.execute("DELETE FROM memories_pendingembedding; DELETE FROM memories_chore")
    agent = acme.agent("writer")
    agent.commit("The release train leaves on Monday", scope={"session": "s1"}, tags=["release"])
    agent.commit("The release train leaves on Thursday", scope="TEAM")
    embed_all()
    yield agent
    superuser_sql.execute("; ".join(f"ALTER TABLE {table} RESET (autovacuum_enabled)" for table in BACKLOGS))


def is_bounded(plan):
    if plan["Node Type"] in ("Bitmap Heap Scan", "BitmapOr"):
        return (all if plan["Node Type"] == "BitmapOr" else any)(map(is_bounded, plan["Plans"]))
    return "TID Cond" in plan or bool(NARROW.search(plan.get("Index Cond", "")))


def walks(plan):
    """The scans of large tables that no narrow key bounds."""
    is_large_scan = plan["Node Type"].endswith("Scan") and plan.get("Relation Name") in LARGE_TABLES
    if is_large_scan and not is_bounded(plan):
        yield f"{plan['Node Type']} of {plan['Relation Name']} {plan.get('Index Name', '')}"
    for child in plan.get("Plans", ()):
        yield from walks(child)


@contextmanager
def explaining():
    """Gives each statement that runs, with its walks."""
    explained = {}

    def explain(execute, sql, parameters, many, context):
        if not many and re.match(r"\s*(SELECT|WITH|INSERT|UPDATE|DELETE)", sql):
            [([root],)] = connection.connection.execute(f"EXPLAIN (FORMAT JSON) {sql}", parameters)
            explained[" ".join(sql.split())] = list(walks(root["Plan"]))
        return execute(sql, parameters, many, context)

    with connection.execute_wrapper(explain):
        yield explained


def test_an_agents_requests_walk_through_nothing(agent, monkeypatch):
    with explaining() as explained:
        first = agent.commit("Deploys freeze in December", similar=True, pinned=True)
        second = agent.commit("Deploys freeze in November", supersedes=first["id"])
        agent.recall("when does the relaese train leave?")
        agent.recall("the latest release note", tags=["release"], scope={"session": "s1"})
        agent.recall()
        monkeypatch.setattr(evidence, "EXACT_SCAN_CHUNKS", 0)
        agent.recall("train")
        for content in ("Prefers trains", "Prefers boats"):
            agent.commit(content, key="profile", metadata={"kind": "travel"}, idempotency_key=content)
        agent.recall(key="profile")
        agent.ok("POST", "/context", {"prompt": "Error: the release train has left. " + "Travel notes, please. " * 9})
        agent.recall("travel", where={"kind": "travel"})
        agent.ok("POST", "/values", {"field": "kind"})
        with monkeypatch.context() as among_many:
            among_many.setattr(selection, "MANY_MEMORIES", 0)
            agent.recall("the latest travel note", where={"kind": "travel"})
        agent.ok("POST", "/erase", {"key": "profile"})
        agent.read(second)
        agent.retract(agent.move(second, scope="TEAM"))
        agent.ok("POST", "/erase", {"scope": "LOCAL"})

    assert len(explained) > 30
    assert not any(explained.values()), "\n".join(f"{found}: {sql}" for sql, found in explained.items() if found)

    # That means something only if a walk is noticed.
    with explaining() as explained:
        fetch("SELECT FROM memory_plugin.memory WHERE tenant_id = %(id)s AND length >= 0", id=agent.caller.tenant_id)
    assert any(explained.values())


def test_nor_does_a_recall_over_many_shelves(agent, superuser_sql, monkeypatch):
    # Statistics from a small sample, as a large database has, make 200 shelves look like all of them.
    superuser_sql.execute("BEGIN; SET LOCAL default_statistics_target = 1; ANALYZE; COMMIT")
    notes = [{"content": f"Train {n} is late", "scope": {"project": f"line {n}", "session": "s"}} for n in range(200)]
    agent.ok("POST", "/commit/batch", {"memories": notes})
    superuser_sql.execute(f"{AS_IF_EMBEDDED} DELETE FROM memories_pendingembedding")

    with explaining() as explained:
        assert len(agent.contents("the latest train")) == 10
        monkeypatch.setattr(evidence, "EXACT_SCAN_CHUNKS", 0)
        assert len(agent.contents("train")) == 10

    assert not any(explained.values()), "\n".join(f"{found}: {sql}" for sql, found in explained.items() if found)


def test_nor_does_keeping_copies_of_its_shelves(agent, copying, monkeypatch):
    with explaining() as explained:
        agent.recall("train")
        agent.retract(agent.commit("The train is late", metadata={"kind": "travel"}))
        monkeypatch.setattr(selection, "MANY_MEMORIES", 0)
        monkeypatch.setattr(selection, "share_passing", lambda *arguments: 0.5)
        agent.recall("train", where={"kind": "travel"})

    assert any("last_changed" in sql and "signature" in sql for sql in explained)
    assert not any(explained.values()), "\n".join(f"{found}: {sql}" for sql, found in explained.items() if found)


@pytest.mark.parametrize("analysed", [True, False])
def test_what_has_expired_elsewhere_is_not_read(acme, superuser_sql, analysed):
    agent = acme.agent("writer")
    memory = agent.commit("The release train leaves on Monday")
    acme.agent("seo").commit_all([f"Pallet {number}" for number in range(1500)])
    superuser_sql.execute("UPDATE memory_plugin.memory SET expires_at = now() WHERE content ^@ 'Pallet'")
    superuser_sql.execute("ANALYZE" if analysed else "DELETE FROM pg_statistic")
    connection.close()  # so that no plan is cached
    rows_read = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE relnamespace = 'memory_plugin'::regnamespace AND relname !~ '^(shelf|namespace)'"""

    with tenant_transaction((caller := agent.caller).tenant_id):
        [(before,)] = fetch(rows_read)
        assert len(recall(caller, Question(query="train")).hits) == 1
        read_memory(caller, UUID(memory["id"]))
        [(after,)] = fetch(rows_read)

    assert after - before < 200
