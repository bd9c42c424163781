"""The one REST route that a connected client may call."""

import re

from oauth2_provider.models import AccessToken

from memories.api import urls as memories_urls
from orgtree import urls as orgtree_urls
from sgm_site.web.senders import Credential
from tests.cast import FORBIDDEN, Api
from tests.sgm_site.oauth.flow import live_tokens, person_in


def test_a_connected_client_is_given_its_own_persons_context(acme, mia, app, call, site):
    hers, his = app.connect(mia), app.connect(person_in(acme, "max", "member", "workspace:seo"), access="read")
    call(hers, "commit_memory", content="Prefers trains", pinned=True)

    def given(tokens, path):
        answer = site.post(path, json={}, headers={"Authorization": f"Bearer {tokens['access_token']}"})
        return [memory["content"] for memory in answer.json()["results"]]

    assert given(hers, "/api/v1/context") == given(hers, "/api/v1/context/") == ["Prefers trains"]
    assert given(his, "/api/v1/context") == []
    assert Credential(f"Bearer {hers['access_token']}").find_tenant() == acme.tenant.pk  # so it queues as the tenant


def test_the_headers_and_the_rate_limit_hold(acme, mia, app, settings):
    api = Api(app.connect(mia)["access_token"])

    api.context(project="shop").ok("POST", "/context", {})
    assert [event.detail["project"] for event in acme.events(action="context")] == ["shop"]
    assert api.context(user="max").request("POST", "/context", {}).content == FORBIDDEN
    settings.SGM_RATE_LIMIT = 1
    assert [api.request("POST", "/context", {}).status_code for _ in range(2)] == [200, 429]


def test_a_token_that_does_not_work_gets_the_usual_401(acme, mia, app):
    def refusal(secret):
        response = Api(secret).request("POST", "/context", {})
        return response.status_code, response["WWW-Authenticate"], response.content

    for_another_server = app.connect(mia)
    AccessToken.objects.update(resource=["https://other.example/mcp"])
    revoked = app.connect(mia)
    acme.control.ok("DELETE", f"/tokens/{live_tokens()[-1].id}")

    for secret in (for_another_server["access_token"], revoked["access_token"], app.connect(mia)["refresh_token"]):
        assert refusal(secret) == refusal("sgm_unknown")


def test_no_other_route_takes_the_token(mia, app):
    api = Api(app.connect(mia)["access_token"])
    routes = [str(route.pattern) for route in (*memories_urls.urlpatterns, *orgtree_urls.urlpatterns)]
    paths = ["/" + re.sub("<.*?>", "context", route) for route in routes]

    assert {path for path in paths if api.request("POST", path, {}).status_code != 401} == {"/context", "/context/"}
