"""A person's connected clients last only as long as there is reason to believe in the person."""

import io
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db.models import F

from orgtree.sign_in.groups import map_group
from orgtree.tenants.actions import set_suspended
from sgm_site.oauth import consent
from tests.cast import TESTER
from tests.sgm_site.console.sign_in import steps
from tests.sgm_site.console.sign_in.steps import NEW, NEW_TWICE, link_for, make_codes, recover
from tests.sgm_site.console.visitors import PASSWORD, Visitor, browser, words_of
from tests.sgm_site.oauth.conftest import call  # noqa: F401
from tests.sgm_site.oauth.flow import App, error_of, live_tokens, person_in
from tests.sweeps import end_connections

INVALID_GRANT = (400, "invalid_grant")


@pytest.fixture
def notes():
    return App.registered()


@pytest.fixture
def sam(acme, provider):
    """The answer to a sign-in through the provider, which has the browser as a visitor does."""
    map_group(acme.admin, "staff", "member", ["workspace:seo"])
    return provider.sign_in("sam", groups=["staff"])


def let_pass(**time):
    User.objects.update(last_login=F("last_login") - timedelta(**time))


def test_a_connection_ends_a_week_after_the_provider_last_vouched(acme, admin, sam, notes, call):  # noqa: F811
    assert "do not sign in to SGM for 7 days" in words_of(notes.ask(sam))
    theirs, by_password = notes.connect(sam), notes.connect(admin)
    let_pass(days=6, hours=23)
    end_connections()
    theirs = notes.refresh(theirs).json()
    assert call(theirs).status_code == 200

    let_pass(hours=1)

    assert (call(theirs).status_code, error_of(notes.refresh(theirs))) == (401, INVALID_GRANT)
    end_connections()
    assert [token.person_id for token in live_tokens()] == [admin.person.pk]
    assert call(notes.refresh(by_password).json()).status_code == 200


@pytest.mark.parametrize(("claims", "status"), [({"groups": ["staff"]}, 200), ({"hasgroups": True}, 400)])
def test_only_a_sign_in_that_succeeds_renews_it(provider, sam, notes, claims, status):
    tokens = notes.connect(sam)
    let_pass(days=6)
    provider.sign_in("sam", **claims)
    let_pass(days=6)

    assert notes.refresh(tokens).status_code == status


def test_the_time_is_a_setting(sam, notes, settings):
    tokens = notes.connect(sam)
    let_pass(days=2)
    settings.SGM_OIDC_SIGN_IN_DAYS = 2

    assert error_of(notes.refresh(tokens)) == INVALID_GRANT


@pytest.mark.parametrize("way", ["code", "link", "command"])
def test_a_recovered_password_ends_them_in_every_tenant(acme, globex, admin, operator, notes, monkeypatch, way):
    Visitor.of(globex, "ada", "admin")
    hers = [notes.connect(admin, workspace=f"{tenant}/workspace:seo") for tenant in ("acme", "globex")]
    unused_code, other = notes.code(admin), person_in(acme, "max", "member", "workspace:seo")
    notes.connect(other)
    set_suspended(TESTER, globex.tenant, True)

    if way == "code":
        recover(make_codes(admin)[0])
    elif way == "link":
        browser().post(link_for(operator), NEW_TWICE)
    else:
        monkeypatch.setattr("getpass.getpass", lambda prompt: NEW)
        call_command("changepassword", "ada", stdout=io.StringIO())

    set_suspended(TESTER, globex.tenant, False)
    assert [token.person_id for token in live_tokens()] == [other.person.pk]
    assert {error_of(answer) for answer in (*map(notes.refresh, hers), notes.exchange(unused_code))} == {INVALID_GRANT}


def test_someone_who_knows_their_password_keeps_them(admin, notes):
    tokens = notes.connect(admin)

    steps.App(admin)
    admin.submit("/admin/account/", old_password=PASSWORD, **NEW_TWICE)

    assert notes.refresh(tokens).status_code == 200


def test_a_consent_that_a_recovery_overtakes_connects_nothing(admin, notes, monkeypatch):
    workspaces = consent._workspaces
    monkeypatch.setattr(consent, "_workspaces", lambda person: User.objects.update(password="!") and workspaces(person))

    assert (notes.consent(admin).status_code, live_tokens()) == (400, [])


def test_a_code_used_twice_ends_what_it_gave(acme, admin, notes, call):  # noqa: F811
    code = notes.code(admin)
    tokens = notes.refresh(notes.exchange(code).json()).json()
    assert (error_of(App.registered().exchange(code)), call(tokens).status_code) == (INVALID_GRANT, 200)

    assert error_of(notes.exchange(code)) == INVALID_GRANT

    assert (call(tokens).status_code, error_of(notes.refresh(tokens)), live_tokens()) == (401, INVALID_GRANT, [])
    assert [event.reason for event in acme.events(outcome="denied")] == ["a code was used twice"]
