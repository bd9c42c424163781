"""Whatever is sent, the answer is never a 500, and a refusal writes nothing."""

from urllib.parse import quote

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memories.places import LEVELS

PLACE = ("scope", "namespace")
RECALL = (*PLACE, "query", "inherit", "limit", "tags", "since", "until")
COMMIT = (*PLACE, "content", "tags", "expires_at", "supersedes", "pinned")
TOKEN = ("name", "user", "project", "require_user", "inherit", "cross_scope", "expires_at")
# Each with a good body, and the fields to spoil.
ROUTES = [
    ("POST", "/commit", {"content": "x"}, (*COMMIT, "metadata", "occurred_at")),
    ("POST", "/commit/batch", {}, ("memories",)),
    ("POST", "/recall", {"query": "x"}, (*RECALL, "cross_scope", "min_similarity", "cursor")),
    ("POST", "/erase", {"namespace": "team:growth"}, (*PLACE, "token", "cross_scope", "confirm", "dry_run")),
    ("POST", "/nodes", {"kind": "team", "slug": "new"}, ("kind", "slug", "parent", "name")),
    ("PATCH", "/nodes/team:sales", {}, ("name", "parent", "archived")),
    ("POST", "/tokens", {"name": "x", "home": "workspace:seo"}, (*TOKEN, "role", "home")),
    ("PATCH", "/tokens/{token}", {}, TOKEN),
    ("POST", "/grants", {"namespace": "a:b", "node": "org:acme", "access": "read"}, ("namespace", "node", "access")),
    ("PATCH", "/namespaces/incident:1", {}, ("metadata", "expires_at")),
]
URLS = ["/memories/", "/nodes/", "/nodes/team:", "/namespaces/a:", "/tokens/", "/nodes?cursor=", "/grants?", "/"]

texts = st.text(st.characters(exclude_categories=()), max_size=8) | st.sampled_from(
    ["", " ", "\0", "\ud800", "TEAM", "team:growth", "org:", "%(tenant)s", "'", "9999-12-31T23:59:59-23:59", "0" * 32]
)
junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.just(10**400) | st.floats() | texts,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(texts | st.sampled_from([*LEVELS, "content"]), inner, max_size=3)
    ),
    max_leaves=5,
)


def seeded(examples):
    return settings(
        max_examples=examples, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )


def spoilt(good, fields):
    return st.dictionaries(st.sampled_from(fields), junk, min_size=1, max_size=2).map(lambda bad: good | bad)


def test_junk_in_a_body(acme, stored):
    seo, token = acme.agent("seo"), acme.agent("lead").token_id

    @seeded(300)
    @given(st.sampled_from(ROUTES), st.data())
    def send(route, data):
        method, path, good, fields = route
        api = data.draw(st.sampled_from([acme.control, seo])) if "scope" in fields else acme.control
        before = stored()

        response = api.request(method, path.format(token=token), data.draw(spoilt(good, fields)))

        assert response.status_code < 500
        if response.status_code >= 400:
            assert response.json()["error"]["message"]
            assert stored() == before

    send()


def test_junk_in_a_url(acme):
    @seeded(150)
    @given(st.sampled_from(["GET", "PATCH", "DELETE", "PUT"]), st.sampled_from(URLS), texts)
    def send(method, start, text):
        response = acme.control.request(method, start + quote(text, errors="surrogatepass"), {"metadata": {}})

        assert response.status_code < 500
        assert response["Content-Type"] == "application/json"

    send()


def test_junk_in_tool_arguments(acme, mcp):
    seo = acme.agent("seo")
    tools = {
        "commit_memory": spoilt({"content": "x"}, (*COMMIT, "retracts", "moves", "project")),
        "recall_memory": spoilt({}, (*RECALL, "id", "offset", "task")),
    }

    @seeded(150)
    @given(st.sampled_from(list(tools)), st.data())
    def send(tool, data):
        assert mcp(seo, tool, **data.draw(tools[tool]))["content"][0]["text"] != "internal error"

    send()


def test_a_body_that_is_no_json_object(acme):
    for body in (b"{", b"[]", b"null", b'"x"', b"\xff", b"[" * 100_000, b'{"limit": ' + b"9" * 5000 + b"}"):
        response = acme.control.request("POST", "/recall", body)

        assert (response.status_code, response.json()["error"]["code"]) == (400, "invalid"), body[:20]
