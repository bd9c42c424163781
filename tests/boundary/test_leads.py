"""A lead runs its subtree, and reaches nothing outside it."""

import io
import json
import uuid

import pytest
from django.core.management import call_command

from orgtree.tree.nodes import change_node
from tests.cast import FORBIDDEN, NOT_FOUND, Api, Organization, answer, embed_all
from tests.sgm_site.console.visitors import Visitor, words_of

OUTSIDE = ("sales", "closer", "solo", "incident", "quillmark")


@pytest.fixture
def lead(acme):
    return acme.token("lead", "team:growth")


@pytest.fixture
def outside(acme):
    """What the rest of the tenant holds and does, some of it to the lead's team."""
    closer = acme.agent("closer")
    grants = [
        acme.control.ok("POST", "/grants", {"namespace": namespace, "node": node, "access": "write"})
        for namespace, node in (("team:growth", "team:sales"), ("incident:1", "workspace:seo"))
    ]
    memory = closer.commit("The deal is quillmark.", scope={"user": "quillmark", "project": "quillmark"})
    acme.control.commit("The company word is quillmark.", scope="GLOBAL")
    seo = acme.agent("seo")
    seo.commit("The incident word is quillmark.", namespace="incident:1")
    acme.control.move(seo.commit("A note that left."), namespace="team:sales")
    seo.commit("The team word is homely.", scope="TEAM")
    embed_all()
    seo.recall("word")
    closer.recall("word")
    seo.request("GET", f"/memories/{memory['id']}")
    return {"memory": memory["id"], "token": closer.token_id, "to": grants[0]["id"], "on": grants[1]["id"]}


def test_it_runs_its_subtree(acme, lead):
    lead.ok("POST", "/nodes", {"kind": "workspace", "slug": "ads"})
    lead.ok("PATCH", "/nodes/workspace:ads", {"parent": "team:content"})
    issued = lead.ok("POST", "/tokens", {"name": "ads bot", "home": "workspace:ads"})
    ads = Api(lead.ok("POST", f"/tokens/{issued['id']}/rotate")["token"])
    lead.ok("POST", "/grants", {"namespace": "team:growth", "node": "workspace:ads", "access": "write"})
    rule = lead.commit("Budgets need approval.", locked=True)
    note = ads.commit("Mine.")

    assert rule["namespace"] == "team:growth"
    assert ads.request("POST", f"/memories/{rule['id']}/retract").content == FORBIDDEN
    assert sorted(lead.contents(cross_scope=True)) == ["Budgets need approval.", "Mine."]
    assert len(lead.ok("GET", f"/audit?memory={note['id']}&action=commit")["results"]) == 1
    assert lead.ok("POST", "/erase", {"token": issued["id"]}) == {"erased": 1}
    lead.ok("DELETE", "/nodes/workspace:ads")
    assert ads.request("GET", "/whoami").status_code == 401


def test_no_read_shows_anything_from_outside(lead, outside):
    reads = ["nodes", "tokens", "grants", "namespaces", "users", "projects", "export", "audit", "peers", "proposals"]
    responses = [lead.request("GET", f"/{path}") for path in reads]
    for body in ({}, {"cross_scope": True}, {"query": "word"}, {"query": "word", "cross_scope": True, "inherit": True}):
        responses.append(lead.request("POST", "/recall", body))
    [homely] = lead.recall()["results"]
    responses.append(lead.request("GET", f"/memories/{homely['id']}/readers"))

    for response in responses:
        text = response.getvalue().decode()
        assert response.status_code == 200
        assert [word for word in (*OUTSIDE, *outside.values()) if word in text] == [], response.request["PATH_INFO"]


