"""Round trips are most of a request's time. BEGIN and COMMIT are counted too."""

import pytest

from tests.cast import embed_all


@pytest.fixture
def writer(acme):
    agent = acme.agent("writer")
    for scope in ("LOCAL", "TEAM"):
        agent.commit_all([f"Release note {number}" for number in range(12)], scope=scope)
    embed_all()
    return agent


def test_a_commit(writer, django_assert_num_queries):
    with django_assert_num_queries(9):
        writer.commit("One more note")


def test_a_batch_takes_no_more_than_one_commit(writer, django_assert_num_queries):
    with django_assert_num_queries(9):
        writer.commit_all([f"Another note {number}" for number in range(100)])


@pytest.mark.parametrize("limit", [1, 20])
def test_a_recall(writer, django_assert_num_queries, limit):
    with django_assert_num_queries(10):
        assert len(writer.contents("release", limit=limit)) == limit


def test_a_listing(writer, django_assert_num_queries):
    with django_assert_num_queries(8):
        assert len(writer.contents()) == 10
