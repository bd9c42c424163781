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


@pytest.fixture
def let_pass(superuser_sql):
    """`let_pass("3 days")` ages what OAuth stores, and then sweeps."""
    from tests.sweeps import end_connections

    def let_pass(interval):
        for table, column in [
            ("sgm_oauth_connection", "created_at"),
            ("oauth2_provider_grant", "expires"),
            ("oauth2_provider_accesstoken", "expires"),
            ("oauth2_provider_refreshtoken", "revoked"),
            ("oauth2_provider_application", "updated"),
        ]:
            superuser_sql.execute(f"UPDATE {table} SET {column} = {column} - %s::interval", [interval])
        end_connections()

    return let_pass
