import contextlib
import io
import os
import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import pytest
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command

from orgtree.models import Identity, Invitation, Membership
from orgtree.people.actions import enter, invite
from orgtree.sign_in.groups import map_group
from sgm_site.console.sign_in.provider import _turns
from tests.e2e.server import free_port
from tests.sgm_site.console.sign_in.provider import Provider
from tests.sgm_site.console.sign_in.steps import (
    LONG_NEXT,
    NEW,
    NEW_TWICE,
    ask_help,
    everything_stored,
    is_in,
    sign_in,
)
from tests.sgm_site.console.visitors import PASSWORD, Visitor, browser, text_of, words_of

STAFF = {"groups": ["staff"]}


@pytest.fixture(autouse=True)
def staff_are_auditors(acme):
    map_group(acme.admin, "staff", "auditor", [])


def person_of(response):
    return User.objects.get(pk=response.client.session["_auth_user_id"])


def test_a_mapped_group_lets_a_person_in(acme, provider):
    assert "Use single sign-on" in text_of(browser().get("/admin/login/"))

    response = provider.sign_in("u1", preferred_username="sam", **STAFF)

    assert "acme · auditor" in text_of(response.client.get(response["Location"], follow=True))
    [event] = acme.events(action="account.sign_in")
    assert (event.actor_name, event.detail["method"]) == ("sso:sam", "single sign-on")


def test_the_request_to_the_provider_takes_nothing_from_the_visitor(provider):
    asked = parse_qs(urlsplit(browser().post("/admin/sso/?scope=x&auth_params=prompt%3Dnone")["Location"]).query)

    assert asked["redirect_uri"] == ["http://localhost/admin/sso/callback/"]
    assert set(asked["scope"][0].split()) == {"openid", "profile", "email"}
    assert (asked["code_challenge_method"], "prompt" in asked) == (["S256"], False)


def test_only_the_subject_says_who_it_is(provider, admin, operator):
    User.objects.update(email="ada@example.com")
    claims = STAFF | {"email": "ada@example.com", "email_verified": True, "is_superuser": True}

    first = person_of(provider.sign_in("u1", preferred_username="operator", **claims))
    namesake = person_of(provider.sign_in("u2", preferred_username="Operator", **claims))
    renamed = person_of(provider.sign_in("u1", preferred_username="ada", **STAFF))

    assert first == renamed
    assert len({first, namesake, admin.person, operator.person}) == 4
    assert first.username.lower() != namesake.username.lower()
    assert not (first.is_superuser or first.is_staff or first.has_usable_password())


def test_another_issuer_gets_none_of_the_old_accounts(provider, settings):
    old = person_of(provider.sign_in("u1", **STAFF))
    with Provider.running() as other:
        settings.SGM_OIDC_ISSUER = other.issuer
        assert person_of(other.sign_in("u1", **STAFF)) != old
    settings.SGM_OIDC_ISSUER = f"{provider.issuer}/"
    assert person_of(provider.sign_in("u1", **STAFF)) == old


def test_a_providers_name_passes_for_nobody_in_a_command(provider, globex, monkeypatch):
    theirs = person_of(provider.sign_in("u1", preferred_username="pat", **STAFF))
    monkeypatch.setenv("SGM_PASSWORD", PASSWORD)
    role = ("--tenant", "globex", "--role", "admin")

    call_command("person", "add", "pat", *role, stdout=io.StringIO())
    with pytest.raises(CommandError, match="--existing"):
        call_command("person", "add", theirs.username, *role)
    with pytest.raises(CommandError, match="valid username"):
        call_command("person", "add", "sso:sam", *role)

    assert Membership.objects.get(tenant=globex.tenant).person != theirs


@pytest.mark.parametrize("claims", [{}, {"groups": []}, {"groups": ["Staff", "staf"]}])
def test_with_no_role_there_is_a_page_and_no_account(provider, claims):
    response = provider.sign_in("u1", **claims)

    assert (response.status_code, is_in(response.client)) == (403, False)
    assert "You have no role here" in text_of(response)
    assert not (User.objects.exists() or Identity.objects.exists())


@pytest.mark.parametrize(
    "claims",
    [
        {"groups": "staff", "preferred_username": 7, "email": ["x"]},
        {"groups": [None, 1, ["a"], "\0", "x" * 5000, "staff"], "preferred_username": "\0"},
        STAFF | {"preferred_username": "<img src=x>\n" + "\ufdfa" * 200},
    ],
)
def test_odd_claims_do_no_harm(provider, claims):
    response = provider.sign_in("u" * 255, **claims)

    assert "<img src=x" not in text_of(response.client.get("/admin/account/"))
    assert person_of(response).username.startswith("sso:")


def test_the_groups_claim_can_have_another_name(provider, settings):
    settings.SGM_OIDC_GROUPS_CLAIM = "roles"

    assert provider.sign_in("u1", **STAFF).status_code == 403
    assert provider.sign_in("u1", roles=["staff"]).status_code == 302


