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


@pytest.fixture(scope="module")
def server():
    from sgm_site.commands.up import SGM, is_ready
    from tests.e2e.server import eventually, free_port

    port = free_port()
    with subprocess.Popen([*SGM, "web", f"--port={port}", "--processes=1"]) as process:
        try:
            eventually(lambda: is_ready(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


@pytest.fixture
def page(server, monkeypatch):
    """Fails the test on a script error, a dialog, a missing file or a request to another host."""
    from playwright.sync_api import sync_playwright

    from tests.sgm_site.console.chromium import CHROMIUM

    if not CHROMIUM:
        pytest.skip("the console's browser tests need Chromium on PATH")
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # Playwright runs an event loop in this thread
    faults = []
    with sync_playwright() as playwright:
        arguments = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=arguments).new_page(base_url=server)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda request: request.url.startswith(server) or faults.append(request.url))
        page.on("response", lambda got: got.status < 400 or "/static/" not in got.url or faults.append(got))
        yield page
    assert faults == []
