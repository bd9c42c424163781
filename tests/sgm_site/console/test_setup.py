"""A new member's first page."""

import shlex
from urllib.parse import urlsplit

import pytest

from orgtree.people import actions as people
from orgtree.people.connections import connect
from tests.sgm_site.console.visitors import PASSWORD, Visitor, browser, shown_once, text_of, words_of
from tests.sgm_site.oauth.flow import App

SETUP = "/admin/t/acme/my/clients/"


@pytest.fixture
def member(acme):
    return Visitor.of(acme, "mo", "member", ["workspace:seo"])


def sign_in(**form):
    return browser().post("/admin/login/", {"username": "mo", "password": PASSWORD, **form}, follow=True)


def test_an_invitation_leads_to_the_setup_command(admin):
    invited = admin.submit("people/invite/", name="a colleague", role="member", workspaces=["workspace:seo"])
    form = {"username": "alice", "password1": PASSWORD, "password2": PASSWORD}

    landed = browser().post(urlsplit(shown_once(invited, "link")).path, form, follow=True)

    assert shown_once(landed, "setup") == "sgm-client setup --url http://localhost"
    assert "./clients/python" in shown_once(landed, "install")
    assert ("Welcome" in words_of(landed), "no workspace" in words_of(landed)) == (True, False)


def test_signing_in_leads_there_until_a_client_is_connected(member):
    assert sign_in().request["PATH_INFO"] == SETUP

    connect(people.enter(member.person, "acme")[1], "workspace:seo", "Editor", False)

    landed = sign_in()
    assert (landed.request["PATH_INFO"], f'href="{SETUP}"' in text_of(landed)) == ("/admin/t/acme/my/memories/", True)


def test_a_sign_in_on_the_way_to_consent_goes_on_there(member):
    consent = App.registered().url()

    assert sign_in(next=consent).redirect_chain[0][0] == consent


@pytest.mark.parametrize("address", ["https://sgm.example.com", "http://[::1]:8000", "http://a;b$(c)'<i>"])
def test_the_public_address_is_one_word_in_a_shell(member, settings, address):
    settings.SGM_PUBLIC_URL = address

    command = shown_once(member.page(SETUP), "setup")

    assert command == f"sgm-client setup --url {shlex.quote(address)}"


def test_whoever_has_no_workspace_is_told_what_to_do(acme):
    assert "Ask an admin to give mo one" in words_of(Visitor.of(acme, "mo", "member").page(SETUP))
    assert "no workspace" not in words_of(Visitor.of(acme, "lena", "lead", ["team:sales"]).page(SETUP))

    acme.control.ok("PATCH", "/nodes/workspace:closer", {"archived": True})

    assert "Add a workspace first" in words_of(Visitor.of(acme, "lena", "lead", ["team:sales"]).page(SETUP))
