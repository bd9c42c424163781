"""This test run's own PostgreSQL, stopped with SIGSTOP."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from django.conf import settings

from tests.e2e.server import eventually

pytestmark = pytest.mark.embedded


@contextlib.contextmanager
def frozen():
    postmaster = psutil.Process(settings.HOME.read_state("processes")["postgres"]["pid"])

    def signal(verb):
        verb(postmaster)
        for child in postmaster.children():
            with contextlib.suppress(psutil.NoSuchProcess):
                verb(child)

    signal(psutil.Process.suspend)
    try:
        yield
    finally:
        signal(psutil.Process.resume)


def test_the_probes_say_so_while_commits_wait_for_the_thaw(acme, site, monkeypatch):
    seo = acme.agent("seo")

    def commit(content):
        headers = {"Authorization": f"Bearer {seo.secret}"}
        return site.post("/api/v1/commit", headers=headers, json={"content": content}).status_code

    assert (commit("Before"), site.get("/readyz").status_code) == (201, 200)

    with ThreadPoolExecutor(20) as pool, frozen(), monkeypatch.context() as patch:
        patch.setattr("sgm_site.monitoring.database.PATIENCE_SECONDS", 0.2)
        during = {f"During {number}": pool.submit(commit, f"During {number}") for number in range(20)}
        assert [site.get(path).status_code for path in ("/readyz", "/healthz", "/readyz")] == [503, 200, 503]
        scraped = site.get("/metrics", headers={"Authorization": f"Bearer {settings.SGM_METRICS_TOKEN}"})
        assert {"sgm_database_up 0.0", "sgm_database_writable 0.0"} <= set(scraped.text.splitlines())

    eventually(lambda: site.get("/readyz").status_code == 200)
    assert {answer.result() for answer in during.values()} <= {201, 429, 503}
    acknowledged = {content for content, answer in during.items() if answer.result() == 201}
    assert acknowledged
    assert set(seo.contents(limit=30)) == {"Before", *acknowledged}
