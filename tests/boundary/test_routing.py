"""Every statement of a commit and a recall names its tenant, so that Citus can send it to one worker.

These read PostgreSQL's plans, which show the same restrictions that Citus routes by.
"""

import re
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.db import connection

from memories.actions.health import report
from memories.storage import evidence, selection
from orgtree.acting.tenancy import tenant_transaction
from orgtree.storage import shards
from orgtree.storage.sql import fetch
from orgtree.trail import activity
from tests.boundary.test_distribution import SHARDED
from tests.cast import embed_all
from tests.sweeps import erase_expired, seal_events, tend_health

pytestmark = pytest.mark.not_on_citus("Citus's plans hide the workers' scans, and `benchmarks.citus` counts instead")

ON_WORKERS = {table.rpartition(".")[2] for table in SHARDED}
EVERYWHERE = {"memories_embeddingmodel"}
CONDITIONS = ("Index Cond", "Recheck Cond", "Filter")


def nodes_of(plan):
    yield plan
    for child in plan.get("Plans", ()):
        yield from nodes_of(child)


def faults_of(sql, plan, tenant_id):
    nodes = [node for node in nodes_of(plan) if "Relation Name" in node]
    tables = {node["Relation Name"] for node in nodes}
    if not tables & ON_WORKERS:
        return
    # A plan leaves out the other conditions if an empty array already matches nothing.
    named = re.compile(rf"tenant_id\)?(::double precision)? = '?{tenant_id}\b|^\(*shelf_id = ANY \('{{}}'")
    for node in nodes:
        is_scan = node["Node Type"].endswith("Scan") and node["Relation Name"] in ON_WORKERS
        if is_scan and not any(named.search(node.get(name, "")) for name in CONDITIONS):
            yield f"{node['Relation Name']} is read without its tenant"
    if tables - ON_WORKERS - EVERYWHERE:
        yield "it joins a table of the coordinator's"
    if re.search("advisory|hold_rights", sql):
        yield "it would take a lock on a worker"
    if any(node.get("Operation") == "Insert" for node in nodes if node is not plan):
        yield "it has an INSERT in a WITH"
    if plan.get("Operation") == "Insert" and tables & EVERYWHERE:
        yield "it would insert on every shard"


@pytest.fixture
def routing(acme, superuser_sql, monkeypatch):
    """`with routing() as faults` gives those of each statement. The superuser's plans have no tenant from a policy."""

    @contextmanager
    def watching():
        faults = {}

        def explain(execute, sql, parameters, many, context):
            if re.match(r"\s*(SELECT|WITH|INSERT|UPDATE|DELETE)", sql) and "%(among)s" not in sql:
                for given in parameters[:1] if many else [parameters]:
                    [([root],)] = superuser_sql.execute(f"EXPLAIN (FORMAT JSON) {sql}", given, prepare=False)
                    faults[" ".join(sql.split())] = list(faults_of(sql, root["Plan"], acme.tenant.pk))
            return execute(sql, parameters, many, context)

        with connection.execute_wrapper(explain):
            yield faults

    # Statements go one by one, as on Citus.
    monkeypatch.setattr(shards, "is_distributed", lambda: True)
    monkeypatch.setattr(shards, "servers", lambda: [shards.Server("", [acme.tenant.pk], True)])
    return watching


def found(faults):
    return {sql: some for sql, some in faults.items() if some}


def test_commits_and_recalls(acme, routing, monkeypatch):
    acme.control.ok("PATCH", "/settings", {"keep_missed_queries": True})
    agent = acme.agent("writer")
    with routing() as faults:
        first = agent.commit("The train leaves on Monday", scope={"session": "s1"}, tags=["release"], similar=True)
        agent.commit("The train leaves on Thursday", supersedes=first["id"], pinned=True)
        agent.commit_all(["Deploys freeze in December", "Deploys freeze in November"], scope="TEAM")
        for content in ("Prefers trains", "Prefers boats", "Prefers boats"):
            agent.commit(content, key="profile", metadata={"kind": "travel"}, idempotency_key=content)
        agent.recall("when does the trian leave?")
        embed_all()
        agent.recall("the latest release note", tags=["release"], scope={"session": "s1"})
        agent.recall("apple trees")
        agent.recall()
        agent.recall(key="profile")
        agent.ok("POST", "/context", {"prompt": "Error: the train has left. " + "Travel notes, please. " * 9})
        monkeypatch.setattr(evidence, "EXACT_SCAN_CHUNKS", 0)
        monkeypatch.setattr(selection, "MANY_MEMORIES", 0)
        agent.recall("the latest travel note", where={"kind": "travel"})

    assert len(faults) > 40
    assert found(faults) == {}


def test_recalls_from_copies_of_shelves(acme, routing, copying):
    agent = acme.agent("writer")
    agent.commit("The train leaves on Monday")
    embed_all()
    with routing() as faults:
        agent.recall("train")
        agent.retract(agent.commit("The train is late"))
        agent.recall("train")

    assert any("signature" in sql for sql in faults)
    assert found(faults) == {}


def test_review_erasure_export_and_background_work(acme, routing, expire, monkeypatch):
    agent, control = acme.agent("seo"), acme.control
    monkeypatch.setattr(report, "COMMIT_LAG", timedelta())
    with routing() as faults:
        shared = agent.commit("Keys are kept for 24 hours.", scope="TEAM")
        expire(agent.commit("Keys are kept for 72 hours.", scope="TEAM"))
        control.ok("PATCH", "/namespaces/team:growth", {"review": True})
        control.ok("POST", f"/proposals/{agent.commit('It waits', scope='TEAM')['id']}/approve", {})
        acme.agent("lead").ok("POST", "/context", {"prompt": "For how many hours are keys kept?"})
        for work in (embed_all, tend_health, seal_events, erase_expired):
            work()
        activity.roll_up(acme.tenant.pk)
        acme.auditor.ok("GET", f"/audit?memory={shared['id']}")
        acme.auditor.ok("POST", "/audit/verify", {})
        control.ok("POST", "/erase", {"token": agent.token_id})

    assert len(faults) > 60
    assert found(faults) == {}


@pytest.mark.parametrize(
    ("sql", "fault"),
    [
        ("SELECT FROM memory_plugin.memory WHERE id = %(tenant)s", "memory is read without its tenant"),
        ("SELECT FROM memories_chore WHERE tenant_id + 0 = %(tenant)s", "memories_chore is read without its tenant"),
        ("SELECT FROM orgtree_event JOIN orgtree_node USING (tenant_id) WHERE tenant_id = %(tenant)s", "it joins a"),
        ("SELECT pg_advisory_xact_lock(1) FROM orgtree_seal WHERE tenant_id = %(tenant)s", "it would take a lock"),
    ],
)
def test_a_statement_that_could_not_be_routed_is_noticed(acme, routing, sql, fault):
    with tenant_transaction(acme.tenant.pk), routing() as faults:
        fetch(sql, tenant=acme.tenant.pk)

    assert [noticed[: len(fault)] for noticed in faults[sql]] == [fault]
