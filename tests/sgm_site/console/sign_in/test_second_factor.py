import base64
import io
import time
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import pytest
from django.core.management import CommandError, call_command

from orgtree.errors import Invalid
from orgtree.people.actions import enter, invite
from orgtree.sign_in import second_factor
from sgm_site.console.sign_in.password import HALFWAY_SECONDS
from tests.cast import at_once
from tests.sgm_site.console.sign_in.steps import (
    LONG_NEXT,
    NEW,
    NEW_TWICE,
    App,
    everything_stored,
    is_in,
    sign_in,
    with_code,
)
from tests.sgm_site.console.visitors import PASSWORD, Visitor, browser, shown_once

ON, OFF = "/admin/account/second-factor/", "/admin/account/second-factor/off/"


def test_the_password_alone_opens_nothing(acme, globex, app):
    secret = invite(enter(Visitor.of(globex, "greta", "admin").person, "globex")[1], "Ada", "admin")
    client = sign_in().client

    assert client.post(f"/admin/join/{secret}/").status_code == 400  # as for any stranger with no name
    assert not is_in(client)
    assert acme.events(action="account.sign_in") == []
    assert [event.detail["step"] for event in acme.events(action="account.password")] == ["accepted; a code is needed"]
    assert browser().post("/admin/login/code/", {"code": app.wrong_code()})["Location"] == "/admin/login/"


def test_a_code_signs_in_once_and_keeps_the_destination(acme, app):
    code = app.code()

    response = with_code(f"{code[:3]} {code[3:]}", next=LONG_NEXT)

    assert (response["Location"], is_in(response.client)) == (LONG_NEXT, True)
    assert acme.events(action="account.sign_in")[0].detail["second_factor"] == "app"
    assert [with_code(used).status_code for used in (code, app.first)] == [400, 400]


@pytest.mark.parametrize(("seconds_late", "works"), [(-60, False), (-30, True), (30, True), (60, False)])
def test_the_code_of_rfc_6238_works_one_step_early_or_late(admin, monkeypatch, seconds_late, works):
    monkeypatch.setattr(second_factor, "time", SimpleNamespace(time=lambda: 1234567890 + seconds_late))

    with suppress(Invalid):
        second_factor.turn_on(admin.person, base64.b32encode(b"12345678901234567890").decode(), "005924")

    assert second_factor.is_on(admin.person) == works


def test_a_recovery_code_stands_in_for_the_app_once(app):
    assert [with_code(app.recovery_codes[0].upper()).status_code for _ in range(2)] == [302, 400]


def test_of_several_at_once_with_one_code_one_gets_in(app):
    for code in (app.code(), app.recovery_codes[0]):
        responses = at_once(*[partial(with_code, code)] * 3)
        assert sorted(response.status_code for response in responses) == [302, 400, 400]


def test_guesses_are_limited_across_browsers_and_addresses(acme, app, monkeypatch):
    guesses = [partial(with_code, app.wrong_code(), address=f"127.0.1.{number}") for number in range(8)]

    assert sorted(response.status_code for response in at_once(*guesses)) == [400] * 5 + [429] * 3
    assert with_code(right := app.code()).status_code == 429
    assert {event.reason for event in acme.events(action="account.sign_in")} == {
        "wrong second factor",
        "locked out after wrong second factors",
    }

    with monkeypatch.context() as waited:
        waited.setattr(second_factor, "WAIT_SECONDS", 0)
        assert with_code(app.wrong_code()).status_code == 400
    assert with_code(app.wrong_code()).status_code == 429  # a wait buys one guess
    assert [with_code(code).status_code for code in (app.recovery_codes[0], right)] == [302, 302]


def test_a_new_password_buys_no_more_guesses(admin, app):
    for _ in range(5):
        admin.post(OFF, password=PASSWORD, code=app.wrong_code())
    admin.submit("/admin/account/", old_password=PASSWORD, **NEW_TWICE)

    assert admin.post(OFF, password=NEW, code=app.code()).status_code == 429


def test_the_first_step_lapses_with_time_or_a_new_password(admin, app, monkeypatch):
    slow, outrun = sign_in().client, sign_in().client
    code = {"code": app.recovery_codes[0]}

    too_late = time.time() + HALFWAY_SECONDS + 1
    with monkeypatch.context() as later:
        later.setattr(time, "time", lambda: too_late)
        assert slow.post("/admin/login/code/", code)["Location"] == "/admin/login/"
    admin.submit("/admin/account/", old_password=PASSWORD, **NEW_TWICE)
    assert outrun.post("/admin/login/code/", code)["Location"] == "/admin/login/"


def test_turning_it_on_takes_both_proofs_and_ends_other_sign_ins(admin):
    elsewhere = sign_in().client
    assert admin.post(ON, password=PASSWORD, code="12345").status_code == 400
    assert "not your password" in str(admin.post(ON, password="wrong", code="123456").context["form"].errors)
    assert not second_factor.is_on(admin.person)

    App(admin)

    assert (is_in(admin.client), is_in(elsewhere), admin.get(ON).status_code) == (True, False, 409)


def test_turning_it_off_or_making_codes_takes_both_proofs(acme, admin, app):
    for page in (OFF, "/admin/account/recovery-codes/"):
        assert admin.post(page, password=PASSWORD, code=app.wrong_code()).status_code == 400
        assert admin.post(page, password="wrong", code=app.recovery_codes[0]).status_code == 400

    assert admin.submit(OFF, password=PASSWORD, code=app.code()).context["codes"] == 0

    assert is_in(sign_in().client)
    assert [event.detail["on"] for event in acme.events(action="account.second_factor", reason="")] == [True, False]


def test_the_database_holds_no_secret_in_the_clear(admin, superuser_sql):
    offered = shown_once(admin.page(ON), "secret")
    assert offered not in everything_stored(superuser_sql)
    app = App(admin)
    admin.post(OFF, password="a mistyped password", code=app.recovery_codes[0])
    admin.post("/admin/account/", old_password="a mistyped password", **NEW_TWICE)

    stored = everything_stored(superuser_sql)

    secrets = [app.secret, "mistyped", NEW, *app.recovery_codes, app.recovery_codes[0].replace("-", "")]
    assert [secret for secret in secrets if secret in stored] == []


def test_junk_is_no_code(app):
    assert {with_code(junk).status_code for junk in ("", "-", "\0", "١٢٣٤٥٦", "x" * 70_000)} == {400}


def test_a_command_is_the_last_resort(acme, app):
    call_command("second_factor_off", "ada", stdout=io.StringIO())

    assert is_in(sign_in().client)
    assert acme.events(action="account.second_factor")[-1].actor_kind == "command"
    for name, complaint in (("ada", "no second factor"), ("nobody", "no account")):
        with pytest.raises(CommandError, match=complaint):
            call_command("second_factor_off", name)
