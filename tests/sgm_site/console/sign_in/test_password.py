"""Where a sign-in leads, and what it leaves in the trail."""

import pytest

from orgtree.sign_in.events import FAILURES_AN_HOUR
from tests.cast import Organization
from tests.sgm_site.console.sign_in.steps import LONG_NEXT, NEW_TWICE, recover, sign_in
from tests.sgm_site.console.visitors import PASSWORD, Visitor, browser, words_of

ELSEWHERE = [
    "https://elsewhere.example/",
    "//elsewhere.example/?/admin/",
    "/\\elsewhere.example",
    "/\t/elsewhere.example",
    " //elsewhere.example",
    "///elsewhere.example",
    "http://localhost@elsewhere.example/",
    "http:elsewhere.example",
    "javascript:alert(1)",
    "http://[",
    "/admin/?" + "é" * 7000,
]


def account_events(organization):
    return [(event.action, event.reason) for event in organization.events(action__startswith="account.")]


def test_a_long_destination_survives_a_wrong_password(admin):
    assert browser().get("/admin/login/", {"next": LONG_NEXT}).context["next"] == LONG_NEXT
    assert sign_in(password="wrong", next=LONG_NEXT).context["next"] == LONG_NEXT
    assert sign_in(next=LONG_NEXT)["Location"] == LONG_NEXT


def test_no_destination_leads_off_the_site(admin):
    assert {sign_in(next=url)["Location"] for url in ELSEWHERE} == {"/admin/"}
    assert sign_in(next="/admin/?a=\r\nb: \0")["Location"] == "/admin/?a=%0D%0Ab:%20%00"


def test_each_of_a_persons_tenants_sees_the_same_and_nothing_of_the_others(acme, globex, admin):
    Visitor.of(globex, "ada", "auditor")
    stranger = Organization("initech")

    sign_in(password="a mistyped password", address="127.0.0.9")
    client = sign_in().client
    client.post("/admin/account/", {"old_password": PASSWORD} | NEW_TWICE)
    client.post("/admin/logout/")

    assert account_events(stranger) == []
    for organization, other in ((acme, "globex"), (globex, "acme")):
        assert account_events(organization) == [
            ("account.sign_in", "wrong password"),
            ("account.sign_in", ""),
            ("account.password", ""),
            ("account.sign_out", ""),
        ]
        failure, *_ = events = organization.events(action__startswith="account.")
        assert (failure.actor_id, failure.detail["address"]) == (str(admin.person.pk), "127.0.0.9")
        assert not any(word in str([vars(event) for event in events]) for word in (other, "mistyped", PASSWORD))


def test_an_operators_sign_in_is_in_every_trail(acme, globex, operator):
    sign_in("operator")

    assert account_events(acme) == account_events(globex) == [("account.sign_in", "")]
    assert "account.sign_in" in words_of(operator.page("audit/", actor="operator"))


@pytest.mark.parametrize("name", ["a password in the wrong field", "", "\0", "x" * 70_000], ids=len)
def test_a_name_that_is_nobodys_leaves_no_event(acme, admin, name):
    assert (sign_in(name).status_code, recover("a guess", name).status_code) == (200, 400)
    assert account_events(acme) == []


def test_failures_cannot_flood_a_trail_or_hide_another_kind(acme, globex, admin):
    Visitor.of(globex, "ada", "auditor")

    for number in range(FAILURES_AN_HOUR + 3):
        sign_in(password="wrong", address=f"127.0.1.{number}")
    for _ in range(FAILURES_AN_HOUR + 8):
        sign_in(password="wrong")
    recover("a guess")

    assert [reason for _, reason in account_events(globex)] == [
        *["wrong password"] * FAILURES_AN_HOUR,
        *["locked out after wrong passwords"] * FAILURES_AN_HOUR,
        "wrong recovery code",
    ]
    assert account_events(acme) == account_events(globex)
    assert len(acme.events(detail__limit_reached=True)) == 2


def test_an_open_browser_is_no_place_to_guess_the_password(admin):
    statuses = [admin.post("/admin/account/", old_password="a guess", **NEW_TWICE).status_code for _ in range(5)]

    assert statuses == [400, 400, 400, 400, 429]
