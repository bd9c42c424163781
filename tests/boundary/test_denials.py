"""A refusal says nothing about its target: existing, missing and another tenant's look the same."""

import uuid

import pytest

from tests.cast import FORBIDDEN, NOT_FOUND, Api, answer

# For workspace:seo of acme.
TARGETS = [
    *({"namespace": name} for name in ("workspace:lead", "workspace:nobody", "workspace:spy")),
    *({"scope": {"workspace": name}} for name in ("lead", "nobody", "spy")),
    *({"namespace": name} for name in ("team:sales", "team:content", "team:nobody", "team:labs", "TEAM:nobody")),
    *({"namespace": name} for name in ("incident:ours", "incident:nobody", "incident:theirs")),
    *({"namespace": name} for name in ("org:acme", "org:nobody", "org:globex")),
    *({"scope": {"organization": name}} for name in ("acme", "nobody", "globex")),
    {"scope": {"organization": "globex", "workspace": "seo"}},
    {"scope": "GLOBAL"},
]


def tool_error(text):
    return {"content": [{"type": "text", "text": text}], "isError": True}


@pytest.fixture
def unreadable(acme, globex):
    """Fills the targets that exist, and gives ids that workspace:seo of acme may not read."""
    for namespace in ("team:sales", "team:content", "org:acme"):
        acme.control.commit("secret", namespace=namespace)
    memories = [
        acme.agent("lead").commit("secret"),
        acme.control.commit("secret", namespace="incident:ours"),
        globex.control.commit("secret", namespace="incident:theirs"),
        globex.agent("seo").commit("secret"),
    ]
    return [*(memory["id"] for memory in memories), str(uuid.uuid4())]


def test_every_rest_denial_is_the_same(acme, unreadable, stored):
    seo = acme.agent("seo")
    own = seo.commit("allowed to move")["id"]
    before = stored()

    answers = [
        answer(seo.request("POST", path, body))
        for target in TARGETS
        for path, body in (
            ("/commit", target | {"content": "secret"}),
            ("/commit/batch", {"memories": [{"content": "allowed"}, target | {"content": "secret"}]}),
            (f"/memories/{own}/move", target),
            ("/recall", target),
            ("/context", target | {"prompt": "what is the secret plan?"}),
            ("/recall", target | {"query": "secret", "inherit": True}),
            ("/recall", target | {"cross_scope": True}),
            ("/erase", target),
            ("/erase", target | {"dry_run": True}),
        )
    ]

    assert answers[0][:2] == (403, FORBIDDEN)
    assert answers == [answers[0]] * len(answers)
    assert stored() == before
    assert len(acme.events(outcome="denied")) == len(answers)


def test_every_mcp_denial_is_the_same(acme, unreadable, mcp, stored):
    seo = acme.agent("seo")
    before = stored()

    for target in TARGETS:
        assert mcp(seo, "commit_memory", content="secret", **target) == tool_error("not permitted")
        assert mcp(seo, "recall_memory", query="secret", **target) == tool_error("not permitted")
    for memory_id in unreadable:
        assert mcp(seo, "recall_memory", id=memory_id) == tool_error("not found")
        assert mcp(seo, "commit_memory", content="x", supersedes=memory_id) == tool_error("not found")
        assert mcp(seo, "commit_memory", retracts=memory_id) == tool_error("not found")
        assert mcp(seo, "commit_memory", moves=memory_id, scope="TEAM") == tool_error("not found")

    assert stored() == before
    assert len(acme.events(outcome="denied")) == 2 * len(TARGETS) + 4 * len(unreadable)


def test_missing_and_unreadable_ids_get_the_same_404(acme, unreadable):
    seo = acme.agent("seo")

    for ask in (
        lambda memory_id: seo.request("GET", f"/memories/{memory_id}"),
        lambda memory_id: seo.request("GET", f"/memories/{memory_id}/history"),
        lambda memory_id: seo.request("POST", f"/memories/{memory_id}/retract"),
        lambda memory_id: seo.request("POST", f"/memories/{memory_id}/move", {"scope": "TEAM"}),
        lambda memory_id: seo.request("DELETE", f"/memories/{memory_id}"),
        lambda memory_id: seo.request("POST", "/commit", {"content": "x", "supersedes": memory_id}),
    ):
        answers = [answer(ask(memory_id)) for memory_id in unreadable]

        assert answers[0][:2] == (404, NOT_FOUND)
        assert answers == [answers[0]] * len(answers)
    assert seo.request("GET", "/memories/not-an-id").content == NOT_FOUND


