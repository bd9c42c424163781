from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from memories.actions import browse
from orgtree.trail import activity
from orgtree.tree.grants import create_grant
from orgtree.tree.nodes import create_node
from tests.cast import Api, embed_all
from tests.sgm_site.console.test_walk import plant, routes
from tests.sgm_site.console.visitors import Visitor, shown_once, text_of


def contents(response):
    return [hit.record.content for hit in response.context["hits"]]


@pytest.fixture
def stocked(acme):
    seo, lead = acme.agent("seo"), acme.agent("lead")
    seo.commit("The sitemap is stale", scope={"project": "site", "session": "s1"}, tags=["bug"])
    seo.commit("Alice prefers tea", scope={"user": "alice"}, occurred_at="2024-03-01T12:00:00Z")
    lead.commit("We deploy on Fridays", scope="TEAM")
    acme.control.commit("The pager rang at night", namespace="incident:42", scope={"session": "s1"})
    embed_all()


FILTERS = [
    ({}, "pager deploy tea sitemap"),
    ({"namespace": "workspace:seo"}, "tea sitemap"),
    ({"kind": "custom"}, "pager"),
    ({"kind": "team", "namespace": "workspace:seo"}, ""),
    ({"user": "alice"}, "tea"),
    ({"project": "site"}, "sitemap"),
    ({"session": "s1"}, "pager sitemap"),
    ({"author": "workspace:lead"}, "deploy"),
    ({"tag": "bug"}, "sitemap"),
    ({"since": "2024-03-01", "until": "2024-03-01"}, "tea"),
]


@pytest.mark.parametrize("query", ["", "anything at all"])
def test_each_filter_narrows_a_listing_and_a_search(stocked, auditor, query):
    for wanted, words in FILTERS:
        found = contents(auditor.submit("memories/", query=query, **wanted))
        assert len(found) == len(words.split()), wanted
        assert all(word in " ".join(found) for word in words.split()), wanted


def test_a_search_is_by_meaning_is_recorded_and_stays_out_of_the_url(acme, stocked, admin, auditor):
    response = auditor.submit("memories/", query="favourite hot drink", user="alice")
    [(url, _)] = response.redirect_chain
    assert "drink" not in url and "alice" not in url
    assert admin.client.get(url).status_code == 400  # encrypted for one sign-in
    assert contents(auditor.submit("memories/", query="favourite hot drink"))[0] == "Alice prefers tea"
    event = acme.events(action="browse")[0]
    assert (event.actor_name, event.memory_ids) == ("otto", [response.context["hits"][0].record.uuid])


@pytest.mark.parametrize("window", [7, 1000])
def test_paging_gives_each_memory_once(acme, admin, monkeypatch, window):
    monkeypatch.setattr(browse, "WINDOW", window)
    notes = [f"Note {number}" for number in range(30)]
    acme.agent("seo").commit_all(notes, tags=["wanted"])
    others = [memory["content"] for memory in acme.agent("lead").commit_all([f"Other {n}" for n in range(20)])]
    for wanted in ({}, {"tag": "wanted"}, {"namespace": "workspace:seo"}):
        page = admin.page("memories/", **wanted)
        seen = contents(page)
        while "next_url" in page.context:
            seen += contents(page := admin.page(f"memories/{page.context['next_url']}"))
        assert seen == (notes if wanted else notes + others)[::-1], wanted


def test_a_fact_is_written_inherited_and_erased(acme, admin):
    page = admin.submit("memories/new/", namespace="org:acme", content="Data stays\r\nin the EU", tags="law, eu")
    [memory] = acme.agent("seo").recall("data")["results"]
    assert (memory["content"], memory["tags"]) == ("Data stays\nin the EU", ["law", "eu"])
    assert memory["author"]["person"] == "ada"
    admin.submit(f"{page.request['PATH_INFO']}erase/")
    assert acme.agent("seo").contents("data") == []


def test_a_bad_form_says_why_and_keeps_what_was_typed(admin):
    for bad, problem in [
        ({"expires_at": "soon"}, "Give an ISO 8601"),
        ({"expires_at": "2001-01-01"}, "Give a time in the future"),
        ({"namespace": "team:nobody"}, "no such node"),
    ]:
        response = admin.post("memories/new/", **{"namespace": "org:acme", "content": "An hour of typing"} | bad)
        assert response.status_code == 400
        assert problem in text_of(response) and "An hour of typing" in text_of(response)


