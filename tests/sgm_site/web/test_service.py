"""The routes that describe the service, and the checks in front of all routes."""

from django.core.management import call_command
from ruamel.yaml import YAML

from tests.cast import NOT_FOUND, faulty_fields


def test_capabilities_advertise_the_levels_and_cross_scope(acme):
    capabilities = acme.agent("seo").ok("GET", "/capabilities")

    assert capabilities["levels"] == ["user", "organization", "workspace", "project", "session", "task"]
    assert capabilities["cross_scope_retrieval"] is True
    assert {"briefing", "move", "pinned", "retract"} <= set(capabilities["features"])
    assert capabilities["embedding_model"] == "ibm-granite/granite-embedding-97m-multilingual-r2"
    assert capabilities["limits"]["requests_per_minute"] == 30_000


def test_the_schema_is_valid_and_has_no_warnings(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", file=tmp_path / "schema.yaml")

    schema = YAML().load(tmp_path / "schema.yaml")
    assert {"201", "401", "429"} <= set(schema["paths"]["/api/v1/commit/batch"]["post"]["responses"])
    assert schema["components"]["schemas"]["Commit"]["additionalProperties"] is False
    assert "additionalProperties" not in schema["components"]["schemas"]["Memory"]


def test_health_schema_and_docs_need_no_token_and_no_cdn(site):
    for path in ("/healthz", "/readyz", "/api/v1/schema", "/api/v1/docs"):
        assert site.get(path).status_code == 200

    assert "https://" not in site.get("/api/v1/docs").text


def test_unknown_routes_and_methods_get_json_errors(acme):
    assert acme.control.request("POST", "/nothing").content == NOT_FOUND
    assert acme.control.request("GET", "/commit").json()["error"]["code"] == "invalid"


def test_a_context_header_sent_twice_or_misspelt_is_refused(acme, site):
    token = ("Authorization", f"Bearer {acme.agent('seo').secret}")

    for headers in ([("SGM-User", "alice"), ("SGM-User", "bob")], [("SGM_User", "alice")]):
        assert faulty_fields(site.post("/api/v1/recall", headers=[token, *headers], json={})) == ["sgm-user"]


def test_a_context_header_is_utf8(acme, site):
    seo = acme.agent("seo")
    seo.commit("x", scope={"user": "Zoë 李"})
    headers = {b"Authorization": f"Bearer {seo.secret}".encode(), b"SGM-User": "Zoë 李".encode()}

    assert len(site.post("/api/v1/recall", headers=headers, json={}).json()["results"]) == 1