def test_control_cannot_tell_another_tenants_things_from_missing_ones(acme, globex, stored):
    grant = globex.control.ok("POST", "/grants", {"namespace": "incident:1", "node": "team:labs", "access": "read"})
    foreign = ("team:labs", globex.agent("spy").token_id, grant["id"])
    before = stored()

    for node, token, grant_id in (foreign, ("team:nobody", uuid.uuid4(), uuid.uuid4())):
        for request in (
            *((method, f"/nodes/{node}") for method in ("GET", "PATCH", "DELETE")),
            *((method, f"/tokens/{token}") for method in ("GET", "PATCH", "DELETE")),
            *((method, f"/grants/{grant_id}") for method in ("GET", "DELETE")),
            ("PATCH", f"/grants/{grant_id}", {"access": "write"}),
            ("POST", f"/tokens/{token}/rotate"),
            ("POST", "/erase", {"token": str(token)}),
        ):
            assert acme.control.request(*request).content == NOT_FOUND, request
        for request in (
            ("POST", "/nodes", {"kind": "team", "slug": "new", "parent": node}),
            ("PATCH", "/nodes/team:sales", {"parent": node}),
            ("POST", "/tokens", {"name": "new", "home": node}),
            ("POST", "/grants", {"namespace": node, "node": "team:sales", "access": "read"}),
            ("POST", "/grants", {"namespace": "incident:1", "node": node, "access": "read"}),
            ("PATCH", f"/namespaces/{node}", {"metadata": {}}),
            ("POST", "/commit", {"content": "x", "namespace": node}),
            ("POST", "/commit", {"content": "x", "namespace": node.upper()}),
            ("POST", "/recall", {"namespace": node, "cross_scope": True}),
            ("POST", "/erase", {"namespace": node, "cross_scope": True}),
        ):
            assert acme.control.request(*request).content == FORBIDDEN, request

    assert stored() == before
    assert globex.events(outcome="denied") == []


def test_every_dead_token_gets_the_same_401(acme, globex, superuser_sql, site):
    revoked, expired, archived, suspended = acme.agent("seo"), acme.agent("seo"), acme.agent("solo"), globex.control
    acme.control.ok("DELETE", f"/tokens/{revoked.token_id}")
    acme.control.ok("PATCH", f"/tokens/{expired.token_id}", {"expires_at": "2020-01-01"})
    acme.control.ok("PATCH", "/nodes/workspace:solo", {"archived": True})
    superuser_sql.execute("UPDATE orgtree_tenant SET suspended = true WHERE slug = 'globex'")
    tokens = (Api("sgm_unknown"), Api(""), revoked, expired, archived, suspended)

    answers = [answer(api.request("POST", "/recall", {})) for api in tokens]
    over_mcp = [site.post("/mcp", headers={"Authorization": f"Bearer {api.secret}"}) for api in tokens]

    assert answers == [answers[0]] * len(tokens)
    assert (answers[0][0], answers[0][2]["WWW-Authenticate"]) == (401, "Bearer")
    assert {(response.status_code, response.content) for response in over_mcp} == {answers[0][:2]}


def test_an_expired_namespace_is_no_news_to_a_stranger(acme):
    acme.control.ok("PATCH", "/namespaces/incident:42", {"expires_at": "2020-01-01"})

    response = acme.agent("seo").request("POST", "/commit", {"content": "x", "namespace": "incident:42"})

    assert response.content == FORBIDDEN


def test_an_unexpected_error_is_scrubbed(acme, mcp, monkeypatch):
    def fail(*arguments):
        raise RuntimeError("quillfern")

    monkeypatch.setattr("memories.storage.writing.insert", fail)
    seo = acme.agent("seo")

    response = seo.request("POST", "/commit", {"content": "x"})

    assert (response.status_code, response.json()) == (
        500,
        {"error": {"code": "internal", "message": "internal error"}},
    )
    assert mcp(seo, "commit_memory", content="x") == tool_error("internal error")
