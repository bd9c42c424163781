"""The rules of docs/scopes.md, one example each. tests/model tries them in combination."""

import pytest

from tests.cast import FORBIDDEN, NOT_FOUND, faulty_fields

ACME = {"organization": "acme"}
SEO = ACME | {"workspace": "seo"}


def denied(api, path, **body):
    return api.request("POST", path, body).content == FORBIDDEN


@pytest.mark.parametrize(
    ("named", "namespace", "scope"),
    [
        ({}, "workspace:seo", SEO),
        ({"scope": "LOCAL"}, "workspace:seo", SEO),
        ({"scope": {}}, "workspace:seo", SEO),
        ({"scope": "team"}, "team:growth", ACME),
        ({"namespace": "Team:growth"}, "team:growth", ACME),
        ({"scope": {"user": "alice", "project": "site"}}, "workspace:seo", SEO | {"user": "alice", "project": "site"}),
        ({"scope": ACME | {"project": "api"}}, "workspace:seo", SEO | {"project": "api"}),
        ({"scope": SEO | {"session": "s1"}}, "workspace:seo", SEO | {"session": "s1"}),
        ({"namespace": "team:growth", "scope": {"project": "api"}}, "team:growth", ACME | {"project": "api"}),
    ],
)
def test_a_memory_carries_its_full_scope_which_can_be_sent_back(acme, named, namespace, scope):
    seo = acme.agent("seo")

    memory = seo.commit("A note", **named)

    assert (memory["namespace"], memory["kind"], memory["scope"]) == (namespace, namespace.split(":")[0], scope)
    assert seo.contents(namespace=namespace, scope=scope) == ["A note"]


def test_scope_and_namespace_must_agree(acme):
    body = {"content": "x", "scope": "LOCAL", "namespace": "team:growth"}

    assert faulty_fields(acme.agent("seo").request("POST", "/commit", body)) == ["scope"]


def test_team_from_a_workspace_in_no_team_says_so(acme):
    response = acme.agent("solo").request("POST", "/commit", {"content": "x", "scope": "TEAM"})

    assert faulty_fields(response) == ["scope"]
    assert b"in no team" in response.content


def test_a_place_contains_what_is_narrower_and_nothing_else(acme):
    seo = acme.agent("seo")
    for content, scope in {
        "workspace": {},
        "project": {"project": "api"},
        "session": {"project": "api", "session": "s1"},
        "task": {"project": "api", "session": "s1", "task": "t"},
        "sibling": {"project": "site"},
        "skipped": {"session": "s1"},
        "alice": {"project": "api", "user": "alice"},
    }.items():
        seo.commit(content, scope=scope)
    seo.commit("team", scope="TEAM")

    assert seo.contents(scope={"project": "api"}) == ["task", "session", "project"]
    assert seo.contents(scope={"session": "s1"}) == ["skipped"]
    assert seo.contents(scope={"user": "alice"}) == ["alice"]
    inherited = seo.contents(scope={"project": "api", "session": "s1"}, inherit=True)
    assert inherited == ["team", "task", "session", "project", "workspace"]


def test_names_are_compared_whole(acme):
    seo, projects = acme.agent("seo"), ["ops", "ops2", "ops-eu", "ops_eu", "ops%", "OPS"]
    for project in projects:
        seo.commit(f"Runbook of {project}", scope={"project": project})

    for project in projects:
        assert seo.contents("runbook", scope={"project": project}) == [f"Runbook of {project}"]


def test_a_scoped_recall_that_matches_nothing_is_never_widened(acme):
    seo = acme.agent("seo")
    seo.commit("The runbook is in the wiki")

    assert seo.contents("runbook", scope={"project": "other"}) == []


def test_a_plain_recall_inherits_unless_the_token_is_strict(acme):
    acme.control.commit("global note")
    acme.agent("lead").commit("team note", scope="TEAM")
    acme.agent("lead").commit("private note")
    acme.agent("closer").commit("sales note", scope="TEAM")
    writer, strict = acme.agent("writer"), acme.agent("writer", inherit=False)
    writer.commit("local note")

    assert sorted(writer.contents("note")) == ["global note", "local note", "team note"]
    assert writer.contents() == ["local note", "team note"]
    assert strict.contents("note") == ["local note"]
    assert denied(strict, "/recall", inherit=True)


