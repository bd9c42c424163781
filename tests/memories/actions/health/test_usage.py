"""Unused memories and missed queries, before and after the worker has counted the trail."""

from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest
from django.utils import timezone

from memories.actions.health import report
from memories.storage import usage
from orgtree.tenants.actions import delete_tenant
from tests.cast import TESTER, embed_all
from tests.memories.actions.health.facts import FACT, insights
from tests.sweeps import tend_health

NOTES = [FACT, "The printer jams when the tray is overfilled.", "Invoices are approved every Thursday."]
GITHUB_TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture(params=["from the trail", "rolled up"])
def settle(request, monkeypatch):
    monkeypatch.setattr(report, "COMMIT_LAG", timedelta())
    return tend_health if request.param == "rolled up" else lambda: None


@pytest.fixture
def seo(acme):
    agent = acme.agent("seo")
    agent.commit_all(NOTES)
    embed_all()
    return agent


@pytest.fixture
def keeping(acme):
    acme.control.ok("PATCH", "/settings", {"keep_missed_queries": True})


@pytest.fixture
def kept(superuser_sql):
    return lambda: [query for (query,) in superuser_sql.execute("SELECT query FROM memory_plugin.miss ORDER BY id")]


def at(moment):
    return mock.patch.object(timezone, "now", lambda: moment)


def unused(api, **parameters):
    return [memory["content"] for memory in insights(api, **parameters)["unused"]]


def test_unused_is_what_no_token_got_in_the_period(acme, seo, settle):
    with at(timezone.now() - timedelta(10)):
        seo.recall("printer jams", limit=1)
    seo.recall("brand guide", limit=1)
    acme.control.commit("A rule", pinned=True)
    settle()

    assert unused(acme.control) == unused(acme.control) == NOTES[2:]  # looking is no use
    assert unused(acme.control, days=7) == unused(acme.control, days=7, namespace="team:growth") == NOTES[1:]
    assert unused(acme.control, namespace="team:sales") == []


def test_a_result_that_matches_nothing_is_no_use(acme, seo, settle):
    for page in ({}, {"offset": 1}):
        assert {result["match"] for result in seo.recall("violin strings", **page)["results"]} == {"none"}
    settle()
    assert unused(acme.control) == NOTES

    assert [result["match"] for result in seo.recall("brand guide")["results"]] == ["strong", "none", "none"]
    settle()
    assert unused(acme.control) == NOTES[1:]

    seo.recall()
    settle()
    assert unused(acme.control) == []


@pytest.mark.parametrize("window", [3, 1000])
@pytest.mark.parametrize("namespace", ["org:acme", "workspace:seo"])
def test_following_the_cursor_gives_each_unused_memory_once(acme, monkeypatch, window, namespace):
    monkeypatch.setattr(usage, "WINDOW", window)
    wanted = []
    for number in range(7):
        wanted.append(acme.agent("seo").commit(f"Note {number}")["content"])
        other = acme.agent("closer").commit(f"Other {number}")["content"]
        wanted += [other] * (namespace == "org:acme")

    found, page = [], {"next": "00000000-0000-0000-0000-000000000000"}
    while page["next"]:
        page = insights(acme.control, namespace=namespace, limit=2, cursor=page["next"])
        found += [memory["content"] for memory in page["unused"]]
    assert found == wanted


def test_misses_are_counted_by_utc_day_and_by_the_node_that_asked(acme, seo, settle, superuser_sql):
    superuser_sql.execute("UPDATE orgtree_node SET created_at = now() - interval '9 days'")
    midnight = datetime.combine(timezone.now().date() - timedelta(2), datetime.min.time(), UTC)
    for moment, query in ((-1, "apple trees"), (0, "apple trees"), (1, "brand guide"), (2, "violin strings")):
        with at(midnight + timedelta(seconds=moment)):
            seo.recall(query)
    seo.recall()  # a listing is no query
    acme.agent("closer").recall("apple trees")
    settle()

    before, after = (str(midnight.date() - timedelta(days)) for days in (1, 0))
    growth = [{"day": before, "recalls": 1, "misses": 1}, {"day": after, "recalls": 3, "misses": 2}]
    assert insights(acme.control, namespace="team:growth")["misses"] == growth
    assert insights(acme.control)["misses"] == [*growth, {"day": str(timezone.now().date()), "recalls": 1, "misses": 1}]


def test_no_text_is_kept_unless_the_tenant_opts_in(acme, seo, kept):
    seo.recall("apple trees")

    assert (kept(), insights(acme.control)["missed_queries"]) == ([], [])


def test_kept_text_is_redacted_and_stays_out_of_the_trail(acme, seo, keeping, kept, superuser_sql):
    acme.control.ok("PATCH", "/settings", {"redact_secrets": False})
    seo.recall(f"apple trees {GITHUB_TOKEN}")
    seo.recall("brand guide")

    [question] = insights(acme.control)["missed_queries"]
    assert question["queries"] == kept()
    assert "apple trees" in kept()[0]
    assert GITHUB_TOKEN not in kept()[0]
    assert not superuser_sql.execute("SELECT FROM orgtree_event e WHERE e::text LIKE '%apple%'").fetchall()


def test_queries_that_ask_the_same_are_grouped(acme, keeping):
    seo = acme.agent("seo")
    for query in ("how do I claim travel expenses", "violin strings", "How do I claim my travel expenses back?"):
        seo.recall(query)
    acme.agent("closer").recall("VIOLIN  strings")
    acme.agent("closer").recall("what is the office wifi password")
    tend_health()

    groups = [(it["times"], it["namespaces"]) for it in insights(acme.control)["missed_queries"]]
    assert groups == [(2, ["workspace:closer", "workspace:seo"]), (2, ["workspace:seo"]), (1, ["workspace:closer"])]
    assert len(insights(acme.token("lead", "team:growth"))["missed_queries"]) == 2


@pytest.mark.parametrize("cause", ["user", "token", "node", "opting out", "age", "tenant"])
def test_kept_text_is_erased(acme, keeping, kept, cause):
    alice = acme.agent("seo").context(user="alice")
    with at(timezone.now() - timedelta(31 if cause == "age" else 0)):
        alice.recall("apple trees")
    acme.agent("closer").context(user="bob").recall("violin strings")
    {
        "user": lambda: acme.control.ok("POST", "/erase", {"scope": {"user": "alice"}, "cross_scope": True}),
        "token": lambda: acme.control.ok("POST", "/erase", {"token": alice.token_id, "cross_scope": True}),
        "node": lambda: acme.control.ok("DELETE", "/nodes/workspace:seo?confirm=seo"),
        "opting out": lambda: acme.control.ok("PATCH", "/settings", {"keep_missed_queries": False}),
        "age": tend_health,
        "tenant": lambda: delete_tenant(TESTER, acme.tenant, "acme"),
    }[cause]()

    assert kept() == ([] if cause in ("opting out", "tenant") else ["violin strings"])


@pytest.mark.parametrize("erasure", ["POST /erase", "DELETE /nodes/workspace:closer?confirm=closer"])
def test_kept_text_goes_with_the_place_that_was_asked(acme, keeping, kept, erasure):
    acme.control.recall("apple trees", namespace="workspace:closer", cross_scope=True)
    assert kept()

    body = {"namespace": "workspace:closer", "cross_scope": True}
    acme.control.ok(*erasure.split(), body if "POST" in erasure else None)
    assert kept() == []
