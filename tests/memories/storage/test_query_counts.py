"""A request makes a few statements, however much it stores or returns."""

from uuid import uuid4

import pytest
from django.db import connection

from memories.actions.commit import commit
from memories.actions.drafts import Draft
from memories.actions.erase import erase_place
from memories.places import NamedPlace
from orgtree.acting.tenancy import tenant_transaction
from orgtree.storage.sql import fetch
from tests.cast import embed_all
from tests.database import is_citus, server_role


@pytest.fixture
def writer(acme):
    agent = acme.agent("writer")
    for scope in ("LOCAL", "TEAM"):
        agent.commit_all([f"Release note {number}" for number in range(12)], scope=scope)
    embed_all()
    return agent


@pytest.mark.parametrize("count", [1, 100])
def test_a_commit_and_a_batch(writer, django_assert_num_queries, count):
    with django_assert_num_queries(16 if is_citus() else 12):
        writer.commit_all([f"Note {uuid4()}" for _ in range(count)])


@pytest.mark.parametrize("limit", [1, 20])
def test_a_recall(writer, django_assert_num_queries, limit):
    with django_assert_num_queries(10):
        assert len(writer.contents("release", limit=limit)) == limit


def test_a_listing(writer, django_assert_num_queries):
    with django_assert_num_queries(8):
        assert len(writer.contents()) == 10


def test_a_get_by_key(writer, django_assert_num_queries):
    writer.commit("Prefers trains", key="profile")
    embed_all()
    with django_assert_num_queries(8):
        assert writer.contents(key="profile") == ["Prefers trains"]


@pytest.mark.not_on_citus("the rows are read on a worker")
def test_filling_a_new_database_reads_a_few_rows_a_memory(acme, superuser_sql):
    # As new: no pages, and none of the statistics that other tests left.
    superuser_sql.execute("ANALYZE; TRUNCATE memory_plugin.memory CASCADE; DELETE FROM pg_statistic")
    caller = acme.agent("seo").caller
    rows_read = """
        SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE relnamespace = 'memory_plugin'::regnamespace OR relname ~ 'pending'
    """

    connection.close()  # so that no plan is cached
    with tenant_transaction(caller.tenant_id):
        [(before,)] = fetch(rows_read)
        commit(caller, [Draft(f"Later note {number}") for number in range(500)])
        erase_place(caller, NamedPlace(shorthand="LOCAL"))
        [(after,)] = fetch(rows_read)

    assert after - before < 500 * 60


def test_a_lost_connection_is_replaced_without_the_caller_noticing(writer, site, superuser_sql):
    def recall():
        return site.post("/api/v1/recall", headers={"Authorization": f"Bearer {writer.secret}"}, json={}).status_code

    assert recall() == 200
    superuser_sql.execute(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = %(role)s AND pid <> %(own)s",
        {"role": server_role(), "own": connection.connection.info.backend_pid},
    )

    assert recall() == 200
