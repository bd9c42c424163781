from tests.sgm_site.oauth.flow import ORIGIN, sent_back

RESOURCE, SERVER = "/.well-known/oauth-protected-resource", "/.well-known/oauth-authorization-server"


def test_a_401_leads_to_every_endpoint(site):
    origin = "http://127.0.0.1:8123"

    refusal = site.post(f"{origin}/mcp")
    resource, server = site.get(f"{origin}{RESOURCE}/mcp").json(), site.get(origin + SERVER).json()

    assert refusal.headers["WWW-Authenticate"] == f'Bearer resource_metadata="{origin}{RESOURCE}/mcp"'
    assert resource == site.get(origin + RESOURCE).json()
    assert (resource["resource"], resource["authorization_servers"]) == (f"{origin}/mcp", [origin])
    methods = ["none", "client_secret_basic", "client_secret_post"]
    assert server == {
        "issuer": origin,
        "authorization_endpoint": f"{origin}/admin/oauth/authorize/",
        "token_endpoint": f"{origin}/oauth/token",
        "revocation_endpoint": f"{origin}/oauth/revoke",
        "registration_endpoint": f"{origin}/oauth/register",
        "response_types_supported": ["code"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "scopes_supported": ["read", "share", "write"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": methods,
        "revocation_endpoint_auth_methods_supported": methods,
        "client_id_metadata_document_supported": True,
        "authorization_response_iss_parameter_supported": True,
    }


def test_the_public_url_is_the_issuer_and_the_audience_whatever_the_host(settings, site, mia, app, call):
    public = settings.SGM_PUBLIC_URL = "https://sgm.example"
    settings.OAUTH2_PROVIDER = settings.OAUTH2_PROVIDER | {"OIDC_ISS_ENDPOINT": public}

    assert f'"{public}{RESOURCE}/mcp"' in site.post("/mcp").headers["WWW-Authenticate"]
    assert site.get(RESOURCE).json()["resource"] == f"{public}/mcp"
    assert site.get(SERVER).json()["token_endpoint"] == f"{public}/oauth/token"
    refused = sent_back(app.consent(mia, resource=f"{ORIGIN}/mcp"))
    assert (refused["error"], refused["iss"]) == ("invalid_target", public)
    assert call(app.connect(mia, resource=f"{public}/mcp"), host="127.0.0.1").status_code == 200


def test_no_document_names_a_host_that_is_not_allowed(site):
    assert site.get(SERVER, headers={"Host": "other.example"}).status_code == 400
