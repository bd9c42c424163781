"""Route by role."""

import pytest

from tests.cast import FORBIDDEN, Api

# Method, path, body, and the status for an agent, an auditor and control, asked in that order.
ROUTES = [
    ("GET", "/whoami", None, 200, 200, 200),
    ("GET", "/peers", None, 200, 200, 200),
    ("GET", "/capabilities", None, 200, 200, 200),
    ("GET", "/namespaces", None, 200, 200, 200),
    ("PATCH", "/namespaces/team:growth", {"metadata": {"a": 1}}, 403, 403, 200),
    ("POST", "/commit", {"content": "x"}, 201, 403, 201),
    ("POST", "/commit", {"content": "x", "scope": "GLOBAL"}, 403, 403, 200),
    ("POST", "/commit", {"content": "x", "namespace": "workspace:lead"}, 403, 403, 201),
    ("POST", "/commit", {"content": "x", "namespace": "incident:2"}, 403, 403, 201),
    ("POST", "/commit/batch", {"memories": [{"content": "y"}]}, 201, 403, 201),
    ("POST", "/recall", {}, 200, 200, 200),
    ("POST", "/recall", {"scope": "GLOBAL"}, 403, 200, 200),
    ("POST", "/recall", {"cross_scope": True}, 403, 200, 200),
    ("POST", "/context", {}, 200, 200, 200),
    ("POST", "/context", {"scope": "GLOBAL"}, 403, 200, 200),
    ("POST", "/context", {"prompt": "ok", "cross_scope": True}, 403, 200, 200),
    ("GET", "/memories/{memory}", None, 200, 200, 200),
    ("GET", "/memories/{memory}/history", None, 200, 200, 200),
    ("POST", "/memories/{memory}/renew", {"expires_at": "2200-01-01"}, 403, 403, 200),
    ("GET", "/memories/{memory}/readers", None, 403, 200, 200),
    ("POST", "/commit", {"content": "z", "namespace": "team:growth", "locked": True}, 403, 403, 201),
    ("POST", "/values", {"field": "status"}, 200, 200, 200),
    ("POST", "/values", {"field": "status", "cross_scope": True}, 403, 200, 200),
    ("GET", "/users", None, 403, 200, 200),
    ("GET", "/projects", None, 403, 200, 200),
    ("POST", "/memories/{memory}/move", {"namespace": "team:sales"}, 403, 403, 201),
    ("POST", "/memories/{memory}/retract", None, 409, 403, 409),
    ("DELETE", "/memories/{memory}", None, 403, 403, 204),
    ("POST", "/erase", {"namespace": "team:growth"}, 200, 403, 200),
    ("POST", "/erase", {"scope": {"user": "alice"}, "cross_scope": True}, 403, 403, 200),
    ("GET", "/proposals", None, 200, 200, 200),
    ("POST", "/proposals/{memory}/approve", None, 403, 403, 404),
    ("POST", "/proposals/{memory}/reject", None, 403, 403, 404),
    ("GET", "/insights", None, 403, 200, 200),
    ("GET", "/audit", None, 403, 200, 200),
    ("POST", "/audit/verify", None, 403, 200, 200),
    ("POST", "/audit/dismiss", None, 403, 403, 409),
    ("GET", "/export", None, 403, 200, 200),
    ("GET", "/settings", None, 403, 200, 200),
    ("PATCH", "/settings", {"redact_secrets": False}, 403, 403, 200),
    ("GET", "/nodes", None, 403, 200, 200),
    ("POST", "/nodes", {"kind": "team", "slug": "new"}, 403, 403, 201),
    ("GET", "/nodes/team:new", None, 403, 200, 200),
    ("GET", "/nodes/team:nobody", None, 403, 404, 404),
    ("PATCH", "/nodes/team:new", {"name": "New"}, 403, 403, 200),
    ("DELETE", "/nodes/team:new", None, 403, 403, 204),
    ("GET", "/tokens", None, 403, 200, 200),
    ("POST", "/tokens", {"name": "new", "role": "control"}, 403, 403, 201),
    ("GET", "/tokens/{token}", None, 403, 200, 200),
    ("PATCH", "/tokens/{token}", {"cross_scope": True}, 403, 403, 200),
    ("POST", "/tokens/{token}/rotate", None, 403, 403, 200),
    ("DELETE", "/tokens/{token}", None, 403, 403, 204),
    ("GET", "/grants", None, 403, 200, 200),
    ("POST", "/grants", {"namespace": "incident:2", "node": "team:growth", "access": "read"}, 403, 403, 201),
    ("GET", "/grants/{grant}", None, 403, 200, 200),
    ("PATCH", "/grants/{grant}", {"access": "write"}, 403, 403, 200),
    ("DELETE", "/grants/{grant}", None, 403, 403, 204),
]


@pytest.mark.parametrize("slash", ["", "/"])
def test_each_role_gets_what_the_table_says(acme, slash):
    lead = acme.agent("lead")
    grant = acme.control.ok("POST", "/grants", {"namespace": "incident:1", "node": "team:sales", "access": "read"})
    ids = {"memory": lead.commit("x", scope="TEAM")["id"], "token": lead.token_id, "grant": grant["id"]}
    callers = (Api("sgm_stranger"), acme.agent("seo"), acme.auditor, acme.control)

    for method, path, body, *statuses in ROUTES:
        responses = [caller.request(method, path.format(**ids) + slash, body) for caller in callers]
        for response in responses:
            response.getvalue()  # reads a stream to its end

        assert [response.status_code for response in responses] == [401, *statuses], (method, path, body)
        assert {response.content for response in responses if response.status_code == 403} <= {FORBIDDEN}
