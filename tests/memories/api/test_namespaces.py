from tests.cast import NOT_FOUND, faulty_fields


def access(api):
    return {namespace["address"]: namespace["access"] for namespace in api.ok("GET", "/namespaces")["results"]}


def test_the_list_holds_what_the_caller_may_read_and_write(acme):
    acme.control.commit("x", namespace="incident:hidden")
    acme.control.ok("POST", "/grants", {"namespace": "incident:42", "node": "team:growth", "access": "read"})

    assert access(acme.agent("writer")) == {
        "org:acme": "inherit",
        "team:growth": "read",
        "team:content": "write",
        "workspace:writer": "write",
        "incident:42": "read",
    }
    assert "incident:hidden" not in access(acme.agent("writer", cross_scope=True))
    assert access(acme.auditor)["incident:hidden"] == "read"


def test_an_archived_namespace_is_not_listed_as_writable(acme):
    acme.control.ok("POST", "/grants", {"namespace": "team:content", "node": "team:sales", "access": "write"})
    acme.control.ok("PATCH", "/nodes/team:growth", {"archived": True})

    assert access(acme.agent("closer"))["team:content"] == access(acme.control)["team:growth"] == "read"
    assert access(acme.control)["team:sales"] == "write"


def test_a_patch_sets_either_field_or_both_and_null_clears(acme):
    def patch(**changes):
        answer = acme.control.ok("PATCH", "/namespaces/repo:acme/site", changes)
        assert answer in acme.control.ok("GET", "/namespaces")["results"]
        return answer["metadata"], answer["expires_at"]

    assert patch(metadata={"a": 1}, expires_at="2999-01-01") == ({"a": 1}, "2999-01-01T00:00:00Z")
    assert patch(metadata={"b": 2}) == ({"b": 2}, "2999-01-01T00:00:00Z")
    assert patch(expires_at=None) == ({"b": 2}, None)
    assert patch(metadata=None) == ({}, None)
    assert faulty_fields(acme.control.request("PATCH", "/namespaces/repo:x", {"kind": "org"})) == ["kind"]


def test_an_expired_namespace_hides_its_memories_and_takes_no_more(acme):
    seo = acme.agent("seo")
    memory = seo.commit("A note", scope="TEAM")

    acme.control.ok("PATCH", "/namespaces/team:growth", {"expires_at": "2020-01-01"})

    assert seo.contents() == seo.contents("note") == acme.control.contents(cross_scope=True) == []
    assert seo.request("GET", f"/memories/{memory['id']}").content == NOT_FOUND
    assert "team:growth" not in access(seo)
    for scope in ({}, {"project": "new"}):
        body = {"content": "A note", "namespace": "team:growth", "scope": scope}
        assert seo.request("POST", "/commit", body).status_code == 409
