"""A form acts once, however often it is sent, and a repeat says so."""

from datetime import timedelta
from functools import partial

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.urls import URLResolver, get_resolver
from django.utils import timezone

from orgtree.errors import Conflict
from orgtree.models import Tenant
from orgtree.people import actions as people
from sgm_site.console.page import FilterPage, ReadingFormPage
from sgm_site.console.pages import account, tokens
from sgm_site.models import Submission
from tests.cast import Api, at_once
from tests.sgm_site.console.tabs import Tab, forms_in
from tests.sgm_site.console.test_walk import filled, plant, routes, snapshot
from tests.sgm_site.console.visitors import PASSWORD, browser, shown_once, text_of, words_of
from tests.sweeps import forget_submissions

NEW_TOKEN = {"name": "bot", "role": "agent", "home": "workspace:seo"}
NEW_ACCOUNT = {"username": "bea", "password1": PASSWORD, "password2": PASSWORD}
SENT_ALREADY = "This form was sent already"
# Routes that may act again for each POST. A filter and a form that only reads change nothing, and need no line here.
EXEMPT = {"sso": "each way to the provider needs a state of its own", "own_export": "it only downloads"}


def clicks(tab, **typed):
    """Three requests at the same moment, each on a connection of its own."""
    return at_once(*(partial(tab.twin().send, **typed) for _ in range(3)))


def allowed(organization, action):
    return organization.events(action=action, outcome="allowed")


def was_sent_already(response):
    return response.status_code == 409 and SENT_ALREADY in text_of(response)


def the_one_that_acted(pages):
    [first] = [page for page in pages if not was_sent_already(page)]
    return first


def age(minutes):
    moment = timezone.now() - timedelta(minutes=minutes)
    Submission.objects.update(sent_at=moment, finished_at=moment)


def views(patterns, prefix=""):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from views(pattern.url_patterns, prefix + str(pattern.pattern))
        else:
            yield prefix + str(pattern.pattern), pattern.name, getattr(pattern.callback, "view_class", None)


def test_no_route_opts_out_unless_it_changes_nothing():
    console = {name: view for route, name, view in views(get_resolver().url_patterns) if route.startswith("admin/")}
    repeating = {name: view for name, view in console.items() if not getattr(view, "acts_once", True)}
    assert {"authorize", "join", "login", "token_new"} <= console.keys() - repeating.keys()
    assert {name for name, view in repeating.items() if not issubclass(view, FilterPage | ReadingFormPage)} == {*EXEMPT}


def test_no_form_of_any_page_changes_anything_when_it_is_sent_again(acme, operator, superuser_sql):
    """Follows each form through its previews. One that acts and yet opts out fails here."""
    ids, acted = plant(acme, "homely"), set()
    last = ("/erase/", "/delete/", "/revoke/", "/archive/", "/retract/", "/remove/", "/withdraw/", "/suspend/")
    pages = sorted(routes(ids), key=lambda page: (page[0].endswith("acme/delete/"), page[0].endswith(last)))

    def state():
        tables = snapshot(superuser_sql)
        del tables["public.sgm_site_submission"]
        return tables, superuser_sql.execute("SELECT count(*) FROM orgtree_event").fetchone()

    for url, page in pages:
        if not forms_in(response := operator.client.get(url)):
            continue
        typed = filled(getattr(page, "form_class", None), ids) | {"name": f"name {len(acted)}"}
        typed |= {} if "/tree/" in url else {"confirm": "acme"}
        for _ in range(3):
            tab, (before, _) = Tab(operator.client, response), state()
            response = tab.send(follow=False, **typed)
            if (after := state())[0] != before:
                again = tab.send(follow=False, **typed)
                assert was_sent_already(again), url
                assert state() == after, url
                acted.add(url)
                break
            if not forms_in(response) or response.status_code != 200:
                break
    assert len(acted) >= 20, acted


def test_clicks_on_issue_make_one_token(acme, admin):
    before = len(allowed(acme, "token.create"))
    page = the_one_that_acted(clicks(Tab.of(admin, "tokens/new/"), **NEW_TOKEN))
    assert Api(shown_once(page, "secret")).caller.actor.name == "bot"
    assert len(allowed(acme, "token.create")) == before + 1


def test_a_reload_after_rotate_shows_no_secret_and_leaves_the_first_one_alive(acme, admin):
    path = f"tokens/{acme.agent('seo').token_id}/rotate/"
    tab = Tab.of(admin, path)
    secret, reloaded = shown_once(tab.send(), "secret"), tab.send()
    assert "Already done" in words_of(reloaded) and "rotate the token" in words_of(reloaded)
    assert secret not in text_of(reloaded)
    assert Api(secret).request("GET", "/whoami").status_code == 200

    assert shown_once(Tab.of(admin, path).send(), "secret") != secret
    assert len(allowed(acme, "token.rotate")) == 2


