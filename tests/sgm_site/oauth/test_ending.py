"""However a connection ends, its tokens stop at once, and the sweep leaves nothing of it."""

import pytest
from oauth2_provider.models import AccessToken, Application, Grant, RefreshToken

from orgtree.models import Membership
from orgtree.people import actions as people
from orgtree.people.connections import disconnect
from orgtree.tenants.actions import delete_tenant, set_suspended
from sgm_site.oauth.models import Connection
from tests.cast import TESTER
from tests.sgm_site.oauth.flow import App, error_of, live_tokens
from tests.sweeps import end_connections

ENDS = {
    "revoked": lambda acme, person: [acme.control.ok("DELETE", f"/tokens/{token.id}") for token in live_tokens()],
    "disconnected": lambda acme, person: [disconnect(people.enter(person, "acme")[1], t.id) for t in live_tokens()],
    "role narrowed": lambda acme, person: people.give_role(acme.admin, person, "member", ["workspace:writer"]),
    "person removed": lambda acme, person: people.remove_person(acme.admin, Membership.objects.get().id),
    "node deleted": lambda acme, person: acme.control.ok("DELETE", "/nodes/workspace:seo"),
    "tenant deleted": lambda acme, person: delete_tenant(TESTER, acme.tenant, "acme"),
}


def rows_left():
    tables = (Connection.objects, RefreshToken.objects, AccessToken.objects.exclude(user=None), Grant.objects)
    return sum(table.count() for table in tables)


@pytest.fixture
def let_pass(superuser_sql):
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


@pytest.mark.parametrize("end", ENDS)
def test_nothing_outlives_the_agent_token(acme, mia, app, call, let_pass, end):
    tokens, code = app.refresh(app.connect(mia)).json(), app.code(mia)
    assert call(tokens).status_code == 200

    ENDS[end](acme, mia.person)

    refusal = call(tokens)
    assert (refusal.status_code, "resource_metadata" in refusal.headers["WWW-Authenticate"]) == (401, True)
    assert error_of(app.refresh(tokens)) == error_of(app.exchange(code)) == (400, "invalid_grant")
    let_pass("1 minute")
    assert (rows_left(), live_tokens()) == (0, [])


def test_a_suspension_only_pauses_a_connection(acme, mia, app, call):
    tokens = app.connect(mia)

    set_suspended(TESTER, acme.tenant, True)
    end_connections()
    assert (call(tokens).status_code, app.refresh(tokens).status_code) == (401, 400)
    set_suspended(TESTER, acme.tenant, False)
    assert call(app.refresh(tokens).json()).status_code == 200


@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
def test_a_client_that_revokes_a_token_ends_its_connection(acme, mia, app, call, kind):
    tokens = app.connect(mia)

    assert app.revoke(tokens[kind]).status_code == 200

    assert (call(tokens).status_code, app.refresh(tokens).status_code, live_tokens()) == (401, 400, [])
    assert len(acme.events(action="token.revoke")) == 1


def test_a_consent_whose_code_is_never_used_is_revoked(mia, app, let_pass):
    app.connect(mia)
    app.code(mia)
    used, abandoned = live_tokens()

    end_connections()
    assert live_tokens() == [used, abandoned]
    let_pass("2 minutes")
    assert live_tokens() == [used]


def test_an_idle_connection_ends_and_then_its_client_is_forgotten(mia, app, let_pass):
    tokens = app.connect(mia)
    App.registered()

    let_pass("29 days")
    assert (app.refresh(tokens).status_code, Application.objects.count()) == (200, 2)
    let_pass("31 days")
    assert (rows_left(), live_tokens(), Application.objects.get().client_id) == (0, [], app.id)
    let_pass("31 days")
    assert (Application.objects.count(), AccessToken.objects.count()) == (0, 0)
