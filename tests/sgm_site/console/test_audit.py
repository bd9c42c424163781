import csv
import io
from urllib.parse import urlencode

import pytest

from orgtree.acting.tenancy import tenant_transaction
from orgtree.storage.sql import fetch
from orgtree.tokens.actions import create_token
from orgtree.trail import events
from tests.cast import FORBIDDEN, Api
from tests.sgm_site.console.visitors import text_of


def trail(api, **wanted):
    found, cursor = [], {}
    while True:
        page = api.ok("GET", f"/audit?{urlencode(wanted | cursor)}")
        found += [event["id"] for event in page["results"]]
        if not page["next"]:
            return found
        cursor = {"cursor": page["next"]}


def rows_of(response):
    return list(csv.DictReader(io.StringIO(text_of(response).removeprefix("\ufeff"), newline="")))


@pytest.mark.parametrize("window", [3, 1000])
def test_the_api_the_page_and_the_csv_give_the_same_events(acme, auditor, monkeypatch, window):
    monkeypatch.setattr(events, "WINDOW", window)
    monkeypatch.setattr(events, "MEMORY_WINDOW", window)
    seo, lead = acme.agent("seo"), acme.agent("lead")
    memory = lead.commit("We deploy on Fridays", scope="TEAM")
    for _ in range(4):
        seo.recall()
        seo.context(user="alice").request("POST", "/recall", {"namespace": "team:sales"})
    every = acme.events()[::-1]
    early, late = every[6].at, every[2].at
    for wanted, test in [
        ({"actor": seo.token_id}, lambda e: e.actor_id == seo.token_id),
        ({"actor": "tests"}, lambda e: e.actor_name == "tests"),
        ({"action": "commit"}, lambda e: e.action == "commit"),
        ({"action": "node.create"}, lambda e: e.action == "node.create"),
        ({"outcome": "denied"}, lambda e: e.outcome == "denied"),
        ({"namespace": "team:sales"}, lambda e: "team:sales" in e.namespaces),
        ({"user": "alice"}, lambda e: e.user_digests),
        ({"memory": memory["id"]}, lambda e: e.memory_ids),
        ({"memory": memory["id"], "action": "commit"}, lambda e: e.action == "commit"),
        ({"since": early.isoformat(), "until": late.isoformat()}, lambda e: early <= e.at <= late),
    ]:
        expected = [str(event.id) for event in every if test(event)]
        assert expected
        assert trail(acme.auditor, limit=2, **wanted) == expected, wanted
        assert [row["id"] for row in rows_of(auditor.page("audit.csv", **wanted))] == expected, wanted
        if window == 1000:
            assert [str(event.id) for event in auditor.submit("audit/", **wanted).context["events"]] == expected


def test_a_denial_shows_its_real_reason_to_overseers_alone(acme, auditor):
    assert acme.agent("seo").request("GET", "/audit").content == FORBIDDEN
    [event] = acme.control.ok("GET", "/audit?outcome=denied")["results"]
    assert event["reason"] == "needs the control, auditor or lead role, not agent"
    assert event["reason"] in text_of(auditor.page("audit/", outcome="denied"))


@pytest.mark.parametrize("query", ["acter=x", "outcome=maybe", "memory=1", "limit=0", "since=then", "user="])
def test_a_bad_filter_is_named(acme, query):
    response = acme.control.request("GET", f"/audit?{query}")
    assert list(response.json()["error"]["fields"]) == [query.partition("=")[0]]


def test_the_index_by_memory_stays_inside_the_entered_tenant(acme, globex):
    def found(near):
        sql = """SELECT FROM orgtree_tenant_anchor, events_of_memory(%(id)s::uuid, %(low)s::uuid, %(high)s::uuid, 10)
                 WHERE tenant_id = %(near)s"""  # on Citus, it then runs on that tenant's worker
        return len(fetch(sql, id=memory["id"], low="0" * 32, high="f" * 32, near=near.tenant.pk))

    memory = globex.agent("spy").commit("A secret")
    assert found(globex) == 0
    for organization, count in ((acme, 0), (globex, 1)):
        with tenant_transaction(organization.tenant.pk):
            assert found(organization) == count


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@A1", "'@A1"),
        (" =1", "' =1"),
        ("a;=1", "a;'=1"),
        ('é, "b"', None),
    ],
)
def test_a_name_stays_text_in_a_spreadsheet(acme, auditor, name, cell):
    Api(create_token(acme.admin, name, "agent", "workspace:seo")[1]).recall()
    [row] = rows_of(auditor.page("audit.csv", action="recall"))
    assert row["actor_name"] == (cell or name)
    assert acme.events(action="audit.export")[0].actor_name == "otto"
