"""When signing in cannot go on, the page says why, and what to do."""

import io
import time

import pytest
from allauth.mfa.models import Authenticator
from cryptography.fernet import Fernet
from django.core.management import call_command

from orgtree import digests
from orgtree.people.actions import enter, invite
from orgtree.sign_in import second_factor
from sgm_site.console.sign_in import own_proofs
from tests.sgm_site.console.sign_in.steps import (
    NEW_TWICE,
    code_for,
    is_in,
    link_for,
    recover,
    sign_in,
    with_code,
)
from tests.sgm_site.console.tabs import Tab, forms_in
from tests.sgm_site.console.visitors import PASSWORD, browser, shown_once, words_of
from tests.sgm_site.oauth.flow import App

ON = "/admin/account/second-factor/"


@pytest.fixture
def lose_key(monkeypatch):
    def lose_key():
        other = Fernet(Fernet.generate_key())
        monkeypatch.setattr(digests, "cipher", lambda purpose: other)

    return lose_key


@pytest.fixture
def wait(monkeypatch):
    def wait(minutes):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + minutes * 60)

    return wait


def scan(visitor):
    tab = Tab.of(visitor, ON)
    return lambda: tab.send(password=PASSWORD, code=code_for(shown_once(tab.response, "secret")))


def test_a_lost_key_is_explained_wherever_a_code_is_asked_for(acme, admin, operator, app, lose_key):
    link, code = link_for(operator), app.code()
    lose_key()

    for response in (
        with_code(code),
        with_code("a recovery code of the lost key"),
        recover(app.recovery_codes[0], code=code),
        browser().post(link, NEW_TWICE | {"code": code}),
        admin.post(f"{ON}off/", password=PASSWORD, code=code),
        admin.post("/admin/account/recovery-codes/", password=PASSWORD, code=code),
    ):
        assert (response.status_code, "sgm second_factor_off ada" in words_of(response)) == (409, True)

    assert Authenticator.objects.get().data["wrong"] == 0
    assert acme.events(action="account.sign_in")[0].reason == "the second factor's secret key is lost"
    call_command("second_factor_off", "ada", stdout=io.StringIO())
    assert is_in(sign_in().client)


def test_what_was_begun_under_a_lost_key_is_begun_again(admin, provider, lose_key):
    client, turn_on = browser(), scan(admin)
    answer = provider.answer(client.post("/admin/sso/")["Location"], "u1")
    lose_key()

    assert "Sign in again" in words_of(client.get(answer))
    assert own_proofs.SCAN_AGAIN in words_of(turn_on())


def test_a_second_factor_can_be_added_after_a_long_time_on_the_page(admin, wait):
    turn_on = scan(admin)
    wait(55)

    assert "Your second factor is on" in words_of(turn_on())


@pytest.mark.parametrize(("minutes", "another_tab"), [(61, False), (11, True)])
def test_a_key_that_has_been_replaced_is_said_to_be(admin, wait, minutes, another_tab):
    turn_on = scan(admin)
    wait(minutes)
    if another_tab:
        admin.page(ON)

    page = turn_on()

    assert (own_proofs.SCAN_AGAIN in words_of(page), "clock" in words_of(page)) == (True, False)
    assert not second_factor.is_on(admin.person)
    Tab(admin.client, page).send(password=PASSWORD, code=code_for(shown_once(page, "secret")))
    assert second_factor.is_on(admin.person)


@pytest.mark.parametrize("page", ["consent", "invitation"])
def test_the_wrong_person_can_sign_out_and_the_right_one_goes_on(admin, auditor, page):
    secret = invite(enter(admin.person, "acme")[1], "Sam", "auditor")
    url = App.registered().url(state="s" * 2000) if page == "consent" else f"/admin/join/{secret}/"
    action, values = forms_in(auditor.page(url))[0]

    sign_in_page = auditor.client.post(action, values, follow=True)

    assert not is_in(auditor.client)
    assert Tab(auditor.client, sign_in_page).send(follow=False, username="ada", password=PASSWORD)["Location"] == url
