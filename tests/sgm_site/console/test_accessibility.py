"""Every console page in real Chromium, at a laptop's width and a phone's: axe's rules, and no sideways scrolling.

A page in the URL table is found by itself. Add a line to STATES for what only shows with a query or after a form.
"""

from urllib.parse import urlsplit

from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from orgtree.people import actions as people
from tests.memories.actions.health.facts import copies
from tests.sgm_site.console.chromium import follow, press, sign_in
from tests.sgm_site.console.test_walk import plant, routes
from tests.sgm_site.console.visitors import Visitor

LONG_WORD = "averylongname" * 5
# The width, the scheme and axe's options. The dark scheme changes nothing but colours.
SCREENS = {
    "phone": (390, "light", {}),
    "laptop, dark": (1280, "dark", {"runOnly": ["color-contrast", "link-in-text-block"]}),
    "laptop": (1280, "light", {}),
}
# A path in the tenant, with the names that `plant` returns; what to type, by label; and the buttons to press.
STATES = [
    ("memories/", {"Query": "locker word"}, ["Search"]),
    ("memories/", {"Query": "apple trees"}, ["Search"]),
    ("recall/?token={token_id}", {"Query": "locker word"}, ["Recall"]),
    ("audit/", {"Since": "2026-02-02", "Until": "2026-02-01"}, ["Filter"]),
    ("audit/verify/", {}, ["Verify"]),
    ("tokens/new/?home={address}", {"Name": "bot"}, ["Create token"]),
    ("people/invite/", {"Who is it for?": "Bea"}, ["Create invitation"]),
    ("tree/{address}/move/?parent=team:sales", {}, []),
    ("tokens/{token_id}/change/", {"Pin to a user": "dana"}, ["Save"]),
    ("memories/{memory_id}/move/", {"Namespace": "team:sales"}, ["Preview"]),
    ("memories/new/", {"Namespace": "incident:new", "Content": "A fact"}, ["Commit"]),
    ("erase/user/", {"User": "nobody"}, ["Count first"]),
    ("erase/everything/", {}, ["Count first"]),
    ("no-such-page/", {}, []),
]
CHECK = """async ([dark, options]) => {
    document.documentElement.classList.toggle("dark", dark);
    await document.fonts.ready;
    await new Promise(requestAnimationFrame);
    document.getAnimations().forEach(animation => animation.finish());
    const {violations} = await axe.run({...options, resultTypes: ["violations"], selectors: false});
    const found = violations.flatMap(({id, nodes}) => nodes.map(node => `${id}: ${node.html.slice(0, 150)}`));
    return document.documentElement.scrollWidth > innerWidth ? [...found, "scrolls sideways"] : found;
}"""


def faults(page):
    """Of the page as it stands, on each screen."""
    found, path = [], urlsplit(page.url).path
    page.evaluate(AXE_SCRIPT)
    for screen, (width, scheme, options) in SCREENS.items():
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        found += [f"{path} ({screen}): {fault}" for fault in page.evaluate(CHECK, [scheme == "dark", options])]
    return found


def faults_at(page, urls):
    found = []
    for url in urls:
        page.goto(url)
        found += faults(page)
    return found


def pages_for(visitor, ids):
    """Those that they are shown without a redirect or a download."""
    for url, _ in routes(ids):
        response = visitor.client.get(url)
        if response.status_code == 200 and response["Content-Type"].startswith("text/html"):
            yield url
        response.close()


def test_every_page(acme, operator, page):
    urls = list(pages_for(operator, plant(acme, LONG_WORD)))
    assert len(urls) > 50
    sign_in(page, "operator")
    assert not (found := faults_at(page, urls)), "\n".join(found)


def test_what_shows_only_after_a_form(acme, admin, page):
    ids, found = plant(acme, LONG_WORD), []
    sign_in(page, "ada")
    for path, typed, buttons in STATES:
        page.goto(admin.url(path.format(**ids)))
        for label, value in typed.items():
            page.get_by_label(label, exact=True).fill(value)
        for button in buttons:
            with page.expect_navigation():
                press(page, button)
        found += faults(page)
    assert not found, "\n".join(found)


def test_duplicates_a_promotion_and_the_history(acme, admin, page):
    copies(acme.agent("seo"), acme.agent("lead"))
    sign_in(page, "ada")
    found = faults_at(page, [admin.url("health/")])
    follow(page, "Promote to team:growth")
    found += faults(page)
    with page.expect_navigation():
        press(page, "Promote")
    found += faults(page)
    assert not found, "\n".join(found)


def test_the_pages_of_a_stranger_a_member_and_an_empty_tenant(acme, admin, page):
    secret = people.invite(people.enter(admin.person, "acme")[1], "Bea", "auditor")
    found = faults_at(page, ["/admin/login/", "/admin/recover/", f"/admin/join/{secret}/", "/admin/join/spent/"])
    sign_in(page, "ada")
    found += faults_at(page, map(admin.url, ["", "memories/", "context/", "grants/", "proposals/"]))

    member = Visitor.of(acme, "mo", "member", ["workspace:seo"], "mo")
    note = acme.agent("seo").commit(f"Mo likes {LONG_WORD}", scope={"user": "mo"})
    page.context.clear_cookies()
    sign_in(page, "mo")
    found += faults_at(page, [member.url(f"my/memories/{path}") for path in ("", "export/", f"{note['id']}/erase/")])
    assert not found, "\n".join(found)


def test_the_tenants_slug_is_in_view_on_a_phone(admin, page):
    page.set_viewport_size({"width": 390, "height": 800})
    sign_in(page, "ada")
    for path in ("people/", "audit/"):
        page.goto(admin.url(path))
        expect(page.locator("#tenant")).to_have_text("acme")
        expect(page.locator("#tenant")).to_be_in_viewport(ratio=1)