def test_clicks_on_erase_leave_one_receipt(acme, admin):
    acme.agent("seo").commit_all(["Tea", "Toast"], scope={"user": "dana"})
    page = the_one_that_acted(clicks(Tab.of(admin, "erase/user/").then(user="dana"), confirm="acme"))
    [receipt] = allowed(acme, "erase")
    assert page.request["PATH_INFO"] == admin.url(f"audit/{receipt.id}/")
    assert "Erased 2" in words_of(page)


def test_clicks_on_delete_and_on_new_tenant_act_once(acme, operator):
    for path, typed in [
        ("tree/workspace:solo/delete/", {"confirm": "solo"}),
        ("/admin/tenants/new/", {"slug": "initech"}),
        ("/admin/t/initech/delete/", {"confirm": "initech"}),
    ]:
        assert the_one_that_acted(clicks(Tab.of(operator, path), **typed)).status_code == 200
    assert (len(allowed(acme, "node.delete")), Tenant.objects.exclude(deleted_at=None).count()) == (1, 1)


@pytest.fixture
def joining(admin):
    secret, client = people.invite(people.enter(admin.person, "acme")[1], "Bea", "auditor"), browser()
    return Tab(client, client.get(f"/admin/join/{secret}/"))


def test_clicks_on_create_account_make_one_and_no_repeat_is_signed_in(joining):
    late = joining.twin()
    page = the_one_that_acted(clicks(joining, **NEW_ACCOUNT))
    assert (page.request["PATH_INFO"], page.context["user"].username) == ("/admin/t/acme/", "bea")
    assert User.objects.filter(username="bea").count() == 1
    assert was_sent_already(response := late.send(**NEW_ACCOUNT))
    assert not response.cookies


def test_a_refusal_is_a_page_for_a_visitor_who_is_not_signed_in(joining, monkeypatch):
    def refuse(page):
        raise Conflict("The invitation was used just now.")

    monkeypatch.setattr(account.Join, "admit", refuse)
    response = joining.send(**NEW_ACCOUNT)
    assert (response.status_code, "used just now" in text_of(response)) == (409, True)


def test_two_browsers_that_race_for_one_invitation_get_no_error(joining):
    other = browser()
    rival = Tab(other, other.get(joining.url))
    pages = at_once(partial(joining.send, **NEW_ACCOUNT), partial(rival.send, **NEW_ACCOUNT | {"username": "cy"}))
    assert sorted(page.status_code for page in pages) == [200, 404]


def test_a_refused_form_can_be_sent_again_as_it_is(acme, admin):
    tab, values = Tab.of(admin, "tokens/new/"), NEW_TOKEN | {"home": "workspace:desk"}
    assert tab.send(**values).status_code == 400
    acme.control.ok("POST", "/nodes", {"kind": "workspace", "slug": "desk"})
    assert shown_once(tab.send(**values), "secret")


def test_a_form_that_failed_after_its_change_does_not_act_again(acme, admin, monkeypatch):
    tab, before = Tab.of(admin, "tokens/new/"), len(allowed(acme, "token.create"))
    with monkeypatch.context() as broken:
        broken.delattr(tokens, "client_entries")
        assert tab.send(**NEW_TOKEN).status_code == 500
    assert was_sent_already(tab.send(**NEW_TOKEN))
    assert len(allowed(acme, "token.create")) == before + 1


def test_a_repeat_of_a_form_whose_process_died_does_not_say_done(acme, admin):
    tab = Tab.of(admin, "tokens/new/")
    tab.send(**NEW_TOKEN)
    Submission.objects.update(finished_at=None)
    words = words_of(tab.send(**NEW_TOKEN))
    assert "still being carried out, or it failed" in words and "Already done" not in words


def test_a_form_sent_while_the_database_is_lost_gets_a_page_and_can_be_sent_again(admin, superuser_sql):
    tab = Tab.of(admin, "tokens/new/")
    superuser_sql.execute("SELECT pg_terminate_backend(%s::int, 5000)", [connection.connection.info.backend_pid])
    response = tab.send(**NEW_TOKEN)
    assert (response.status_code, response["Content-Type"]) == (503, "text/html; charset=utf-8")
    connection.close()  # the server does this between requests; the test client does not
    assert shown_once(tab.send(**NEW_TOKEN), "secret")


def test_a_key_outlasts_the_sign_in_and_then_goes(admin):
    tab = Tab.of(admin, "tokens/new/")
    tab.send(**NEW_TOKEN)
    age(minutes=12 * 60 - 1)
    forget_submissions()
    assert was_sent_already(tab.send(**NEW_TOKEN))
    age(minutes=12 * 60 + 1)
    forget_submissions()
    assert not Submission.objects.exists()
