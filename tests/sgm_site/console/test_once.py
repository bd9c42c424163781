"""A form acts once, however often it is sent, and each sending gets the first answer."""

from datetime import timedelta
from functools import partial
from urllib.parse import urlsplit

import pytest
from cryptography.fernet import InvalidToken
from django.contrib.auth.models import User
from django.db import connection
from django.urls import URLResolver, get_resolver
from django.utils import timezone

from orgtree.core.errors import Conflict
from orgtree.models import Membership, Tenant
from orgtree.people import actions as people
from orgtree.tenants.actions import set_suspended
from sgm_site.celery import app
from sgm_site.console.once import claims, middleware, results
from sgm_site.console.page import FilterPage, ReadingFormPage
from sgm_site.console.pages import account, tokens
from sgm_site.console.tasks import forget_submissions
from sgm_site.models import Submission
from tests.cast import TESTER, Api, at_once, embed_all
from tests.sgm_site.console.tabs import Tab, forms_in
from tests.sgm_site.console.test_walk import filled, plant, routes, snapshot
from tests.sgm_site.console.visitors import PASSWORD, Visitor, browser, shown_once, text_of, words_of

NEW_TOKEN = {"name": "bot", "role": "agent", "home": "workspace:seo"}
NEW_ACCOUNT = {"username": "bea", "password1": PASSWORD, "password2": PASSWORD}
SENT_ALREADY = "This form was sent already"
# Routes that may act again for each POST. A filter and a form that only reads change nothing, and need no line here.
EXEMPT = {"sso": "each way to the provider needs a state of its own"}


def clicks(tab, **typed):
    """Three requests at the same moment, each on a connection of its own."""
    return at_once(*(partial(tab.twin().send, **typed) for _ in range(3)))


def allowed(organization, action):
    return organization.events(action=action, outcome="allowed")


def was_sent_already(response):
    return response.status_code == 409 and SENT_ALREADY in text_of(response)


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
    """Follows each form through its previews. One that acts and yet opts out, or leaves no result, fails here."""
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
                assert (again.status_code, again.content) == (response.status_code, response.content), url
                assert state() == after, url
                acted.add(url)
                break
            if not forms_in(response) or response.status_code != 200:
                break
    assert len(acted) >= 20, acted


def test_clicks_on_issue_make_one_token_and_all_show_its_secret(acme, admin):
    before = len(allowed(acme, "token.create"))
    [secret] = {shown_once(page, "secret") for page in clicks(Tab.of(admin, "tokens/new/"), **NEW_TOKEN)}
    assert Api(secret).caller.actor.name == "bot"
    assert len(allowed(acme, "token.create")) == before + 1


def test_a_reload_after_rotate_shows_the_same_secret_and_a_new_form_rotates_again(acme, admin):
    path = f"tokens/{acme.agent('seo').token_id}/rotate/"
    tab = Tab.of(admin, path)
    first, reloaded = tab.send(), tab.send()
    assert shown_once(first, "secret") == shown_once(reloaded, "secret")
    assert "no-store" in reloaded["Cache-Control"]
    assert Api(shown_once(first, "secret")).request("GET", "/whoami").status_code == 200

    assert shown_once(Tab.of(admin, path).send(), "secret") != shown_once(first, "secret")
    assert len(allowed(acme, "token.rotate")) == 2


def test_a_reload_after_an_invitation_leaves_one_live_link(acme, admin):
    tab = Tab.of(admin, "people/invite/")
    assert len({shown_once(tab.send(name="Bea"), "link") for _ in range(2)}) == 1
    assert len(people.list_people(acme.admin)[1]) == 1


def test_clicks_on_erase_all_end_on_the_one_receipt(acme, admin):
    acme.agent("seo").commit_all(["Tea", "Toast"], scope={"user": "dana"})
    pages = clicks(Tab.of(admin, "erase/user/").then(user="dana"), confirm="acme")
    [receipt] = allowed(acme, "erase")
    assert {page.request["PATH_INFO"] for page in pages} == {admin.url(f"audit/{receipt.id}/")}
    assert all("erased 2 versions" in words_of(page) for page in pages)


def test_clicks_on_delete_and_on_new_tenant_all_succeed(acme, operator):
    pages = clicks(Tab.of(operator, "tree/workspace:solo/delete/"), confirm="solo")
    pages += clicks(Tab.of(operator, "/admin/tenants/new/"), slug="initech")
    pages += clicks(Tab.of(operator, "/admin/t/initech/delete/"), confirm="initech")
    assert [page.status_code for page in pages] == [200] * 9
    assert (len(allowed(acme, "node.delete")), Tenant.objects.exclude(deleted_at=None).count()) == (1, 1)


def test_a_repeat_gets_the_message_that_the_first_answer_took_away(admin):
    tab = Tab.of(admin, "tree/workspace:solo/delete/")
    tab.send(confirm="solo")
    words = words_of(tab.send(confirm="solo"))
    assert "Deleted workspace:solo" in words
    assert results.REPEATED in words


