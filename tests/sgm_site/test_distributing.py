"""What SGM does about Citus. Most of this needs SGM_TEST_DATABASE_URL to lead to a cluster."""

import re
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import pytest
from django.db import connection

from memories.storage.backlog import backlog_summary
from orgtree.acting import tenancy
from orgtree.storage import shards
from sgm_site.sweeps import SWEEPS
from tests.cast import Organization
from tests.database import is_citus, server_role, servers

on_citus = pytest.mark.skipif(not is_citus(), reason="it needs Citus")


def sgm(*arguments):
    return subprocess.run([sys.executable, "-m", "sgm_site", *arguments], capture_output=True, text=True, timeout=120)


@pytest.mark.not_on_citus("it is about a server without Citus")
def test_distribute_says_that_it_needs_citus():
    run = sgm("distribute")

    assert run.returncode == 1
    assert "This database has no Citus workers." in run.stderr


@on_citus
def test_a_second_run_changes_nothing(acme, superuser_sql):
    placed = "SELECT * FROM pg_dist_placement JOIN pg_dist_shard USING (shardid) ORDER BY placementid"
    acme.agent("seo").commit("A note")
    before = superuser_sql.execute(placed).fetchall()

    assert sgm("distribute", "--shards=7").stdout == "The database is distributed already.\n"
    assert superuser_sql.execute(placed).fetchall() == before
    assert acme.agent("seo").contents() == ["A note"]


def test_anchors_follow_the_tenant_and_its_tree(acme, superuser_sql):
    acme.control.ok("POST", "/nodes", {"kind": "workspace", "slug": "new"})
    acme.control.ok("DELETE", "/nodes/workspace:solo")
    acme.control.ok("PATCH", "/settings", {"event_retention_days": 45})

    nodes = "SELECT tenant_id, id, kind, slug, created_at FROM {} ORDER BY id"
    anchors, tree = (superuser_sql.execute(nodes.format(table)) for table in ("orgtree_node_anchor", "orgtree_node"))
    assert anchors.fetchall() == tree.fetchall()
    assert superuser_sql.execute("SELECT * FROM orgtree_tenant_anchor").fetchall() == [(acme.tenant.pk, 45)]


def test_a_tenant_whose_server_is_down_holds_up_no_sweep(acme, globex, monkeypatch):
    for organization in (acme, globex):
        organization.agent("seo").commit("A note")
    known = [shards.Server("one:5432", [acme.tenant.pk], False), shards.Server("two:5432", [globex.tenant.pk], True)]
    monkeypatch.setattr(shards, "servers", lambda: known)
    monkeypatch.setattr(shards, "is_distributed", lambda: True)

    for name in ("embedding", "chores", "seals", "usage", "activity"):
        assert SWEEPS[name].tenants() == [globex.tenant.pk], name
    assert (backlog_summary().waiting, shards.servers_down()) == (1, ["one:5432"])


@pytest.mark.not_on_citus("it stands in for Citus's warning")
def test_a_commit_that_a_worker_did_not_confirm_is_not_acknowledged(acme, superuser_sql, monkeypatch):
    seo = acme.agent("seo")
    note = seo.commit("A note")
    monkeypatch.setattr(tenancy, "is_distributed", lambda: True)
    body = "BEGIN RAISE WARNING 'lost'; RETURN NULL; END"
    superuser_sql.execute(f"CREATE FUNCTION warn() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$")
    warning = "CREATE CONSTRAINT TRIGGER warn AFTER INSERT ON orgtree_event INITIALLY DEFERRED FOR EACH ROW"
    try:
        assert seo.request("GET", f"/memories/{note['id']}").status_code == 200
        superuser_sql.execute(f"{warning} EXECUTE FUNCTION warn()")
        assert seo.request("GET", f"/memories/{note['id']}").status_code == 503
    finally:
        superuser_sql.execute("DROP FUNCTION warn CASCADE")


@on_citus
def test_nothing_is_erased_or_changed_while_a_worker_has_an_unfinished_transaction(acme, monkeypatch):
    monkeypatch.setattr(shards, "PREPARED_SECONDS", 0.05)
    seo = acme.agent("seo")
    erase = partial(seo.request, "DELETE", f"/memories/{seo.commit('A note')['id']}")
    change = partial(acme.control.request, "DELETE", "/nodes/workspace:solo")
    name = f"citus_test_{server_role()}"
    for worker in servers()[1:]:
        worker.execute(f"BEGIN; PREPARE TRANSACTION '{name}'")
    try:
        assert (erase().status_code, change().status_code, seo.contents()) == (503, 503, ["A note"])
    finally:
        for worker in servers()[1:]:
            worker.execute(f"ROLLBACK PREPARED '{name}'")

    assert (erase().status_code, change().status_code) == (204, 204)


@contextmanager
def altered(server, change, undoing):
    """The role, on that one server."""
    server.execute("SET citus.enable_ddl_propagation = off")
    role = f"ALTER ROLE {server_role()} "
    server.execute(role + change.format(server.info.dbname))
    connection.close()
    try:
        yield
    finally:
        server.execute(role + undoing.format(server.info.dbname))
        connection.close()


PROPAGATION = "IN DATABASE {} SET citus.propagate_set_commands = "


@on_citus
@pytest.mark.parametrize(
    ("server", "change", "undoing"),
    [(0, PROPAGATION + "none", PROPAGATION + "local"), (-1, "BYPASSRLS", "NOBYPASSRLS")],
)
def test_a_cluster_that_would_not_keep_tenants_apart_is_refused(server, change, undoing):
    organizations = []
    while len(shards.servers()) < len(servers()) - 1:  # until each worker has a tenant
        organizations.append(Organization(f"tenant-{len(organizations)}"))

    with altered(servers()[server], change, undoing):
        assert organizations[0].control.request("GET", "/whoami").status_code == 503
        run = sgm("worker")

    assert run.returncode == 1
    assert "the tenant does not reach every Citus worker" in run.stderr
    assert organizations[0].control.request("GET", "/whoami").status_code == 200


@contextmanager
def workers_reached():
    reached = set()

    def note(notice):
        reached.update(re.findall(r"on server \S+@(\S+)", notice.message_detail or ""))

    connection.ensure_connection()
    connection.connection.add_notice_handler(note)
    connection.connection.execute("SET citus.log_remote_commands = on")
    try:
        yield reached
    finally:
        connection.close()


@on_citus
def test_a_request_reaches_one_worker(acme, globex):
    agent = acme.agent("seo")
    with workers_reached() as reached:
        agent.commit("The train leaves on Monday")
        agent.commit_all(["The boat leaves on Friday", "So does the ferry"])
        assert agent.contents("train")[0] == "The train leaves on Monday"

    assert len(reached) == 1


@on_citus
def test_a_sweep_reaches_only_the_workers_of_its_tenants(acme):
    acme.agent("seo").commit("A note")
    [own] = shards.servers()
    with workers_reached() as reached:
        for sweep in SWEEPS.values():
            sweep.run()

    assert reached == {own.address}
