"""What requests leave in the audit trail, and what they must not leave there or in the logs."""

import logging
from uuid import UUID

import pytest

from orgtree.acting.audit import user_digest
from sgm_site.monitoring.logs import ScrubbedFormatter


def added_by(organization, api, *request):
    known = {event.id for event in organization.events()}
    response = api.request(*request)
    return response, [event for event in organization.events() if event.id not in known]


def test_commits_reads_and_erasures_name_the_actor_and_the_memories(acme):
    seo = acme.agent("seo").context(user="alice")
    memory_id = seo.commit("The printer is on floor two")["id"]

    for action, *request in (
        ("commit", "POST", "/commit", {"content": "The printer is on floor two"}),
        ("commit", "POST", "/commit/batch", {"memories": [{"content": "The printer is on floor two"}]}),
        ("recall", "POST", "/recall", {}),
        ("recall", "POST", "/recall", {"query": "printer"}),
        ("context", "POST", "/context", {"prompt": "Which floor is the printer on?"}),
        ("read", "GET", f"/memories/{memory_id}"),
        ("history", "GET", f"/memories/{memory_id}/history"),
        ("erase", "DELETE", f"/memories/{memory_id}"),
    ):
        _, [event] = added_by(acme, seo, *request)

        assert (event.action, event.outcome, event.actor_id) == (action, "allowed", seo.token_id)
        assert (event.memory_ids, event.namespaces) == ([UUID(memory_id)], ["workspace:seo"])
        assert event.user_digests == [user_digest(acme.tenant.pk, "alice")]


def test_changes_of_access_last_and_hold_the_values_before_and_after(acme):
    token = f"/tokens/{acme.agent('seo').token_id}"
    granting = {"namespace": "incident:1", "node": "team:sales", "access": "read"}
    grant = f"/grants/{acme.control.ok('POST', '/grants', granting)['id']}"

    for action, field, before, after, *request in (
        ("node.create", "parent", None, "org:acme", "POST", "/nodes", {"kind": "team", "slug": "new"}),
        ("node.change", "parent", "org:acme", "team:sales", "PATCH", "/nodes/team:new", {"parent": "team:sales"}),
        ("node.change", "archived", False, True, "PATCH", "/nodes/team:new", {"archived": True}),
        ("node.delete", "address", "team:new", None, "DELETE", "/nodes/team:new"),
        ("token.create", "role", None, "auditor", "POST", "/tokens", {"name": "new", "role": "auditor"}),
        ("token.change", "cross_scope", False, True, "PATCH", token, {"cross_scope": True}),
        ("token.rotate", "role", "agent", "agent", "POST", f"{token}/rotate"),
        ("token.revoke", "role", "agent", "agent", "DELETE", token),
        ("grant.create", "node", None, "team:growth", "POST", "/grants", granting | {"node": "team:growth"}),
        ("grant.change", "access", "read", "write", "PATCH", grant, {"access": "write"}),
        ("grant.delete", "access", "write", None, "DELETE", grant),
    ):
        _, [event] = added_by(acme, acme.control, *request)

        assert (event.action, event.lasting, event.actor_id) == (action, True, acme.control.token_id)
        assert [(event.detail[side] or {}).get(field) for side in ("before", "after")] == [before, after]


def test_a_denial_survives_the_rollback_with_its_real_reason(acme):
    seo = acme.agent("seo")
    batch = [{"content": "allowed"}, {"content": "refused", "namespace": "team:sales"}]

    response, [event] = added_by(acme, seo, "POST", "/commit/batch", {"memories": batch})

    assert response.status_code == 403
    assert (event.action, event.outcome, event.reason) == ("commit", "denied", "no write access to the place")
    assert (event.actor_id, event.namespaces) == (seo.token_id, ["team:sales"])
    assert seo.contents() == []


def test_a_revoked_token_is_recorded(acme):
    seo = acme.agent("seo")
    acme.control.ok("DELETE", f"/tokens/{seo.token_id}")

    _, [event] = added_by(acme, seo, "GET", "/whoami")

    assert (event.outcome, event.reason, event.actor_id) == ("denied", "the token is revoked", seo.token_id)


@pytest.mark.parametrize(
    "asked",
    [
        ("POST", "/commit", {"content": "new"}),
        ("POST", "/recall", {}),
        ("POST", "/erase", {"scope": "GLOBAL"}),
        ("POST", "/nodes", {"kind": "team", "slug": "new"}),
    ],
)
def test_nothing_happens_without_its_event(acme, stored, monkeypatch, asked):
    acme.control.commit("quillfern")
    before = stored()
    monkeypatch.setattr("orgtree.acting.audit.record", lambda *arguments, **keywords: 1 / 0)

    response = acme.control.request(*asked)

    assert (response.status_code, stored()) == (500, before)
    assert b"quillfern" not in response.content


def test_events_and_logs_hold_no_text_token_or_user_name(acme, mcp, site, superuser_sql, caplog, monkeypatch):
    caplog.handler.setFormatter(ScrubbedFormatter())
    caplog.set_level(logging.INFO, "sgm_site")
    word = "quillfern"
    seo = acme.agent("seo", user=f"{word}-user")
    memory = seo.commit(f"The word is {word}", tags=[word], metadata={word: word}, scope={"project": word})
    seo.recall(word, tags=[word])
    seo.ok("POST", "/context", {"prompt": f"Is the word {word}?", "exclude_files": [word]})
    seo.request("POST", "/recall", {"query": word, "scope": {"user": word}})
    seo.context(user=word).request("POST", "/recall", {})
    seo.request("POST", "/recall", {word: word})
    mcp(seo, "commit_memory", content=word, supersedes=memory["id"])
    mcp(seo, "recall_memory", query=word, scope="GLOBAL")
    site.get(f"/api/v1/memories/{word}?{word}", headers={"Authorization": f"Bearer {seo.secret}"})
    acme.control.ok("PATCH", "/namespaces/incident:1", {"metadata": {word: word}})
    acme.control.ok("POST", "/erase", {"scope": {"user": f"{word}-user"}, "cross_scope": True})
    monkeypatch.setattr(
        "memories.storage.writing.first_terms", lambda content, tags: int(content)
    )  # fails, quoting the content
    assert seo.request("POST", "/commit", {"content": word}).status_code == 500

    trail = str(superuser_sql.execute("SELECT event::text FROM orgtree_event event").fetchall())

    assert seo.token_id in trail
    assert "ValueError" in caplog.text
    for secret in (word, seo.secret, acme.control.secret):
        assert secret not in trail
        assert secret not in caplog.text
