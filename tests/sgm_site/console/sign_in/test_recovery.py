import io
from functools import partial

import pytest
from django.core.management import call_command
from django.utils import timezone

from orgtree.errors import Forbidden
from orgtree.models import Ending, RecoverySecret
from orgtree.sign_in import recovery
from tests.cast import at_once
from tests.sgm_site.console.sign_in.steps import (
    LONG_NEXT,
    NEW,
    NEW_TWICE,
    ask_help,
    everything_stored,
    is_in,
    link_for,
    make_codes,
    recover,
    sign_in,
    with_code,
)
from tests.sgm_site.console.visitors import PASSWORD, Visitor, browser, words_of


@pytest.mark.parametrize("way", ["code", "link"])
def test_recovery_works_once_ends_other_sign_ins_and_lifts_a_lock_out(acme, admin, operator, way):
    link = link_for(operator)
    use = partial(recover, make_codes(admin)[0]) if way == "code" else lambda: browser().post(link, NEW_TWICE)
    assert [sign_in(password="forgotten").status_code for _ in range(5)][-1] == 429

    assert is_in(use().client)

    assert not is_in(admin.client)
    assert (is_in(sign_in(password=NEW).client), is_in(sign_in().client), is_in(use().client)) == (True, False, False)
    assert acme.events(action="account.recover", outcome="allowed")[-1].detail["step"] == f"used a {way}"


def test_the_other_codes_stay_until_new_ones_are_made(admin):
    old, new = make_codes(admin), make_codes(admin)

    assert [recover(code).status_code for code in (old[0], new[0], new[1], new[0])] == [400, 302, 302, 400]
    assert recover(new[2], next=LONG_NEXT)["Location"] == LONG_NEXT


def test_of_several_at_once_each_code_works_once(admin):
    codes = make_codes(admin)[:2]

    responses = at_once(*(partial(recover, code) for code in codes * 2))

    assert [response.status_code for response in responses].count(302) == 2
    assert RecoverySecret.objects.count() == 6


def test_a_refusal_does_not_say_whether_the_name_exists(admin, auditor):
    ottos = make_codes(auditor)[0]

    [answer] = {words_of(recover(ottos, name)) for name in ("ada", "nobody")}

    assert "do not match" in answer


def test_a_weak_or_mistyped_password_spends_nothing(admin):
    code = make_codes(admin)[0]

    assert "too short" in words_of(recover(code, new_password1="short", new_password2="short"))
    assert "differ" in words_of(recover(code, new_password2="something else again"))
    assert recover(code).status_code == 302


def test_whoever_knew_the_old_password_keeps_no_way_back(admin, operator):
    code, link = make_codes(admin)[0], link_for(operator)

    admin.submit("/admin/account/", old_password=PASSWORD, **NEW_TWICE)

    assert (recover(code).status_code, browser().get(link).status_code) == (400, 404)


def test_a_password_from_a_command_ends_the_old_one_but_a_first_one_ends_nothing(acme, operator, monkeypatch):
    monkeypatch.setenv("SGM_PASSWORD", PASSWORD)
    call_command("person", "add", "ada", "--tenant=acme", "--role=admin", stdout=io.StringIO())
    assert not Ending.objects.exists()
    link = link_for(operator)
    monkeypatch.setattr("getpass.getpass", lambda prompt: NEW)

    call_command("changepassword", "ada", stdout=io.StringIO())

    assert (browser().get(link).status_code, Ending.objects.get().facts) == (404, {"which": "password"})


def test_a_code_stands_in_for_the_password_or_the_app_but_not_both(app):
    first, second, *_ = app.recovery_codes

    assert [recover(first, code=code).status_code for code in ("", app.wrong_code(), second)] == [400] * 3
    assert is_in(recover(first, code=app.code()).client)
    assert not is_in(sign_in(password=NEW).client)
    assert is_in(with_code(second, NEW).client)


def test_a_link_does_not_get_round_the_second_factor(app, operator):
    def use(code):
        return browser().post(link_for(operator), NEW_TWICE | {"code": code}).status_code

    assert use("") == 400
    assert [use(app.wrong_code()) for _ in range(6)] == [400] * 5 + [429]
    assert use(app.recovery_codes[0]) == 302
    assert is_in(with_code(app.code(), NEW).client)


def test_a_link_is_not_stored_and_lapses(admin, operator, superuser_sql):
    replaced, link = link_for(operator), link_for(operator)
    assert link.split("/")[-2] not in everything_stored(superuser_sql)
    assert [browser().get(path).status_code for path in (replaced, link)] == [404, 200]

    RecoverySecret.objects.update(expires_at=timezone.now())

    assert browser().post(link, NEW_TWICE).status_code == 404


def test_a_tenants_admin_has_no_hold_on_any_account(admin, auditor):
    assert {ask_help(admin, "otto", lost).status_code for lost in ("password", "app")} == {403}
    for act in (recovery.issue_link, recovery.end_second_factor):
        with pytest.raises(Forbidden):
            act(admin.person, "otto")
    assert not RecoverySecret.objects.exists()


def test_an_operator_proves_who_they_are_and_helps_only_others(admin, operator):
    assert "not your password" in words_of(ask_help(operator, password="wrong"))
    assert "That is you" in words_of(ask_help(operator, "operator"))
    assert "No account" in words_of(ask_help(operator, "nobody"))
    assert not RecoverySecret.objects.exists()


def test_an_operator_ends_a_lost_second_factor_in_sight_of_each_tenant(acme, globex, app, operator):
    Visitor.of(globex, "ada", "auditor")

    assert "password alone" in words_of(ask_help(operator, lost="app"))

    assert is_in(sign_in().client)
    assert recover(app.recovery_codes[0]).status_code == 400
    for organization in (acme, globex):
        event = organization.events(action="account.second_factor")[-1]
        assert (event.actor_name, event.detail["name"], event.detail["on"]) == ("operator", "ada", False)
