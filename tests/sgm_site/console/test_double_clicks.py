"""Second clicks and reloads in real Chromium, which would drop the first answer if the form were sent again."""

import pytest
from playwright.sync_api import expect

from orgtree.people import actions as people
from tests.cast import Api
from tests.sgm_site.console.chromium import sign_in
from tests.sgm_site.console.visitors import PASSWORD

# Timed in the page, since Playwright cannot reach one that is navigating.
CLICK_TWICE = """button => setTimeout(() => {
    button.click();
    setTimeout(() => { button.click(); console.log("clicked twice"); }, 300);
})"""


@pytest.fixture
def double_click(page, superuser_sql):
    """The first request is held up in the database until after the second click."""
    posts = []

    def click(name):
        posts.clear()
        with superuser_sql.transaction():
            superuser_sql.execute("LOCK orgtree_event IN SHARE MODE")
            with page.expect_console_message(lambda message: message.text == "clicked twice"):
                page.get_by_role("button", name=name, exact=True).evaluate(CLICK_TWICE)
        page.wait_for_event("load")
        assert len(posts) == 1

    page.on("request", lambda request: request.method == "POST" and posts.append(request))
    return click


def test_a_double_click_and_a_reload_issue_one_token(acme, admin, page, double_click):
    sign_in(page, "ada")
    page.goto(admin.url("tokens/new/?home=workspace:seo"))
    page.get_by_label("Name").fill("bot")
    before = len(acme.events(action="token.create"))

    double_click("Create token")
    secret = page.inner_text("#secret")
    page.reload()

    expect(page.get_by_role("heading")).to_have_text("Already done")
    assert (Api(secret).caller.actor.name, len(acme.events(action="token.create"))) == ("bot", before + 1)


def test_a_double_click_on_create_account_ends_signed_in(admin, page, double_click):
    page.goto(f"/admin/join/{people.invite(people.enter(admin.person, 'acme')[1], 'Bea', 'auditor')}/")
    page.get_by_label("Username").fill("bea")
    for label in ("Password", "Password confirmation"):
        page.get_by_label(label, exact=True).fill(PASSWORD)

    double_click("Create account")

    expect(page.get_by_role("status").first).to_contain_text("You are an auditor here")
