import base64
import logging

import pytest
from django.db.backends.utils import CursorWrapper
from django.utils import timezone
from oauth2_provider.models import AccessToken, Grant

from tests.cast import Api, at_once
from tests.sgm_site.oauth.flow import (
    CALLBACK,
    ORIGIN,
    VERIFIER,
    App,
    error_of,
    person_in,
    post_form,
    register,
)

INVALID_GRANT = (400, "invalid_grant")


def result(response):
    assert response.status_code == 200, response.content
    return response.json()["result"]


def commits(call, tokens):
    return not result(call(tokens, "commit_memory", content="A note"))["isError"]


def test_a_connected_client_keeps_its_persons_memories_apart(acme, mia, app, call):
    hers, his = app.connect(mia), app.connect(person_in(acme, "max", "member", "workspace:seo"))

    memory = result(call(hers, "commit_memory", content="Prefers trains"))["structuredContent"]

    assert (memory["namespace"], memory["scope"]["user"]) == ("workspace:seo", f"person:{mia.person.pk}")
    assert [len(result(call(tokens))["structuredContent"]["results"]) for tokens in (hers, his)] == [1, 0]


@pytest.mark.parametrize(("access", "scope"), [("read", "read"), ("write", "read write")])
def test_the_scope_is_the_persons_choice(mia, app, call, access, scope):
    first = app.exchange(app.code(mia, access=access, scope="read write"), scope="read write").json()
    second = app.refresh(first).json()

    assert (first["scope"], second["scope"]) == (scope, scope)
    assert commits(call, second) == (access == "write")


def test_a_refresh_may_narrow_the_scope_and_never_widen_it(mia, app, call):
    narrowed = app.refresh(app.connect(mia), scope="read").json()

    assert (narrowed["scope"], commits(call, narrowed)) == ("read", False)
    assert app.refresh(narrowed, scope="read write").json()["scope"] == "read"


@pytest.mark.parametrize(
    ("level", "asked", "asked_again", "shares"),
    [
        ("share", "read write share", None, True),
        ("share", "read write share", "share", True),
        ("share", "read write share", "read write", False),
        ("share", "read write", "read write", True),
        ("write", "read write share", "read write share", False),
    ],
)
def test_a_refresh_may_give_up_sharing_and_never_gain_it(acme, mia, app, call, level, asked, asked_again, shares):
    tokens = app.refresh(app.connect(mia, access=level, scope=asked), scope=asked_again).json()

    assert not result(call(tokens, "commit_memory", content="A note", scope="TEAM"))["isError"]

    assert len(acme.agent("seo").ok("POST", "/recall", {})["results"]) == shares


@pytest.mark.parametrize("asked", ["read write offline_access", "openid email", "offline_access", "share write read"])
def test_scopes_that_are_unknown_or_were_not_granted_are_ignored(mia, app, call, asked):
    first = app.exchange(app.code(mia, scope=asked), scope=asked).json()
    second = app.refresh(first, scope=asked).json()

    assert (first["scope"], second["scope"], commits(call, second)) == ("read write", "read write", True)


def test_an_unknown_scope_does_not_widen_a_request(mia, app):
    assert app.consent(mia, access="write", scope="read offline_access").status_code == 400
    assert app.connect(mia, access="read", scope="read offline_access")["scope"] == "read"


def test_consents_of_one_person_to_one_client_never_mix(acme, globex, mia, app, call):
    person_in(globex, "mia", "member", "workspace:seo")
    homes = ["acme/workspace:seo", "globex/workspace:seo", "acme/workspace:writer"]
    codes = [app.code(mia, workspace=home) for home in homes]
    tokens = [app.refresh(app.exchange(code).json()).json() for code in reversed(codes)][::-1]

    memories = [result(call(each, "commit_memory", content="x"))["structuredContent"] for each in tokens]
    app.revoke(tokens[0]["refresh_token"])

    assert [f"{memory['scope']['organization']}/{memory['namespace']}" for memory in memories] == homes
    assert [call(each).status_code for each in tokens] == [401, 200, 200]


def test_a_code_needs_its_verifier_client_address_and_resource_and_works_once(mia, app):
    code = app.code(mia)

    assert error_of(app.exchange(code, code_verifier="w" * 43)) == INVALID_GRANT
    assert error_of(app.exchange(code, code_verifier=None)) == (400, "invalid_request")
    assert error_of(App.registered().exchange(code)) == INVALID_GRANT
    assert error_of(app.exchange(code, redirect_uri=f"{CALLBACK}2")) == (400, "invalid_request")
    assert error_of(app.exchange(code, resource="https://other.example/mcp")) == (400, "invalid_target")
    answers = at_once(lambda: app.exchange(code), lambda: app.exchange(code))
    assert sorted(answer.status_code for answer in answers) == [200, 400]
    assert AccessToken.objects.filter(user=mia.person).count() == 1


