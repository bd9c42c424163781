from urllib.parse import parse_qs, urlsplit

import pytest
from django.test import Client

from orgtree.models import Tenant
from tests.sgm_site.console.visitors import text_of, words_of
from tests.sgm_site.oauth.flow import CALLBACK, ORIGIN, App, live_tokens, person_in, sent_back, stranger


def offered(response):
    return [value for value, _ in response.context["form"].fields["workspace"].choices]


def test_a_stranger_is_sent_to_sign_in_and_back(app):
    location = urlsplit(stranger().get(app.url())["Location"])

    assert (location.path, parse_qs(location.query)["next"]) == ("/admin/login/", [app.url()])


def test_the_page_says_who_asks_and_where_access_goes(mia):
    uri = "https://notes.example/back"
    app = App.registered(client_name="<b>Notes</b>", redirect_uris=[uri])

    page = app.ask(mia, redirect_uri=uri)

    assert "calls itself <b>Notes</b> asks to use SGM as mia" in words_of(page)
    assert "Access will go to notes.example" in words_of(page)
    assert "<b>" not in text_of(page)
    assert (page["X-Frame-Options"], page["Content-Security-Policy"]) == ("DENY", "frame-ancestors 'none'")
    assert live_tokens() == []


def test_consent_makes_an_agent_token_pinned_to_the_person(acme, mia, app):
    answer = sent_back(app.consent(mia, "acme/workspace:writer", "read"))

    assert (answer.keys(), answer["state"], answer["iss"]) == ({"code", "state", "iss"}, "s1", ORIGIN)
    [token] = [token for token in acme.control.ok("GET", "/tokens")["results"] if token["name"].startswith("Notes")]
    assert (token["role"], token["home"], token["read_only"]) == ("agent", "workspace:writer", True)
    assert token["user"] == f"person:{mia.person.pk}"


def test_the_workspaces_of_every_tenant_that_is_open_are_offered(acme, globex, mia, app):
    person_in(globex, "mia", "lead", "team:labs")
    own = ["acme/workspace:seo", "acme/workspace:writer"]

    assert offered(app.ask(mia)) == [*own, "globex/workspace:spy"]
    globex.control.ok("PATCH", "/nodes/team:labs", {"archived": True})
    assert offered(app.ask(mia)) == own
    Tenant.objects.filter(slug="acme").update(suspended=True)
    assert offered(app.ask(mia)) == []


def test_a_person_with_no_workspace_is_told_whom_to_ask(acme, app):
    otto = person_in(acme, "otto", "auditor")

    page = app.ask(otto)

    assert "You have no workspace to connect. Ask an admin" in words_of(page)
    assert 'name="allow"' not in text_of(page)
    assert (app.consent(otto).status_code, live_tokens()) == (400, [])


@pytest.mark.parametrize(
    "choices",
    [
        {"workspace": "acme/workspace:closer"},
        {"workspace": "globex/workspace:seo"},
        {"workspace": "acme/team:growth"},
        {"workspace": "\0"},
        {"access": "control"},
        {"access": "write", "scope": "read"},
        {"access": "share", "scope": "read"},
    ],
)
def test_only_what_is_offered_can_be_chosen(mia, globex, app, choices):
    assert (app.consent(mia, **choices).status_code, live_tokens()) == (400, [])


def test_sharing_is_offered_to_a_client_that_asks_to_write_in_a_team(acme, mia, app):
    def levels(person, scope=None):
        access = app.ask(person, scope=scope).context["form"].fields["access"]
        return [value for value, _ in access.choices], access.initial

    for scope in (None, "read write", "write", "read write share", "share"):
        assert levels(mia, scope) == (["read", "write", "share"], "write"), scope
    assert levels(mia, "read") == (["read"], "read")
    assert levels(person_in(acme, "sol", "member", "workspace:solo")) == (["read", "write"], "write")
    assert "acme / seo (team growth)" in words_of(app.ask(mia))

    refused = app.consent(person_in(acme, "ada", "admin"), "acme/workspace:solo", "share")
    assert (refused.status_code, "is in no team" in words_of(refused), live_tokens()) == (400, True, [])


def test_a_denial_goes_back_to_the_client_and_makes_nothing(mia, app):
    assert sent_back(app.consent(mia, button="deny")) == {"error": "access_denied", "state": "s1", "iss": ORIGIN}
    assert live_tokens() == []


def test_consent_is_never_skipped(mia, app):
    app.connect(mia)

    assert app.ask(mia, approval_prompt="auto", prompt="none").status_code == 200


def test_another_site_cannot_post_the_form(mia, app):
    cookies, mia.client = mia.client.cookies, Client(enforce_csrf_checks=True, headers={"Host": "localhost"})
    mia.client.cookies = cookies

    assert (app.consent(mia).status_code, live_tokens()) == (403, [])


def test_a_request_that_breaks_a_rule_goes_back_with_an_error(mia, app):
    for changes, error in [
        ({"code_challenge": None}, "invalid_request"),
        ({"code_challenge": "short"}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"code_challenge_method": None}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"response_type": "code token"}, "unauthorized_client"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
        ({"resource": ORIGIN}, "invalid_target"),
        ({"resource": [f"{ORIGIN}/mcp", f"{ORIGIN}/api/v1"]}, "invalid_target"),
    ]:
        for response in (app.ask(mia, **changes), app.consent(mia, **changes)):
            answer = sent_back(response)
            assert (answer["error"], answer["state"], answer["iss"]) == (error, "s1", ORIGIN), changes

    assert live_tokens() == []


def test_an_unknown_client_or_address_gets_a_page_and_no_redirect(mia, app):
    others = ["https://other.example/callback", f"{CALLBACK}/more", "http://127.0.0.1:x/callback", "javascript:0"]

    for changes in [{"client_id": "nobody"}, {"client_id": None}, *({"redirect_uri": uri} for uri in others)]:
        for response in (app.ask(mia, **changes), app.consent(mia, button="deny", **changes)):
            assert (response.status_code, "cannot connect" in text_of(response)) == (400, True), changes


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::1]"])
def test_a_loopback_address_may_have_any_port(mia, host):
    app, uri = App.registered(redirect_uris=[f"http://{host}/back"]), f"http://{host}:50123/back"

    response = app.consent(mia, redirect_uri=uri)

    assert response["Location"].startswith(f"{uri}?code=")
    assert app.exchange(sent_back(response)["code"], redirect_uri=uri).status_code == 200


def test_an_editor_may_use_its_own_scheme(mia):
    app = App.registered(redirect_uris=["cursor://editor/callback"])

    assert "a program on this computer, at cursor://editor" in words_of(app.ask(mia, redirect_uri=None))
    assert app.consent(mia, redirect_uri=None)["Location"].startswith("cursor://editor/callback?code=")