REFUSED = [
    ("POST", "/recall", {"scope": "GLOBAL"}),
    ("POST", "/recall", {"namespace": "team:sales", "cross_scope": True}),
    ("POST", "/recall", {"namespace": "incident:1"}),
    ("POST", "/recall", {"scope": {"organization": "acme"}, "cross_scope": True, "namespace": "org:acme"}),
    ("POST", "/commit", {"content": "x", "scope": "GLOBAL"}),
    ("POST", "/commit", {"content": "x", "namespace": "incident:2"}),
    ("POST", "/erase", {"namespace": "org:acme", "cross_scope": True, "confirm": "acme"}),
    ("POST", "/erase", {"token": "{token}"}),
    ("GET", "/memories/{memory}", None),
    ("DELETE", "/memories/{memory}", None),
    ("GET", "/users?namespace=team:sales", None),
    ("PATCH", "/namespaces/team:sales", {"review": True}),
    ("PATCH", "/namespaces/incident:1", {"expires_at": "2001-01-01"}),
    ("POST", "/nodes", {"kind": "team", "slug": "x", "parent": "org:acme"}),
    ("PATCH", "/nodes/workspace:seo", {"parent": "team:sales"}),
    ("PATCH", "/nodes/workspace:closer", {"parent": "team:growth"}),
    ("PATCH", "/nodes/team:growth", {"parent": "team:sales"}),
    ("PATCH", "/nodes/team:growth", {"archived": True}),
    ("DELETE", "/nodes/workspace:solo", None),
    ("POST", "/grants", {"namespace": "team:sales", "node": "workspace:seo", "access": "read"}),
    ("POST", "/grants", {"namespace": "org:acme", "node": "workspace:seo", "access": "write"}),
    ("POST", "/grants", {"namespace": "incident:9", "node": "workspace:seo", "access": "read"}),
    ("POST", "/grants", {"namespace": "team:content", "node": "team:sales", "access": "read"}),
    ("PATCH", "/grants/{on}", {"access": "read"}),
    ("DELETE", "/grants/{to}", None),
    ("POST", "/tokens", {"name": "x", "home": "workspace:seo", "cross_scope": True}),
    ("POST", "/tokens", {"name": "x", "home": "workspace:closer"}),
    ("POST", "/tokens", {"name": "x", "role": "control"}),
    ("POST", "/tokens", {"name": "x", "role": "auditor", "home": "org:acme"}),
    ("POST", "/tokens", {"name": "x", "role": "lead", "home": "team:sales"}),
    ("POST", "/tokens/{token}/rotate", None),
    ("DELETE", "/tokens/{token}", None),
    ("GET", "/settings", None),
    ("PATCH", "/settings", {"redact_secrets": False}),
    ("POST", "/audit/verify", None),
    ("POST", "/audit/dismiss", None),
    ("GET", "/audit?after=start", None),
]


def test_what_reaches_outside_is_refused_and_changes_nothing(lead, outside, stored):
    before = stored()
    for method, path, body in REFUSED:
        filled = body and {name: value.format(**outside) if name == "token" else value for name, value in body.items()}
        assert lead.request(method, path.format(**outside), filled).content in (FORBIDDEN, NOT_FOUND), (path, body)
    assert stored() == before


def test_a_node_outside_looks_like_none(lead):
    for method, path, body in (("GET", "/nodes/team:{}", None), ("GET", "/users?namespace=team:{}", None)):
        real, unreal = (answer(lead.request(method, path.format(slug), body)) for slug in ("sales", "nobody"))
        assert real == unreal
    reasons = [event["reason"] for event in lead.ok("GET", "/audit?outcome=denied")["results"]]
    assert (len(reasons), len(set(reasons))) == (4, 1)


def test_it_cannot_take_over_a_token_that_reads_across_scopes(acme, lead):
    wide, plain = acme.agent("seo", cross_scope=True), acme.agent("seo")

    assert lead.request("POST", f"/tokens/{wide.token_id}/rotate").content == FORBIDDEN
    assert lead.request("PATCH", f"/tokens/{wide.token_id}", {"name": "mine"}).content == FORBIDDEN
    assert lead.request("PATCH", f"/tokens/{plain.token_id}", {"cross_scope": True}).content == FORBIDDEN
    lead.ok("DELETE", f"/tokens/{wide.token_id}")


def test_erasing_a_user_stops_at_the_subtree(acme, lead):
    for workspace in ("seo", "writer", "closer"):
        acme.agent(workspace).commit(workspace, scope={"user": "alice"})

    assert lead.ok("POST", "/erase", {"scope": {"user": "alice"}, "cross_scope": True}) == {"erased": 2}
    assert acme.control.contents(cross_scope=True) == ["closer"]


