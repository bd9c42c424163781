"""The second layer: PostgreSQL keeps tenants apart whatever the policy and the queries do."""

import itertools
import os
import re
import subprocess
import sys
from datetime import timedelta

import pytest
from django.db import IntegrityError, NotSupportedError, ProgrammingError, connection

from memories import policy
from memories.actions import embed
from memories.actions.health import report
from memories.places import Place, Region
from memories.transfer.readers.entries import Options
from memories.uploads.actions import upload_file
from orgtree.acting.tenancy import tenant_transaction
from orgtree.storage.sql import execute, fetch
from sgm_site.embedded.postgres import OWNER, SUPERUSER
from tests.cast import NOT_FOUND, embed_all
from tests.database import is_citus, url_of
from tests.memories.actions.health.facts import give
from tests.sweeps import tend_health

CONFINED = """
    SELECT oid::regclass::text FROM pg_class
    WHERE relkind IN ('r', 'p') AND (relnamespace = 'memory_plugin'::regnamespace OR relname = 'orgtree_event')
"""


@pytest.fixture
def tables(superuser_sql):
    names = [name for (name,) in superuser_sql.execute(CONFINED)]
    assert {"memory_plugin.memory", "memory_plugin.chunk", "orgtree_event"} <= set(names)
    return names


@pytest.fixture
def notes(acme, globex):
    return acme.agent("seo").commit("acme note"), globex.agent("seo").commit("globex note")


def tenants_seen(table="memory_plugin.memory"):
    return {tenant for (tenant,) in fetch(f"SELECT tenant_id FROM {table}")}


def test_every_table_has_forced_row_security_and_a_tenant_key(tables, superuser_sql):
    for table in tables:
        forced, policies, tenant_key = superuser_sql.execute(
            """SELECT relrowsecurity AND relforcerowsecurity,
                   ARRAY(SELECT pg_get_expr(polqual, polrelid) FROM pg_policy WHERE polrelid = c.oid AND polpermissive),
                   EXISTS (SELECT FROM pg_constraint k WHERE conrelid = c.oid AND contype = 'f' AND (
                       SELECT bool_and(attnotnull) AND bool_or(attname = 'tenant_id') FROM pg_attribute
                       WHERE attrelid = c.oid AND attnum = ANY(conkey)))
               FROM pg_class c WHERE oid = %(table)s::regclass""",
            {"table": table},
        ).fetchone()

        assert (forced, tenant_key) == (True, True), table
        assert policies, table
        assert all("sgm.tenant" in rule for rule in policies), table


def test_every_key_between_tenants_rows_includes_the_tenant(superuser_sql):
    keys = superuser_sql.execute(
        """SELECT pg_get_constraintdef(oid) FROM pg_constraint
           WHERE contype = 'f' AND confrelid IN (SELECT attrelid FROM pg_attribute WHERE attname = 'tenant_id')"""
    ).fetchall()

    assert len(keys) >= 10
    composite = r"FOREIGN KEY \(tenant_id, \w+\) REFERENCES \S+\(tenant_id,"
    anchored = "FOREIGN KEY (tenant_id) REFERENCES orgtree_tenant_anchor(tenant_id)"
    assert [key for (key,) in keys if key != anchored and not re.match(composite, key)] == []


@pytest.fixture
def rows_in_every_table(acme, globex, monkeypatch):
    for organization in (acme, globex):
        kept = organization.agent("seo").commit_all(["Keys are kept for 24 hours.", "Keys are kept for 72 hours."])
        give(organization.agent("seo", user="al").caller, *kept)
        organization.control.ok("PATCH", "/namespaces/team:growth", {"review": True})
        organization.agent("seo").commit("It waits.", scope="TEAM")
        organization.control.ok("PATCH", "/settings", {"keep_missed_queries": True})
        organization.agent("seo").recall("apple trees")
        organization.agent("seo").recall("keys")
        upload_file(organization.admin, "notes.csv", b"content\nIt waits too.", Options())
    embed_all()
    monkeypatch.setattr(report, "COMMIT_LAG", timedelta())
    tend_health()


def test_a_query_with_no_where_sees_the_entered_tenant_or_nothing(acme, globex, rows_in_every_table, tables):
    for table, tenant_id in itertools.product(tables, (acme.tenant.pk, globex.tenant.pk)):
        with tenant_transaction(tenant_id):
            assert tenants_seen(table) == {tenant_id}, table
        assert tenants_seen(table) == set(), table  # on the same connection


