import contextlib
import subprocess

import pytest


@pytest.fixture(autouse=True)
def quick_passwords(request, settings):
    if "server" not in request.fixturenames:  # which is another process, with the real hasher
        settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def admin(acme):
    from tests.sgm_site.console.visitors import Visitor

    return Visitor.of(acme, "ada", "admin")


@pytest.fixture
def auditor(acme):
    from tests.sgm_site.console.visitors import Visitor

    return Visitor.of(acme, "otto", "auditor")


@pytest.fixture
def operator(acme):
    from django.contrib.auth.models import User

    from tests.sgm_site.console.visitors import PASSWORD, Visitor

    return Visitor(User.objects.create_superuser("operator", password=PASSWORD), "acme")


class Browsing(contextlib.ExitStack):
    """A web server and Chromium. Tests that follow one another share them, and no other test has them running."""

    server = chromium = None

    def start(self):
        from playwright.sync_api import sync_playwright

        from sgm_site.commands.up import SGM, is_ready
        from tests.e2e.server import eventually, free_port
        from tests.sgm_site.console.chromium import CHROMIUM, LAUNCH

        if not CHROMIUM:
            pytest.skip("the console's browser tests need Chromium on PATH")
        self.callback(setattr, self, "server", None)
        port = free_port()
        self.callback(self.enter_context(subprocess.Popen([*SGM, "web", f"--port={port}", "--processes=1"])).terminate)
        # Playwright runs an event loop in this thread.
        self.enter_context(pytest.MonkeyPatch.context()).setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        self.chromium = self.enter_context(sync_playwright()).chromium.launch(**LAUNCH)
        eventually(lambda: is_ready(port))
        self.server = f"http://127.0.0.1:{port}"


_browsing = Browsing()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(nextitem):
    try:
        return (yield)
    finally:
        if "chromium" not in getattr(nextitem, "fixturenames", ()):
            _browsing.close()


@pytest.fixture
def chromium():
    if not _browsing.server:
        _browsing.start()
    yield _browsing.chromium
    for context in _browsing.chromium.contexts:
        context.close()


@pytest.fixture
def server(chromium):
    return _browsing.server


@pytest.fixture
def page(chromium, server):
    """Fails the test on a script error, a dialog, a missing file or a request to another host."""
    page, faults = chromium.new_page(base_url=server), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("request", lambda request: request.url.startswith(server) or faults.append(request.url))
    page.on("response", lambda got: got.status < 400 or "/static/" not in got.url or faults.append(got))
    yield page
    assert faults == []