@pytest.fixture
def joining(admin):
    link, client = shown_once(admin.submit("people/invite/", name="Bea", role="auditor"), "link"), browser()
    return Tab(client, client.get(urlsplit(link).path))


def test_clicks_on_create_account_all_end_signed_in(joining):
    pages = clicks(joining, **NEW_ACCOUNT)
    assert {(page.request["PATH_INFO"], page.context["user"].username) for page in pages} == {("/admin/t/acme/", "bea")}
    assert User.objects.filter(username="bea").count() == 1


def test_a_sign_in_is_handed_over_only_briefly(joining, monkeypatch):
    late = joining.twin()
    joining.send(**NEW_ACCOUNT)
    monkeypatch.setattr(results, "HANDOVER", timedelta(0))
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
    tab = Tab.of(admin, f"tokens/{acme.agent('seo').token_id}/rotate/")
    with monkeypatch.context() as broken:
        broken.delattr(tokens, "client_entries")
        assert tab.send().status_code == 500
    assert was_sent_already(tab.send())
    assert len(allowed(acme, "token.rotate")) == 1


def test_a_repeat_of_a_form_whose_process_died_says_so(acme, admin, monkeypatch):
    tab = Tab.of(admin, "people/invite/")
    tab.send(name="Bea")
    Submission.objects.update(finished_at=None)
    monkeypatch.setattr(middleware, "WAIT_SECONDS", 0)
    assert "still being carried out" in text_of(tab.send(name="Bea"))
    assert len(allowed(acme, "person.invite")) == 1


def test_a_form_sent_while_the_database_is_lost_gets_a_page_and_can_be_sent_again(admin, superuser_sql):
    tab = Tab.of(admin, "tokens/new/")
    superuser_sql.execute("SELECT pg_terminate_backend(%s, 5000)", [connection.connection.info.backend_pid])
    response = tab.send(**NEW_TOKEN)
    assert (response.status_code, response["Content-Type"]) == (503, "text/html; charset=utf-8")
    connection.close()  # the server does this between requests; the test client does not
    assert shown_once(tab.send(**NEW_TOKEN), "secret")


@pytest.fixture
def issued(admin):
    """Sends again a form that has shown a secret."""
    tab = Tab.of(admin, "tokens/new/")
    assert shown_once(tab.send(**NEW_TOKEN), "secret")
    return tab


def test_a_kept_result_opens_only_with_what_the_browser_sent(issued, rf):
    kept = bytes(Submission.objects.get().result)
    own = claims.Claim(rf.post(issued.url, issued.values | NEW_TOKEN))
    other = claims.Claim(rf.post(issued.url, issued.values | NEW_TOKEN | {claims.TOKEN: "another"}))
    assert b"text/html" in own.result()
    assert b"text/html" not in kept
    other.take()
    Submission.objects.update(result=kept, finished_at=timezone.now())
    with pytest.raises(InvalidToken):
        other.result()


def test_another_sign_in_is_not_shown_a_result(admin, issued):
    for client in (Visitor(admin.person, "acme").client, browser()):
        assert was_sent_already(client.post(issued.url, issued.values | NEW_TOKEN))


@pytest.mark.parametrize("loss", ["sign-out", "password", "demotion", "removal", "suspension"])
def test_a_result_ends_with_the_access_that_got_it(acme, admin, issued, loss):
    tab, membership = issued.twin(), Membership.objects.get(person=admin.person).id
    {
        "sign-out": lambda: admin.post("/admin/logout/"),
        "password": lambda: User.objects.filter(pk=admin.person.pk).update(password="another"),
        "demotion": lambda: people.change_role(acme.admin, membership, "auditor"),
        "removal": lambda: people.remove_person(acme.admin, membership),
        "suspension": lambda: set_suspended(TESTER, acme.tenant, True),
    }[loss]()
    assert was_sent_already(tab.send(**NEW_TOKEN))


def test_a_result_that_shows_a_memory_ends_with_any_erasure(acme, admin, issued):
    old = acme.control.commit("The traffic report goes out on Tuesdays")
    embed_all()
    tab, fact = Tab.of(admin, "memories/new/"), "The traffic report goes out on Thursdays"
    assert all("Tuesdays" in words_of(tab.send(content=fact)) for _ in range(2))
    acme.control.ok("DELETE", f"/memories/{old['id']}")
    assert was_sent_already(tab.send(content=fact))
    assert shown_once(issued.send(**NEW_TOKEN), "secret")


def test_a_result_is_soon_wiped_and_its_claim_outlasts_the_sign_in(issued):
    assert forget_submissions.name in app.conf.beat_schedule
    age(minutes=6)
    assert was_sent_already(issued.send(**NEW_TOKEN))
    forget_submissions()
    assert bytes(Submission.objects.get().result) == b""
    assert was_sent_already(issued.send(**NEW_TOKEN))
    age(minutes=12 * 60 + 1)
    forget_submissions()
    assert not Submission.objects.exists()


def test_without_the_worker_the_next_form_wipes_old_results(admin, issued):
    age(minutes=6)
    Tab.of(admin, "people/invite/").send(name="Bea")
    assert Submission.objects.filter(result=b"").count() == 1