def test_no_table_takes_a_row_of_another_tenant(acme, globex, rows_in_every_table, tables, superuser_sql):
    for table in tables:
        [(row,)] = superuser_sql.execute(
            f"SELECT t::text FROM {table} t WHERE tenant_id = %s LIMIT 1", [globex.tenant.pk]
        )

        with pytest.raises(ProgrammingError, match="row-level security"), tenant_transaction(acme.tenant.pk):
            values = f"OVERRIDING SYSTEM VALUE SELECT (%(row)s::{table}).*"
            execute(f"INSERT INTO {table} {values} ON CONFLICT DO NOTHING", row=row)


def test_a_failed_transaction_leaves_no_tenant_behind(acme, notes):
    with pytest.raises(ZeroDivisionError), tenant_transaction(acme.tenant.pk):
        raise ZeroDivisionError

    assert tenants_seen() == set()


def test_the_worker_sees_one_tenant_at_a_time(acme, globex, notes):
    seen = set()

    def look(run, sql, parameters, many, context):
        if "memory_plugin" in sql:
            seen.add(tuple(connection.connection.execute("SELECT DISTINCT tenant_id FROM memory_plugin.memory")))
        return run(sql, parameters, many, context)

    with connection.execute_wrapper(look):
        assert sum(embed.embed_batches()) == 2

    assert seen == {((acme.tenant.pk,),), ((globex.tenant.pk,),)}
    assert tenants_seen() == set()


def test_a_transaction_cannot_enter_a_second_tenant(acme, globex):
    with tenant_transaction(acme.tenant.pk), pytest.raises(RuntimeError), tenant_transaction(globex.tenant.pk):
        pass


def test_a_row_cannot_be_written_for_or_pointed_at_another_tenant(acme, globex, notes):
    with tenant_transaction(globex.tenant.pk):
        [(their_shelf,)] = fetch("SELECT id FROM memory_plugin.shelf")

    by_citus = NotSupportedError, "modifying the partition value"
    error, refused = by_citus if is_citus() else (ProgrammingError, "row-level security")
    with pytest.raises(error, match=refused), tenant_transaction(acme.tenant.pk):
        execute("UPDATE memory_plugin.memory SET tenant_id = %(other)s", other=globex.tenant.pk)
    with pytest.raises(IntegrityError, match="shelf_id_in_tenant"), tenant_transaction(acme.tenant.pk):
        execute("UPDATE memory_plugin.memory SET shelf_id = %(shelf)s", shelf=their_shelf)


@pytest.mark.not_on_citus("Citus refuses most statements that name no tenant")
def test_the_database_alone_keeps_tenants_apart(acme, globex, notes, monkeypatch):
    """The policy allows everything, and every test of the tenant is cut out of the SQL."""
    acme.agent("closer").commit("acme private note")
    embed_all()
    seo, everything, cuts = acme.agent("seo"), policy.Reach(Place("org:acme"), (Region(None, None),)), []
    monkeypatch.setattr(policy, "reach_to_recall", lambda *arguments, **keywords: everything)
    monkeypatch.setattr(policy, "reach_to_erase", lambda *arguments, **keywords: everything)
    monkeypatch.setattr(policy, "erasable_author", lambda caller: None)
    monkeypatch.setattr(policy, "may_read", lambda caller, place: True)

    def without_tenant(run, sql, *rest):
        sql, count = re.subn(r"tenant_id = %\(tenant\)s", "tenant_id <> -%(tenant)s::bigint", sql)
        cuts.append(count)
        return run(sql, *rest)

    with connection.execute_wrapper(without_tenant):
        assert sorted(seo.contents()) == sorted(seo.contents("note")) == ["acme note", "acme private note"]
        assert seo.request("GET", f"/memories/{notes[1]['id']}").content == NOT_FOUND
        assert seo.ok("POST", "/erase", {"scope": "LOCAL"}) == {"erased": 2}

    assert sum(cuts) > 10
    assert globex.agent("seo").contents() == ["globex note"]


def test_the_servers_role_cannot_turn_row_security_off():
    with pytest.raises(ProgrammingError, match="must be owner"):
        execute("ALTER TABLE memory_plugin.memory DISABLE ROW LEVEL SECURITY")
    with pytest.raises(ProgrammingError, match="permission denied"):
        execute("TRUNCATE memory_plugin.posting")


@pytest.mark.parametrize(("command", "role"), [("web", SUPERUSER), ("worker", OWNER)])
def test_start_up_refuses_a_role_that_passes_through_row_security(command, role):
    environment = os.environ | {"DATABASE_URL": url_of(role)}

    run = subprocess.run(
        [sys.executable, "-m", "sgm_site", command], env=environment, capture_output=True, text=True, timeout=60
    )

    assert run.returncode == 1
    assert "superuser or has BYPASSRLS" in run.stderr