def test_a_slug_taken_over_brings_no_old_events(acme, lead):
    note = acme.agent("solo").commit("Theirs.")
    acme.control.ok("DELETE", "/nodes/workspace:solo", {"confirm": "solo"})
    lead.ok("POST", "/nodes", {"kind": "workspace", "slug": "solo"})

    assert [event["action"] for event in lead.ok("GET", "/audit?namespace=workspace:solo")["results"]] == [
        "node.create"
    ]
    assert lead.ok("GET", f"/audit?memory={note['id']}")["results"] == []


def test_its_export_imports_by_itself(acme, outside, tmp_path):
    acme.agent("writer").commit("A draft.")
    (file := tmp_path / "team.jsonl").write_bytes(
        acme.token("lead", "team:content").request("GET", "/export").getvalue()
    )
    copy = Organization("copy")

    call_command("import", str(file), "--tenant", "copy", stdout=io.StringIO())

    assert copy.control.contents(cross_scope=True) == ["A draft."]
    assert json.loads(file.read_text().splitlines()[-1])["counts"]["node"] == 2


def test_a_download_breaks_off_when_the_subtree_shrinks(acme, lead):
    acme.agent("writer").commit("A draft.")
    chunks = iter(lead.request("GET", "/export").streaming_content)
    next(chunks)

    change_node(acme.admin, "team:content", parent="team:sales")

    with pytest.raises(Exception, match="not permitted"):
        list(chunks)


def test_its_home_is_a_team(acme):
    for home in ("org:acme", "workspace:seo"):
        response = acme.control.request("POST", "/tokens", {"name": "x", "role": "lead", "home": home})
        assert list(response.json()["error"]["fields"]) == ["home"]
    assert acme.control.request("POST", "/tokens", {"name": "x", "role": "member"}).status_code == 400


@pytest.mark.parametrize(
    "right,wrong", [("user=alice", "user=bob"), ("namespace=workspace:closer", "namespace=workspace:solo")]
)
def test_the_trails_cursor_tells_nothing_that_was_trimmed(acme, lead, right, wrong):
    memory = acme.agent("closer").commit("Secret.", scope={"user": "alice"})
    for _ in range(2):
        assert lead.request("GET", f"/memories/{memory['id']}").status_code == 404
    assert lead.ok("GET", f"/audit?{right}&limit=1") == lead.ok("GET", f"/audit?{wrong}&limit=1")


def test_a_leads_denial_for_a_memory_above_is_that_of_a_missing_one(acme):
    lead = acme.token("lead", "team:content")
    memory = acme.control.commit("Secret.", namespace="team:growth", scope={"user": "alice"})
    for memory_id in (memory["id"], uuid.uuid4()):
        assert lead.request("GET", f"/memories/{memory_id}").status_code == 404
    missing, real = lead.ok("GET", "/audit?outcome=denied")["results"]
    assert (real["reason"], real["namespaces"]) == (missing["reason"], missing["namespaces"])


def test_the_move_preview_shows_a_lead_no_other_grant(acme):
    for namespace in ("incident:quillmark", "team:sales"):
        acme.control.ok("POST", "/grants", {"namespace": namespace, "node": "team:content", "access": "write"})
    lena = Visitor.of(acme, "lena", "lead", ["team:growth"])
    words = words_of(lena.page("tree/workspace:seo/move/", parent="team:content"))
    assert "quillmark" not in words and "team:sales" not in words, words


def test_deleting_a_node_shows_a_lead_no_other_grant(acme):
    lead = acme.token("lead", "team:growth")
    lead.ok("POST", "/nodes", {"kind": "team", "slug": "ads"})
    acme.control.ok("POST", "/grants", {"namespace": "team:ads", "node": "workspace:closer", "access": "read"})
    acme.control.ok("POST", "/grants", {"namespace": "incident:quillmark", "node": "team:ads", "access": "read"})
    assert "closer" not in json.dumps(lead.ok("GET", "/audit"))
    lead.ok("DELETE", "/nodes/team:ads")
    trail = json.dumps(lead.ok("GET", "/audit"))
    assert [word for word in ("closer", "quillmark") if word in trail] == []


def test_it_cannot_end_a_persons_role_by_deleting_their_team(acme, lead):
    lead.ok("POST", "/nodes", {"kind": "team", "slug": "ads"})
    other = Visitor.of(acme, "otto", "lead", ["team:ads"])

    assert lead.request("DELETE", "/nodes/team:ads").status_code == 409
    assert other.get("").status_code == 200