def test_codes_and_tokens_expire(mia, app, call, superuser_sql):
    tokens, code = app.connect(mia), app.code(mia)
    Grant.objects.update(expires=timezone.now())
    AccessToken.objects.update(expires=timezone.now())

    assert (error_of(app.exchange(code)), call(tokens).status_code) == (INVALID_GRANT, 401)
    tokens = app.refresh(tokens).json()
    assert call(tokens).status_code == 200
    superuser_sql.execute("UPDATE oauth2_provider_accesstoken SET expires = now() - interval '30 days'")
    assert error_of(app.refresh(tokens)) == INVALID_GRANT


def test_another_client_can_neither_refresh_nor_revoke(mia, app, call):
    tokens, other = app.connect(mia), App.registered()

    assert error_of(other.refresh(tokens)) == INVALID_GRANT
    assert other.revoke(tokens["access_token"]).status_code == 200
    assert call(tokens).status_code == 200


def test_a_token_opens_no_other_resource(mia, app, call):
    tokens = app.connect(mia, resource=None)

    assert call(tokens).status_code == 200
    assert call(tokens, host="127.0.0.1:9").status_code == 401
    assert call({"access_token": tokens["refresh_token"]}).status_code == 401
    assert Api(tokens["access_token"]).request("POST", "/recall", {}).status_code == 401
    assert error_of(app.refresh(tokens, resource=f"{ORIGIN}/api/v1")) == (400, "invalid_target")
    for resources in ([], [ORIGIN], ["https://other.example/mcp"]):
        AccessToken.objects.update(resource=resources)
        assert call(tokens).status_code == 401, resources


def test_there_is_no_other_grant(mia, app):
    code = app.code(mia)

    for grant in ("password", "client_credentials", "urn:ietf:params:oauth:grant-type:device_code", "openid"):
        assert error_of(app.exchange(code, grant_type=grant))[0] == 400, grant


def test_a_client_with_a_secret_must_show_it(mia):
    client = register(token_endpoint_auth_method="client_secret_basic").json()
    app = App(client["client_id"])
    code = app.code(mia)
    basic = "Basic " + base64.b64encode(f"{app.id}:{client['client_secret']}".encode()).decode()

    assert error_of(app.exchange(code)) == error_of(app.exchange(code, client_secret="x")) == (401, "invalid_client")
    form = {"grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER}
    other = {"client_id": App.registered().id}
    assert post_form("/oauth/token", form | other, Authorization=basic).status_code in (400, 401)
    tokens = post_form("/oauth/token", form, Authorization=basic).json()
    assert app.refresh(tokens, client_secret=client["client_secret"]).status_code == 200


def test_no_secret_is_stored_or_logged(mia, call, caplog, superuser_sql):
    caplog.set_level(logging.DEBUG)
    client = register(token_endpoint_auth_method="client_secret_post").json()
    app, proof = App(client["client_id"]), {"client_secret": client["client_secret"]}
    code = app.code(mia)
    first = app.exchange(code, **proof).json()
    second = app.refresh(first, **proof).json()
    assert (call(second).status_code, call(first).status_code) == (200, 200)

    tables = superuser_sql.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
    kept = caplog.text + str(
        [superuser_sql.execute(f"SELECT t::text FROM {table} t").fetchall() for (table,) in tables]
    )

    secrets = [tokens[kind] for tokens in (first, second) for kind in ("access_token", "refresh_token")]
    secrets += [code, client["client_secret"], client["registration_access_token"]]
    assert app.id in kept
    assert [secret for secret in secrets if secret in kept] == []


def test_an_oauth_token_costs_one_round_trip_more_than_a_static_one(acme, mia, app, call, monkeypatch):
    """/mcp runs on other threads than the test, so the count is taken on every connection."""
    static, connected = {"access_token": acme.agent("seo", user="ann").secret}, app.connect(mia)
    statements, execute = [], CursorWrapper.execute
    monkeypatch.setattr(CursorWrapper, "execute", lambda *given: statements.append(given[1]) or execute(*given))

    def statements_of(tokens):
        assert commits(call, tokens)  # a token's first use is recorded
        statements.clear()
        assert len(result(call(tokens, query="note"))["structuredContent"]["results"]) == 1
        return statements.copy()

    plain, with_oauth = statements_of(static), statements_of(connected)

    assert "orgtree_token" in plain[0]
    assert not any("oauth" in statement for statement in plain)
    assert len(with_oauth) == len(plain) + 1
