"""Terminals and hooks share one credential, and each refreshes it when it needs to."""

import pytest
from django.utils import timezone
from oauth2_provider.models import AccessToken, RefreshToken

from orgtree.tenants.actions import set_suspended
from sgm_site.oauth import connections, validator
from tests.cast import TESTER, at_once
from tests.sgm_site.oauth.flow import error_of, live_tokens

INVALID_GRANT = (400, "invalid_grant")
PAUSES = {
    "suspended": lambda acme, is_on: set_suspended(TESTER, acme.tenant, is_on),
    "archived": lambda acme, is_on: acme.control.ok("PATCH", "/nodes/team:growth", {"archived": is_on}),
}


def test_a_refresh_gives_new_tokens_and_ends_no_access_token(mia, app, call):
    first = app.connect(mia)
    second = app.refresh(first).json()
    third = app.refresh(second).json()

    assert len({tokens["refresh_token"] for tokens in (first, second, third)}) == 3
    assert [call(tokens).status_code for tokens in (first, second, third)] == [200, 200, 200]


@pytest.mark.parametrize("apart", ["5 minutes", "6 days"])
def test_two_holders_of_one_refresh_token_both_go_on(mia, app, call, let_pass, apart):
    shared = app.connect(mia)
    early = app.refresh(app.refresh(shared).json()).json()
    let_pass(apart)
    holders = [early, app.refresh(shared).json()]

    for _ in range(3):
        let_pass("20 days")
        holders = [app.refresh(tokens).json() for tokens in holders]
        assert [call(tokens).status_code for tokens in holders] == [200, 200]
    assert (RefreshToken.objects.count(), AccessToken.objects.exclude(user=None).count()) == (6, 6)


def test_refreshes_that_race_all_succeed(mia, app, call):
    shared = app.connect(mia)

    answers = at_once(*[lambda: app.refresh(shared)] * 3)

    assert [call(app.refresh(answer.json()).json()).status_code for answer in answers] == [200, 200, 200]


def test_a_refresh_token_that_comes_a_week_after_its_first_use_ends_the_connection(acme, mia, app, call, let_pass):
    first = app.connect(mia)
    app.refresh(first)
    let_pass("6 days")
    latest = app.refresh(first).json()  # which does not begin the week again
    let_pass("1 day")
    latest = app.refresh(latest).json()

    assert error_of(app.refresh(first)) == INVALID_GRANT

    assert (call(latest).status_code, error_of(app.refresh(latest)), live_tokens()) == (401, INVALID_GRANT, [])
    assert [event.reason for event in acme.events(outcome="denied")] == ["an outdated refresh token was used"]


def test_what_an_earlier_release_spent_stays_spent(mia, app, call):
    first = app.connect(mia)
    second = app.refresh(first).json()
    spent = RefreshToken.objects.get(token_checksum=connections.checksum(first["refresh_token"]))
    RefreshToken.objects.filter(pk=spent.pk).update(revoked=timezone.now(), access_token=None)

    assert (error_of(app.refresh(first)), call(first).status_code) == (INVALID_GRANT, 401)
    assert call(app.refresh(second).json()).status_code == 200


def test_a_busy_holder_fills_no_table_and_pushes_out_no_quiet_one(mia, app, monkeypatch):
    monkeypatch.setattr(connections, "MAX_REFRESH_TOKENS", 4)
    shared = app.connect(mia)
    quiet, busy = app.refresh(shared).json(), shared

    for _ in range(6):
        busy = app.refresh(busy).json()

    assert RefreshToken.objects.count() == 4
    assert [app.refresh(tokens).status_code for tokens in (quiet, busy)] == [200, 200]


def test_refreshes_are_limited(mia, app, call, monkeypatch):
    monkeypatch.setattr(validator, "REFRESHES_A_MINUTE", 1)
    tokens = app.refresh(app.connect(mia)).json()

    assert error_of(app.refresh(tokens)) == (429, "temporarily_unavailable")
    assert call(tokens).status_code == 200


@pytest.mark.parametrize("pause", PAUSES)
def test_a_pause_spends_nothing(acme, mia, app, call, let_pass, pause):
    tokens, revoked, code = app.connect(mia), app.connect(mia), app.code(mia)
    acme.control.ok("DELETE", f"/tokens/{live_tokens()[1].id}")

    PAUSES[pause](acme, True)
    assert error_of(app.refresh(revoked)) == INVALID_GRANT
    let_pass("1 second")
    for answer in (app.refresh(tokens), app.exchange(code)):
        assert (*error_of(answer), answer["Retry-After"]) == (503, "temporarily_unavailable", "60")
    assert call(tokens).status_code == 401
    PAUSES[pause](acme, False)

    assert call(app.exchange(code).json()).status_code == 200
    let_pass("8 days")
    assert call(app.refresh(tokens).json()).status_code == 200
