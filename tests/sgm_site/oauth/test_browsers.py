"""Clients that run in another site's page."""

import pytest

from tests.sgm_site.oauth.flow import METADATA, stranger

PAGE = {"Origin": "https://notes.example"}
HEADERS = "authorization,content-type,mcp-protocol-version,sgm-repository"
PREFLIGHT = PAGE | {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": HEADERS}
LIST_TOOLS = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
RESOURCE, SERVER = "/.well-known/oauth-protected-resource/mcp", "/.well-known/oauth-authorization-server"


def cors(response):
    prefix = "access-control-"
    return {name.removeprefix(prefix): value for name, value in response.headers.items() if name.startswith(prefix)}


def test_a_preflight_needs_no_token_but_the_right_host(site):
    for path in ("/mcp", "/mcp/", "/oauth/token", "/oauth/revoke", "/oauth/register", RESOURCE, SERVER):
        answer = site.options(path, headers=PREFLIGHT)
        allowed = cors(answer)

        assert (answer.status_code, allowed["allow-origin"], allowed["allow-headers"]) == (200, "*", HEADERS), path
        assert ("POST" in allowed["allow-methods"], "allow-credentials" in allowed) == (True, False)
        assert site.options(path, headers=PREFLIGHT | {"Host": "other.example"}).status_code == 400


@pytest.mark.parametrize("origin", ["https://claude.ai", "null", "vscode-file://vscode-app"])
def test_a_token_works_from_any_origin(acme, mia, app, site, origin):
    for secret in (acme.agent("seo").secret, app.connect(mia)["access_token"]):
        headers = {"Origin": origin, "Authorization": f"Bearer {secret}", "Accept": "application/json"}

        answer = site.post("/mcp", json=LIST_TOOLS, headers=headers)

        assert (len(answer.json()["result"]["tools"]), cors(answer)["allow-origin"]) == (2, "*")
        assert site.post("/mcp", json=LIST_TOOLS, headers=headers | {"Host": "other.example"}).status_code == 400


def test_a_page_can_read_answers_and_errors_and_its_cookies_open_nothing(mia, site):
    site.cookies.update({name: cookie.value for name, cookie in mia.client.cookies.items()})

    for status, answer in [
        (401, site.post("/mcp", json=LIST_TOOLS, headers=PAGE)),
        (413, site.post("/mcp", headers=PAGE | {"Content-Length": "99999999"})),
        (201, site.post("/oauth/register", json=METADATA, headers=PAGE)),
        (400, site.post("/oauth/register", json={}, headers=PAGE)),
        (400, site.post("/oauth/token", data={"grant_type": "other"}, headers=PAGE)),
        (401, site.post("/oauth/revoke", data={"client_id": "nobody", "token": "x"}, headers=PAGE)),
        (200, site.get(SERVER, headers=PAGE)),
        (404, site.get("/.well-known/openid-configuration", headers=PAGE)),
    ]:
        allowed = cors(answer)
        assert (answer.status_code, allowed.pop("allow-origin")) == (status, "*"), answer.url
        assert {"WWW-Authenticate", "Retry-After"} <= set(allowed.pop("expose-headers").split(", "))
        assert allowed == {}


def test_nothing_else_is_open_to_other_sites(app, site):
    for path in (app.url(), "/admin/login/", "/admin/t/acme/", "/api/v1/context", "/metrics", "/mcpx", "/"):
        assert cors(site.options(path, headers=PREFLIGHT)) == cors(site.get(path, headers=PAGE)) == {}, path


def test_a_popup_keeps_its_opener_through_sign_in_and_consent_only(mia, app):
    pages = ["/admin/login/", "/admin/login/code/", "/admin/sso/", "/admin/sso/callback/", "/admin/recover/"]
    answers = [stranger().get(path) for path in (app.url(), *pages)]
    answers += [app.ask(mia), app.consent(mia), app.consent(mia, button="deny")]
    console = mia.client.get("/admin/account/")
    answers.append(mia.client.post("/admin/logout/"))

    assert {answer["Cross-Origin-Opener-Policy"] for answer in answers} == {"unsafe-none"}
    assert console["Cross-Origin-Opener-Policy"] == "same-origin"