def test_an_invitation_is_accepted_through_the_provider(globex, provider, superuser_sql):
    secret = invite(enter(Visitor.of(globex, "greta", "admin").person, "globex")[1], "Sam", "admin")
    form = {"invitation": secret, "next": f"/admin/join/{secret}/"}
    assert "Accept with single sign-on" in words_of(browser().get(form["next"]))
    browser().post("/admin/sso/", form)
    assert secret not in everything_stored(superuser_sql)

    assert provider.sign_in("u1", form)["Location"] == "/admin/t/globex/"

    member = Membership.objects.get(person=person_of(provider.sign_in("u1")))
    assert (member.role, member.by_group, Invitation.objects.exists()) == ("admin", False, False)
    assert "can no longer be used" in text_of(provider.sign_in("u2", form))
    assert Identity.objects.count() == 1


def test_such_an_account_has_no_way_round_the_provider(provider, operator):
    response = provider.sign_in("u1", **STAFF)
    client, person = response.client, person_of(response)

    assert "old_password" not in text_of(client.get("/admin/account/"))
    for path in ("", "second-factor/", "recovery-codes/"):
        assert client.post(f"/admin/account/{path}", {"old_password": "x"} | NEW_TWICE).status_code == 409
    assert "No account with a password" in words_of(ask_help(operator, person.username))
    person.set_password(NEW)
    person.save()
    assert not is_in(sign_in(person.username, NEW).client)


def test_an_inactive_account_stays_out(provider):
    provider.sign_in("u1", **STAFF)
    User.objects.update(is_active=False)

    assert provider.sign_in("u1", **STAFF).status_code == 403


@pytest.mark.parametrize(("wanted", "reached"), [(LONG_NEXT, LONG_NEXT), ("//elsewhere.example/", "/admin/")], ids=len)
def test_the_destination_is_kept_if_it_is_here(provider, wanted, reached):
    assert provider.sign_in("u1", {"next": wanted}, **STAFF)["Location"] == reached


def test_an_answer_works_once_and_only_in_the_browser_that_asked(provider):
    client = browser()
    answer = provider.answer(client.post("/admin/sso/")["Location"], "u1", **STAFF)

    assert "has expired" in text_of(browser().get(answer))
    assert [client.get(answer).status_code for _ in range(2)] == [302, 400]


@pytest.mark.parametrize(
    ("answer", "status"),
    [({"error": "access_denied"}, 403), ({"error": "<x>"}, 503), ({"code": "\0"}, 503), ({"state": "\0"}, 400)],
)
def test_a_refusal_or_junk_in_place_of_an_answer_gives_a_page(provider, answer, status):
    client = browser()
    state = parse_qs(urlsplit(client.post("/admin/sso/")["Location"]).query)["state"]

    response = client.get("/admin/sso/callback/", {"state": state} | answer)

    assert (response.status_code, is_in(client)) == (status, False)
    assert "Something went wrong" not in text_of(response)


@pytest.mark.parametrize(
    ("step", "gives"),
    [
        ("_fetch_user_info", {"sub": "someone else"} | STAFF),
        ("_fetch_user_info", ["junk"]),
        ("_decode_id_token", {"iss": "https://another.example", "sub": "u1"}),
    ],
)
def test_an_answer_that_contradicts_itself_is_refused(provider, monkeypatch, step, gives):
    monkeypatch.setattr(OpenIDConnectOAuth2Adapter, step, lambda *arguments: gives)

    assert provider.sign_in("u1", **STAFF).status_code == 503
    assert not User.objects.exists()


def test_a_provider_that_is_down_gives_a_page_and_passwords_still_work(provider, settings, admin):
    client = browser()
    answer = provider.answer(client.post("/admin/sso/")["Location"], "u1", **STAFF)
    settings.SGM_OIDC_ISSUER = f"http://127.0.0.1:{free_port()}"

    for response in (client.get(answer), client.post("/admin/sso/")):
        assert (response.status_code, "provider is not available" in text_of(response)) == (503, True)
    assert is_in(sign_in().client)


def test_a_provider_that_hangs_cannot_take_every_thread(provider):
    with contextlib.ExitStack() as waiting:
        while _turns.acquire(blocking=False):
            waiting.callback(_turns.release)
        assert browser().post("/admin/sso/").status_code == 503
    assert browser().post("/admin/sso/").status_code == 302


def test_with_no_provider_there_is_no_button_and_allauth_has_no_page(admin):
    assert "single sign-on" not in text_of(browser().get("/admin/login/"))
    assert browser().post("/admin/sso/")["Location"] == "/admin/login/"
    for path in ("signup/", "password/reset/", "2fa/", "3rdparty/signup/", "oidc/sso/login/"):
        for prefix in ("/accounts/", "/admin/accounts/", "/admin/"):
            assert admin.get(prefix + path).status_code == 404


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        (["https://id.example.com", "sgm", ""], "also needs SGM_OIDC_CLIENT_SECRET."),
        (["", "", "secret"], "also needs SGM_OIDC_ISSUER and SGM_OIDC_CLIENT_ID."),
        (["http://id.example.com", "sgm", "secret"], "Only localhost may use http."),
    ],
)
def test_settings_that_cannot_work_are_named(values, complaint):
    given = dict(zip(["SGM_OIDC_ISSUER", "SGM_OIDC_CLIENT_ID", "SGM_OIDC_CLIENT_SECRET"], values, strict=True))

    run = subprocess.run([sys.executable, "-m", "sgm_site", "check"], env=os.environ | given, capture_output=True)

    assert (run.returncode, complaint in run.stderr.decode(), b"Traceback" in run.stderr) == (1, True, False)
