"""Importing a file, in real Chromium against a real web server."""

import subprocess
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from memories.uploads.claims import LEASE
from orgtree.optional_redis import try_redis
from orgtree.workers import WORKER_KEY
from sgm_site.commands.up import SGM
from tests.e2e.server import eventually
from tests.memories.transfer.exports import stored
from tests.memories.uploads.steps import let_pass
from tests.sgm_site.console.chromium import press, sign_in
from tests.sweeps import run_uploads

IMPORT = "/admin/t/acme/import/"
ROWS = b"content;occurred_at;Author\nThe cafe opens at 8;01/02/2025;wiki\nIt closes at 6;;wiki\nBad;never;wiki\n"
PATIENTLY = {"timeout": 90_000}


@pytest.fixture
def choose(tmp_path):
    def pick(page, content, name="notes.csv"):
        (file := tmp_path / name).write_bytes(content)  # Playwright takes many seconds to send a large buffer
        page.get_by_label("File").set_input_files(file)

    return pick


@pytest.fixture
def upload(choose):
    def send(page, content):
        page.goto(IMPORT)
        choose(page, content)
        page.get_by_label("Namespace").fill("team:growth")
        press(page, "Upload and check")

    return send


def tab_to(page, target):
    element = target.element_handle()
    for _ in range(80):
        page.keyboard.press("Tab")
        if element.evaluate("element => element === document.activeElement"):
            return
    pytest.fail("the Tab key does not reach it")


def enter_on(page, button):
    tab_to(page, page.get_by_role("button", name=button, exact=True))
    with page.expect_navigation():
        page.keyboard.press("Enter")


def assert_usable(page):
    """On a laptop, and on the phone that the test goes on with."""
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        found = Axe().run(page, context="#main", options={"resultTypes": ["violations"]})
        assert not found.violations_count, found.generate_report()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@contextmanager
def real_worker():
    with subprocess.Popen([*SGM, "worker", "--threads=2"]) as process:
        try:
            yield process
        finally:
            process.kill()


def test_an_import_by_keyboard(acme, admin, page, choose):
    try_redis(lambda client: client.delete(WORKER_KEY))
    sign_in(page, "ada")
    page.goto(IMPORT)
    assert_usable(page)
    tab_to(page, page.get_by_label("File"))
    choose(page, b"x" * 8_000_001)
    assert "over 8 MB" in page.get_by_label("File").evaluate("picker => picker.validationMessage")
    choose(page, ROWS, f"{'long' * 40}.csv")
    expect(page.get_by_label("Namespace")).to_have_value("")  # Unfold writes a file's name into the nearest text field
    page.keyboard.press("Tab")
    page.keyboard.type("team:growth")
    enter_on(page, "Upload and check")
    expect(page.get_by_role("progressbar", name="No worker is running")).to_be_visible()
    assert_usable(page)

    run_uploads()
    expect(page.locator("#outcome")).to_contain_text("Unknown field 'Author'")
    assert_usable(page)
    tab_to(page, page.get_by_label("The field “Author”"))
    page.keyboard.type("Keep")
    enter_on(page, "Check again")

    run_uploads()
    expect(page.locator("#bad-rows tbody tr")).to_have_count(2)
    assert_usable(page)
    tab_to(page, page.get_by_label("Leave those rows out"))
    page.keyboard.press("ArrowDown")
    enter_on(page, "Check again")

    run_uploads()
    expect(page.locator("#outcome")).to_contain_text("Would add 2 memories")
    enter_on(page, "Import the good rows")
    run_uploads()
    expect(page.locator("#outcome")).to_contain_text("Added 2 memories")
    assert_usable(page)
    page.goto(IMPORT)
    assert_usable(page)
    [first, _] = stored(acme, "metadata", "occurred_at")
    assert (first[0], first[1][:10]) == ({"Author": "wiki"}, "2025-02-01")


def test_an_import_without_javascript(acme, admin, page, server, upload):
    page = page.context.browser.new_page(base_url=server, java_script_enabled=False)
    sign_in(page, "ada")
    upload(page, b"x" * 20_000_000)
    expect(page.locator("body")).to_contain_text("over 8 MB")

    upload(page, b"content\nThe cafe opens at 8\n")
    run_uploads()
    page.get_by_role("link", name="Refresh").click()
    press(page, "Import")
    run_uploads()
    page.get_by_role("link", name="Refresh").click()
    expect(page.locator("#outcome")).to_contain_text("Added 1 memory")
    assert stored(acme) == ["The cafe opens at 8"]


def test_a_real_worker_is_killed_midway(acme, admin, page, superuser_sql, upload):
    notes = [f"Note {number}" for number in range(600)]
    # The last row's shelf is locked, so the worker is killed with one batch stored and the next under way.
    acme.control.commit("In the way", namespace="team:sales")
    rows = "\n".join(["content,namespace", *(f"{note}," for note in notes), "Last,team:sales"])
    sign_in(page, "ada")
    with real_worker() as worker:
        upload(page, rows.encode())
        expect(page.locator("#outcome")).to_contain_text("Would add 601 memories", **PATIENTLY)
        with superuser_sql.transaction():
            superuser_sql.execute("SELECT FROM memory_plugin.shelf WHERE tenant_id = %s FOR UPDATE", [acme.tenant.pk])
            press(page, "Import")
            expect(page.locator("#progress-detail")).to_have_text("601 of 601 rows", **PATIENTLY)
            expect(page.get_by_role("progressbar", name="Importing")).to_have_js_property("value", 100)
            worker.kill()
            worker.wait()
    assert len(stored(acme)) == 501

    let_pass(superuser_sql, LEASE)
    eventually(lambda: run_uploads() or len(stored(acme)) > 501)
    expect(page.locator("#outcome")).to_contain_text("Added 101 memories. Already there: 500")
    assert stored(acme) == ["In the way", *notes, "Last"]
