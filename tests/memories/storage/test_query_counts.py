"""Round trips are most of a request's time."""

from uuid import uuid4

import pytest
from django.db import connection

from memories.actions.commit import Draft, commit
from memories.actions.erase import erase_place
from memories.places import Naming
from orgtree.acting.tenancy import tenant_transaction
from orgtree.storage.sql import fetch
from tests.cast import embed_all
from tests.wire import messages_of


@pytest.fixture
def writer(acme):
    agent = acme.agent("writer")
    for scope in ("LOCAL", "TEAM"):
        agent.commit_all([f"Release note {number}" for number in range(12)], scope=scope)
    embed_all()
    return agent


@pytest.fixture
def round_trips():
    """How often the call, once its statements are prepared, goes from sending to waiting for PostgreSQL."""

    def count(call):
        for _ in range(4):
            call()
        return "".join(sender for sender, _ in messages_of(call)).count("FB")

    return count


@pytest.mark.parametrize("count", [1, 3])
def test_a_commit_and_a_batch(writer, round_trips, count):
    assert round_trips(lambda: writer.commit_all([f"Note {uuid4()}" for _ in range(count)])) == 6


def test_a_large_batch_takes_no_more_statements_than_one_commit(writer, django_assert_num_queries):
    for count in (1, 100):
        with django_assert_num_queries(7):
            writer.commit_all([f"Note {uuid4()}" for _ in range(count)])


@pytest.mark.parametrize("limit", [1, 20])
def test_a_recall(writer, round_trips, limit):
    assert len(writer.contents("release", limit=limit)) == limit
    assert round_trips(lambda: writer.contents("release", limit=limit)) == 5


def test_a_listing(writer, round_trips):
    assert len(writer.contents()) == 10
    assert round_trips(writer.contents) == 5


def test_a_get_by_key(writer, round_trips):
    writer.commit("Prefers trains", key="profile")
    embed_all()
    assert writer.contents(key="profile") == ["Prefers trains"]
    assert round_trips(lambda: writer.contents(key="profile")) == 5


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
        erase_place(caller, Naming(shorthand="LOCAL"))
        [(after,)] = fetch(rows_read)

    assert after - before < 500 * 60


def test_a_lost_connection_is_replaced_without_the_caller_noticing(writer, superuser_sql):
    superuser_sql.execute("SELECT pg_terminate_backend(%(pid)s, 5000)", {"pid": connection.connection.info.backend_pid})

    assert len(writer.contents("release")) == 10
