"""Over every console URL: a page that shows a memory's text names it in the trail, and a refusal leaves one denial."""

import pytest

from tests.sgm_site.console.test_walk import filled, plant, routes
from tests.sgm_site.console.visitors import Visitor, text_of

NODES = {"lead": ["team:acme-ops"], "member": ["workspace:acme-desk"]}


@pytest.fixture
def new_events(superuser_sql):
    """Each call gives the events since the one before."""
    seen = set()

    def since():
        sql = "SELECT id, outcome, memory_ids::text || detail::text FROM orgtree_event WHERE id <> ALL(%s)"
        events = superuser_sql.execute(sql, [list(seen)]).fetchall()
        seen.update(event_id for event_id, *_ in events)
        return [(outcome, ids) for _, outcome, ids in events]

    return since


def visit(visitor, ids):
    """Each page as it opens and with a search, and then each form's first answer."""
    pages = [(url, filled(getattr(page, "form_class", None), ids)) for url, page in routes(ids) if "/t/acme/" in url]
    for url, values in pages:
        yield url, visitor.client.get(url)
        if "query" in values:
            yield url, visitor.client.get(url, {name: values[name] for name in ("token", "query") if name in values})
    for url, values in pages:
        yield url, visitor.client.post(url, values)


@pytest.mark.parametrize("role", ["admin", "lead", "member"])
def test_every_read_of_content_leaves_an_event(acme, superuser_sql, new_events, role):
    ids = plant(acme, "homely")
    visitor, reads = Visitor.of(acme, "walker", role, NODES.get(role, ()), "homely" * (role == "member")), set()
    # Each text that no field of the walk and no missed query holds, with the ids that have it.
    texts = superuser_sql.execute(
        """SELECT content, array_agg(id::text) FROM (
               SELECT content, uuid AS id FROM memory_plugin.memory
               UNION ALL SELECT fields->>'content', id FROM memory_plugin.proposal) stored GROUP BY 1"""
    ).fetchall()
    new_events()
    for url, response in visit(visitor, ids):
        page = text_of(response)
        recorded = str([named for outcome, named in new_events() if outcome == "allowed"])
        for text, holders in texts:
            if text in page:
                reads.add(url)
                is_missed_query = "/health/" in url and "missed_queries" in recorded
                assert is_missed_query or any(holder in recorded for holder in holders), (url, text)
    assert len(reads) >= 3


@pytest.mark.parametrize("role", ["auditor", "lead", "member"])
def test_every_refusal_leaves_one_denial_that_names_the_memory(acme, new_events, role):
    ids = plant(acme, "homely")
    visitor, refused = Visitor.of(acme, "walker", role, ["team:sales"] * (role == "lead")), set()
    for url, page in routes(ids):
        for send in (visitor.client.get, visitor.client.post) if "/t/acme/" in url else ():
            new_events()
            status = send(url, filled(getattr(page, "form_class", None), ids)).status_code
            if status in (403, 404):
                refused.add(url.removeprefix("/admin/t/acme/"))
                denials = [named for outcome, named in new_events() if outcome == "denied"]
                assert len(denials) == 1, url
                assert ids["memory_id"] not in url or ids["memory_id"] in denials[0], url
    assert refused >= ({"memories/", "export/", "health/", "audit/verify/"} if role == "member" else {"people/invite/"})


@pytest.mark.parametrize("who", ["revoked", "pinned to another", "outsider"])
def test_every_refused_request_by_id_leaves_one_denial_that_names_it(acme, new_events, who):
    note, api = acme.agent("seo").commit("A note"), acme.agent("closer", user="alice")
    if who == "revoked":
        acme.control.ok("DELETE", f"/tokens/{api.token_id}")
    elif who == "pinned to another":
        api = api.context(user="bob")
    requests = [("GET", "", None), ("DELETE", "", None), ("GET", "/history", None), ("GET", "/readers", None)]
    requests += [("GET", "/readers?at=2020-01-01T00:00:00Z", None), ("POST", "/retract", {})]
    requests += [("POST", "/move", {"scope": "TEAM"}), ("POST", "/renew", {"expires_at": "2999-01-01T00:00:00Z"})]
    for method, path, body in requests:
        new_events()
        assert api.request(method, f"/memories/{note['id']}{path}", body).status_code in (401, 403, 404)
        assert [(outcome, note["id"] in named) for outcome, named in new_events()] == [("denied", True)], path
