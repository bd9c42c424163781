"""What opened an account or a connection at the backup, and no longer did afterwards, does not after a restore."""

import pytest
from django.contrib.auth.models import User

from orgtree.sign_in import second_factor
from tests.sgm_site.console.sign_in import steps
from tests.sgm_site.console.visitors import PASSWORD
from tests.sgm_site.oauth.flow import App, person_in


@pytest.fixture
def ada(acme):
    person = User.objects.create_user("ada", password=PASSWORD)
    return person_in(acme, person.username, "admin")


def can_sign_in(password=PASSWORD):
    return steps.is_in(steps.sign_in(password=password).client)


def test_an_unchanged_account_keeps_its_password_and_codes_but_signs_in_again(ada, back_up, replay):
    codes = steps.make_codes(ada)
    back_up()()

    replay()

    assert (steps.is_in(ada.client), can_sign_in()) == (False, True)
    assert steps.recover(codes[0]).status_code == 302


def test_a_replaced_password_and_the_code_that_replaced_it_stay_ended(ada, back_up, replay):
    codes, restore = steps.make_codes(ada), back_up()
    assert steps.recover(codes[0]).status_code == 302
    restore()

    assert "sgm changepassword ada" in replay()

    assert (can_sign_in(), steps.recover(codes[0]).status_code) == (False, 400)


def test_replaced_recovery_codes_stay_ended_and_the_password_stays(ada, back_up, replay):
    codes, restore = steps.make_codes(ada), back_up()
    steps.make_codes(ada)
    restore()

    replay()

    assert (can_sign_in(), steps.recover(codes[0]).status_code) == (True, 400)


def test_a_password_does_not_outlive_the_second_factor_that_was_added_to_it(ada, back_up, replay):
    restore = back_up()
    steps.App(ada)
    restore()

    replay()

    assert not can_sign_in()


def test_a_second_factor_that_was_turned_off_stays_off_and_opens_nothing(ada, back_up, replay):
    steps.App(ada)
    restore = back_up()
    second_factor.turn_off(ada.person)
    restore()

    replay()

    assert (second_factor.is_on(ada.person), can_sign_in()) == (False, False)


def test_a_spent_refresh_token_stays_spent_and_an_idle_client_goes_on(ada, back_up, replay):
    app = App.registered()
    busy, idle = app.connect(ada), app.connect(ada)
    restore = back_up()
    assert app.refresh(busy).status_code == 200
    restore()

    replay()

    assert [app.refresh(tokens).status_code for tokens in (busy, idle)] == [400, 200]
