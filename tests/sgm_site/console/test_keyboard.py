"""The main journeys with no pointer: every control is reached by Tab, and shows that it has the focus."""

import pytest
from playwright.sync_api import expect

from tests.cast import Api
from tests.memories.actions.health.facts import FACT, NEW, OLD, conflict, copies
from tests.sgm_site.console.visitors import PASSWORD

MOST_TABS = 80
IS_MARKED = """element => {
    const style = getComputedStyle(element);
    const isOutlined = style.outlineStyle !== "none" && parseFloat(style.outlineWidth) > 0;
    return isOutlined && element.checkVisibility({opacityProperty: true});
}"""


class Keys:
    def __init__(self, page):
        self.page = page

    def reach(self, target):
        element = target.element_handle()  # found once: a search by role takes longer than a key
        for _ in range(MOST_TABS):
            if element.evaluate("element => element === document.activeElement"):
                assert element.evaluate(IS_MARKED), f"{target} does not show its focus"
                expect(target).to_be_in_viewport()
                return
            self.page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {target}")

    def type(self, label, text):
        self.reach(self.page.get_by_label(label, exact=True))
        self.page.keyboard.type(text)

    def go(self, name, role="button", within="body"):
        self.reach(self.page.locator(within).get_by_role(role, name=name, exact=True))
        with self.page.expect_navigation():
            self.page.keyboard.press("Enter")

    def follow(self, name):
        self.go(name, "link", "#main")

    def visit(self, section):
        menu = self.page.get_by_role("button", name="Menu", exact=True)
        if menu.is_visible():
            self.reach(menu)
            self.page.keyboard.press("Enter")
            expect(self.page.locator("#nav-sidebar :focus")).to_have_count(1)
        self.go(section, "link", "#nav-sidebar-apps")


@pytest.fixture(params=[1280, 390])
def keys(request, admin, page):
    page.set_viewport_size({"width": request.param, "height": 800})
    keys = Keys(page)
    page.goto("/")
    keys.type("Username", "ada")
    keys.type("Password", PASSWORD)
    keys.go("Sign in")
    return keys


def test_a_workspace_is_added_moved_and_given_a_token(page, keys):
    keys.follow("Add a workspace")
    keys.type("Slug", "desk")
    keys.go("Add")
    keys.follow("desk")
    keys.follow("Move")
    keys.type("New parent", "team:sales")
    keys.go("Preview")
    keys.go("Confirm the move")
    keys.visit("Tokens")
    keys.follow("New token")
    keys.type("Name", "desk bot")
    keys.type("Workspace", "workspace:desk")
    keys.go("Create token")
    assert Api(page.inner_text("#secret")).caller.lineage == ("org:acme", "team:sales", "workspace:desk")


def test_a_fact_is_written_found_erased_and_seen_in_the_trail(acme, page, keys):
    keys.visit("Memories")
    keys.follow("Write a fact")
    keys.type("Content", "We deploy on Tuesdays")
    keys.go("Commit")
    keys.visit("Memories")
    keys.type("Query", "deploy")
    keys.go("Search")
    keys.follow("We deploy on Tuesdays")
    keys.follow("Erase")
    keys.go("Erase")
    keys.visit("Audit")
    keys.reach(page.locator("summary", has_text="erased 1 version"))
    page.keyboard.press("Enter")
    expect(page.locator("details[open]")).to_contain_text('"erased": 1')
    assert acme.control.contents() == []


def test_the_first_stop_skips_the_sidebar(page, keys):
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the page")).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    expect(page.locator("#main :focus")).to_have_count(1)


def test_a_conflict_is_settled_and_undone_and_a_fact_promoted(acme, keys):
    conflict(seo := acme.agent("seo"), seo)
    keys.visit("Org tree")
    keys.follow("1 conflict in growth")
    keys.go("Keep the later")
    assert seo.contents() == [NEW]
    keys.go("Undo")
    assert seo.contents() == [NEW, OLD]

    copies(seo, acme.agent("lead"))
    keys.visit("Health")
    keys.follow("Promote to team:growth")
    keys.go("Promote")
    assert acme.agent("writer").contents() == [FACT]