def test_cross_scope_is_a_right_that_must_also_be_asked_for(acme, globex):
    acme.agent("closer").commit("closer's", scope={"user": "alice"})
    acme.control.commit("custom", namespace="incident:42")
    globex.agent("seo").commit("foreign")
    plain, crossing = acme.agent("seo"), acme.agent("seo", cross_scope=True)

    assert crossing.contents() == crossing.contents(scope={"user": "alice"}) == []
    assert crossing.contents(cross_scope=True) == crossing.contents(scope=ACME, cross_scope=True) == ["closer's"]
    assert acme.auditor.contents(cross_scope=True) == ["custom", "closer's"]
    assert denied(plain, "/recall", cross_scope=True)
    assert denied(crossing, "/recall", scope=ACME)
    assert denied(crossing, "/recall", scope="GLOBAL", cross_scope=True)
    assert denied(acme.control, "/recall", namespace="workspace:closer")


def test_a_grant_on_a_team_does_not_open_its_parents(acme):
    acme.agent("lead").commit("parent", scope="TEAM")
    acme.agent("writer").commit("granted", scope="TEAM")
    grant = acme.control.ok("POST", "/grants", {"namespace": "team:content", "node": "team:sales", "access": "read"})
    closer = acme.agent("closer")

    assert closer.contents(namespace="team:content", inherit=True) == ["granted"]
    assert denied(closer, "/commit", content="x", namespace="team:content")
    acme.control.ok("DELETE", f"/grants/{grant['id']}")
    assert denied(closer, "/recall", namespace="team:content")


def test_pins_bind_operations_by_id(acme):
    bobs = acme.agent("seo").commit("Bob's", scope={"user": "bob"})
    shared = acme.agent("seo").commit("Everyone's")

    for alice in (acme.agent("seo", user="alice"), acme.agent("seo").context(user="alice")):
        assert alice.request("GET", f"/memories/{bobs['id']}").content == NOT_FOUND
        assert alice.request("GET", f"/memories/{bobs['id']}/history").content == NOT_FOUND
        assert alice.request("DELETE", f"/memories/{bobs['id']}").content == NOT_FOUND
        assert alice.request("POST", "/commit", {"content": "x", "supersedes": bobs["id"]}).content == NOT_FOUND
        assert alice.ok("GET", f"/memories/{shared['id']}")["content"] == "Everyone's"
        assert alice.request("DELETE", f"/memories/{shared['id']}").content == FORBIDDEN
        assert denied(alice, "/recall", scope={"user": "bob"})
    assert denied(acme.agent("seo", user="alice").context(user="bob"), "/recall")


def test_the_project_header_parts_local_notes_but_not_team_ones(acme):
    api, site = (acme.agent("seo").context(project=name) for name in ("api", "site"))
    api.commit("local")
    api.commit("convention", scope="TEAM")

    assert api.contents() == ["convention", "local"]
    assert site.contents() == ["convention"]


def test_require_user_refuses_a_request_with_no_user(acme):
    strict = acme.agent("seo", require_user=True)

    assert faulty_fields(strict.request("POST", "/commit", {"content": "x"})) == ["SGM-User"]
    assert faulty_fields(strict.request("POST", "/recall", {})) == ["SGM-User"]
    assert strict.context(user="alice").commit("x")["scope"]["user"] == "alice"


def test_a_moved_workspace_keeps_local_and_leaves_what_it_wrote_to_its_team(acme):
    seo = acme.agent("seo")
    seo.commit("local")
    seo.commit("old team", scope="TEAM")
    acme.agent("closer").commit("new team", scope="TEAM")

    acme.control.ok("PATCH", "/nodes/workspace:seo", {"parent": "team:sales"})

    assert seo.contents() == ["new team", "local"]
    assert acme.agent("lead").contents() == ["old team"]


def test_archiving_stops_the_tokens_below_and_keeps_the_memories(acme):
    writer = acme.agent("writer")
    writer.commit("kept", scope="TEAM")

    acme.control.ok("PATCH", "/nodes/team:growth", {"archived": True})

    assert writer.request("POST", "/recall", {}).status_code == 401
    assert acme.control.contents(namespace="team:content") == ["kept"]
    assert denied(acme.control, "/commit", content="x", namespace="team:content")
    acme.control.ok("PATCH", "/nodes/team:growth", {"archived": False})
    assert writer.contents() == ["kept"]
