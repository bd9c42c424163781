import pytest

from tests.cast import FORBIDDEN, Api, faulty_fields


def works(*apis):
    return [api.request("GET", "/whoami").status_code == 200 for api in apis]


def rotate(acme, api, **body):
    return Api(acme.control.ok("POST", f"/tokens/{api.token_id}/rotate", body)["token"], api.token_id)


def test_a_read_only_token_is_denied_every_write(acme, mcp, stored):
    acme.control.ok("POST", "/grants", {"namespace": "incident:1", "node": "team:growth", "access": "write"})
    note = acme.agent("seo").commit("Note", key="k", expires_at="2200-01-01")
    reader, path = acme.agent("seo", read_only=True), f"/memories/{note['id']}"
    before = stored()

    for request in (
        ("POST", "/commit", {"content": "x", "namespace": "incident:1"}),
        ("POST", "/commit/batch", {"memories": [{"content": "x", "supersedes": note["id"]}]}),
        ("POST", f"{path}/retract"),
        ("POST", f"{path}/move", {"scope": "TEAM"}),
        ("POST", f"{path}/renew", {"expires_at": "2300-01-01"}),
        ("POST", "/erase", {"key": "k"}),
        ("DELETE", path),
    ):
        assert reader.request(*request).content == FORBIDDEN, request
    assert mcp(reader, "commit_memory", content="x")["isError"]
    assert (stored(), reader.contents()) == (before, ["Note"])
    assert "write" not in {namespace["access"] for namespace in reader.ok("GET", "/namespaces")["results"]}

    assert not acme.control.ok("PATCH", f"/tokens/{reader.token_id}", {"read_only": False})["read_only"]
    assert reader.commit("Now it writes")


def test_only_an_agent_token_is_read_only(acme):
    body = {"name": "x", "role": "control", "read_only": True}

    assert faulty_fields(acme.control.request("POST", "/tokens", body)) == ["read_only"]


def test_the_old_secret_lasts_for_its_grace_period(acme, superuser_sql):
    old = acme.agent("seo")
    new = rotate(acme, old, grace_seconds=600)
    assert works(old, new) == [True, True]
    assert acme.events(action="token.rotate")[0].detail["after"]["old_secret_expires_at"]

    superuser_sql.execute("UPDATE orgtree_token SET old_secret_expires_at = old_secret_expires_at - interval '600 s'")

    assert works(old, new) == [False, True]


def test_another_rotation_or_a_revocation_ends_the_grace_period(acme):
    first = acme.agent("seo")
    second = rotate(acme, first, grace_seconds=600)
    third = rotate(acme, first, grace_seconds=600)
    assert works(first, second, third) == [False, True, True]
    fourth = rotate(acme, first)
    assert works(second, third, fourth) == [False, False, True]
    fifth = rotate(acme, first, grace_seconds=600)

    acme.control.ok("DELETE", f"/tokens/{first.token_id}")

    assert works(fourth, fifth) == [False, False]


@pytest.mark.parametrize("seconds", [-1, 31 * 24 * 3600, "soon"])
def test_a_grace_period_has_limits(acme, seconds):
    path = f"/tokens/{acme.auditor.token_id}/rotate"

    assert faulty_fields(acme.control.request("POST", path, {"grace_seconds": seconds})) == ["grace_seconds"]
