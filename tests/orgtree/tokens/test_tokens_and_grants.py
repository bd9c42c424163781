from functools import partial

from tests.cast import Api, at_once, faulty_fields

BOT = {"name": "seo bot", "role": "agent", "home": "workspace:seo"}
GRANT = {"namespace": "incident:42", "node": "team:growth", "access": "write"}


def test_the_secret_is_shown_once_and_never_stored(acme, stored):
    first, again = (acme.control.request("POST", "/tokens", BOT | {"user": "alice"}) for _ in range(2))

    token = first.json()
    secret = token.pop("token")
    assert (first.status_code, again.status_code, again.json()) == (201, 200, token)
    assert acme.control.request("POST", "/tokens", BOT).status_code == 409
    assert secret.removeprefix("sgm_") not in str(stored())
    identity = Api(secret).ok("GET", "/whoami")
    assert identity | BOT | {"user": "alice", "project": None, "inherit": True, "cross_scope": False} == identity


def test_simultaneous_identical_creates_make_one(acme):
    for path, body in (("/tokens", BOT), ("/grants", GRANT), ("/nodes", {"kind": "team", "slug": "new"})):
        responses = at_once(*[partial(acme.control.request, "POST", path, body)] * 4)

        assert sorted(response.status_code for response in responses) == [200, 200, 200, 201]


def test_both_schemes_are_taken(acme):
    for scheme in ("Token", "bearer"):
        api = Api("", headers={"Authorization": f"{scheme} {acme.control.secret}"})
        assert api.ok("GET", "/whoami")["role"] == "control"


def test_bad_tokens_and_grants_are_named(acme, stored):
    before = stored()

    for path, body, field in (
        *(("/tokens", BOT | {pin: blank}, pin) for pin in ("user", "project") for blank in (None, "", " ")),
        *(("/tokens", BOT | {"name": name}, "name") for name in ("", "x" * 201, "a\0", "\ud800")),
        ("/tokens", BOT | {"role": "admin"}, "role"),
        ("/tokens", BOT | {"home": "team:growth"}, "home"),
        ("/tokens", BOT | {"role": "control"}, "home"),
        ("/tokens", BOT | {"expires_at": "2020-01-01"}, "expires_at"),
        ("/tokens", {"name": "x", "role": "auditor", "user": "alice"}, "user"),
        ("/grants", GRANT | {"namespace": "workspace:seo"}, "namespace"),
        ("/grants", GRANT | {"namespace": "WORKSPACE:seo"}, "namespace"),
        ("/grants", GRANT | {"access": "admin"}, "access"),
    ):
        assert faulty_fields(acme.control.request("POST", path, body)) == [field], body
    assert stored() == before


def test_a_patch_cannot_blank_a_pin(acme):
    pinned = acme.agent("seo", user="alice")

    assert faulty_fields(acme.control.request("PATCH", f"/tokens/{pinned.token_id}", {"user": None})) == ["user"]


def test_rotation_stops_the_old_secret_and_revocation_frees_the_name(acme):
    old = acme.control.ok("POST", "/tokens", BOT)

    new = acme.control.ok("POST", f"/tokens/{old['id']}/rotate")

    assert Api(old["token"]).request("GET", "/whoami").status_code == 401
    assert Api(new["token"]).ok("GET", "/whoami")["id"] == old["id"]
    acme.control.ok("DELETE", f"/tokens/{old['id']}")
    assert Api(new["token"]).request("GET", "/whoami").status_code == 401
    assert acme.control.request("POST", f"/tokens/{old['id']}/rotate").status_code == 409
    assert acme.control.request("POST", "/tokens", BOT).status_code == 201


def test_a_grant_reaches_every_workspace_below_its_node(acme):
    acme.control.ok("POST", "/grants", GRANT)

    acme.agent("writer").commit("x", namespace="incident:42")

    assert acme.agent("seo").contents() == ["x"]
    assert acme.agent("closer").contents() == []
    assert acme.control.request("POST", "/grants", GRANT | {"access": "read"}).status_code == 409
