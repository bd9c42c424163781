import pytest


@pytest.fixture
def mia(acme):
    """A member who may connect workspace:seo and workspace:writer."""
    from tests.sgm_site.oauth.flow import person_in

    return person_in(acme, "mia", "member", "workspace:seo", "workspace:writer")


@pytest.fixture
def app():
    from tests.sgm_site.oauth.flow import App

    return App.registered()


@pytest.fixture
def call(site):
    """`call(tokens, "commit_memory", content="…")` is the response of /mcp. The tool is a recall unless named."""

    def call(tokens, tool="recall_memory", host="localhost", **arguments):
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        headers = {"Authorization": f"Bearer {tokens['access_token']}", "Host": host}
        return site.post("/mcp", json=message, headers=headers | {"Accept": "application/json, text/event-stream"})

    return call
