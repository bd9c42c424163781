"""However a connection ends, its tokens stop at once, and the sweep leaves nothing of it."""

import pytest
from oauth2_provider.models import AccessToken, Application, Grant, RefreshToken

from orgtree.models import Membership
from orgtree.people import actions as people
from orgtree.people.connections import disconnect
from orgtree.tenants.actions import delete_tenant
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


@pytest.mark.parametrize("end", ENDS)
def test_nothing_outlives_the_agent_token(acme, mia, app, call, let_pass, end):
    first, code = app.connect(mia), app.code(mia)
    tokens = app.refresh(first).json()
    assert call(tokens).status_code == 200

    ENDS[end](acme, mia.person)

    refusal = call(tokens)
    assert (refusal.status_code, "resource_metadata" in refusal.headers["WWW-Authenticate"]) == (401, True)
    assert error_of(app.refresh(tokens)) == error_of(app.exchange(code)) == (400, "invalid_grant")
    assert (call(first).status_code, error_of(app.refresh(first))) == (401, (400, "invalid_grant"))
    let_pass("1 minute")
    assert (rows_left(), live_tokens()) == (0, [])


@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
@pytest.mark.parametrize("holder", [0, 1], ids=["replaced", "newest"])
def test_revoking_any_of_its_tokens_ends_the_whole_connection(acme, mia, app, call, holder, kind):
    first = app.connect(mia)
    holders = [first, app.refresh(first).json(), app.refresh(first).json()]

    assert app.revoke(holders[holder][kind]).status_code == 200

    assert {(call(tokens).status_code, app.refresh(tokens).status_code) for tokens in holders} == {(401, 400)}
    assert (live_tokens(), len(acme.events(action="token.revoke"))) == ([], 1)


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