def test_a_tokens_secret_is_shown_once_and_rotates(acme, admin, superuser_sql):
    issued = admin.submit("tokens/new/", name="bot", role="agent", home="workspace:seo", inherit="on")
    secret, page = shown_once(issued, "secret"), f"tokens/{issued.context['token'].id}/"
    assert "no-store" in issued["Cache-Control"]
    assert secret in shown_once(issued, "curl") and secret in shown_once(issued, "mcp")
    assert all(secret in shown_once(issued, client) for client in ("claude-code", "vs-code", "cursor", "codex"))
    admin.submit(f"{page}change/", name="bot", user="alice", previewed=True)
    identity = Api(secret).ok("GET", "/whoami")
    assert (identity["user"], identity["inherit"]) == ("alice", False)
    assert secret not in text_of(admin.page(page))
    rotated = shown_once(admin.submit(f"{page}rotate/"), "secret")
    assert [Api(each).request("GET", "/whoami").status_code for each in (secret, rotated)] == [401, 200]
    admin.submit(f"{page}revoke/")
    assert Api(rotated).request("GET", "/whoami").status_code == 401


def test_a_delete_shows_what_goes_and_asks_for_the_slug(acme, admin):
    seo = acme.agent("seo")
    seo.commit_all(["One", "Two"])
    assert "2 memories" in text_of(admin.page("tree/workspace:seo/delete/"))
    assert admin.post("tree/workspace:seo/delete/", confirm="sea").status_code == 400
    assert len(seo.contents()) == 2
    admin.submit("tree/workspace:seo/delete/", confirm="seo")
    assert seo.request("GET", "/whoami").status_code == 401


def test_the_charts_count_each_event_once_before_and_after_a_roll_up(acme, admin, monkeypatch):
    monkeypatch.setattr(activity, "COMMIT_LAG", timedelta(0))
    monkeypatch.setattr(activity, "ROLL_UP_EVENTS", 5)
    seo = acme.agent("seo")
    for turn in (1, 2):
        seo.commit(f"Note {turn}")
        seo.recall(), seo.recall()
        seo.request("POST", "/recall", {"scope": "GLOBAL"})
        counting = True
        while counting:
            page = admin.page("").context
            assert page["activity"].days[timezone.now().date()] == (turn, 2 * turn, turn)
            assert [(str(token.id), sum(counts)) for token, counts in page["activity"].busiest] == [
                (seo.token_id, 4 * turn)
            ]
            counting = activity.roll_up(acme.tenant.pk)
        assert (page["total"], page["backlog"].waiting) == (turn, turn)


def test_no_page_makes_more_queries_as_a_tenant_grows(acme, admin):
    ids = plant(acme, "homely")

    def queries():
        counts = {}
        for url, _ in routes(ids):
            admin.client.get(url)
            with CaptureQueriesContext(connection) as captured:
                text_of(admin.client.get(url, {"parent": "team:sales"}))
            counts[url] = len(captured)
        return counts

    before = queries()
    for number in range(4):
        create_node(acme.admin, "workspace", f"w{number}", ids["parent"])
        create_grant(acme.admin, f"incident:{number}", ids["address"], "read")
        acme.agent(f"w{number}").commit("A note")
        acme.token("agent", ids["address"]).recall()
        Visitor.of(acme, f"person{number}", "admin").submit("people/invite/", name="someone", role="admin")
    assert {url: count for url, count in queries().items() if count > before[url]} == {}


def test_a_lost_database_is_a_page_and_the_next_request_works(admin, superuser_sql):
    superuser_sql.execute("SELECT pg_terminate_backend(%s::int, 5000)", [connection.connection.info.backend_pid])
    response = admin.get("")
    assert (response.status_code, response["Content-Type"]) == (503, "text/html; charset=utf-8")
    connection.close()  # the server does this between requests; the test client does not
    admin.page("")


def test_renaming_a_token_leaves_an_oddly_spelt_pin_alone(acme, admin):
    agent = acme.agent("seo", user=" alice ")
    admin.submit(f"tokens/{agent.token_id}/change/", name="renamed", user=" alice ", inherit="on")
    assert (agent.caller.actor.name, agent.caller.user) == ("renamed", " alice ")
