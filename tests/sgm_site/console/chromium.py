"""Steps in a real browser, for the `page` fixture."""

import shutil

from tests.sgm_site.console.visitors import PASSWORD

# The first has no window of its own to draw, and so takes far less time.
NAMES = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)
LAUNCH = {"executable_path": CHROMIUM, "args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]}


def sign_in(page, name):
    page.goto("/")
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.locator("#main").get_by_role("link", name=name, exact=True).click()


def visit(page, section):
    page.locator("#nav-sidebar-apps").get_by_role("link", name=section, exact=True).click()
