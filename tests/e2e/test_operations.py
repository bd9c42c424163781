"""Status, metrics, logs, backup and restore."""

import stat

import httpx2
import pytest

from tests.e2e.server import Server, eventually


@pytest.fixture
def new_home(tmp_path):
    return Server(tmp_path, SGM_WEB_PROCESSES="1")


def test_status_reports_every_part(server, new_home):
    running, unused = server.run("status"), new_home.run("status")

    parts = dict(line.split()[:2] for line in running.stdout.splitlines()[1:])
    assert parts == dict.fromkeys(["redis", "postgres", "model", "backlog", "upkeep", "worker", "beat", "web"], "ok")
    assert (running.returncode, unused.returncode, "sgm up" in unused.stderr) == (0, 1, True)
    assert not new_home.home.path.exists()


def test_metrics_need_their_token_and_hold_nothing_of_a_tenants(server, control, agent):
    server.post(agent, "/commit", content="Locker word is quillfern")
    assert server.request(agent, "POST", "/recall", json={"namespace": "vault:quillfern"}).status_code == 403
    server.request(control, "GET", "/nodes/team:quillfern")

    def scrape(secret):
        return httpx2.get(f"{server.url}/metrics", headers={"Authorization": f"Bearer {secret}"})

    assert [scrape(control).status_code, httpx2.get(f"{server.url}/metrics").status_code] == [401, 401]
    text = scrape(server.home.key("metrics")).text
    assert 'sgm_request_seconds_count{method="POST",route="api/v1/commit",status="201"}' in text
    assert 'sgm_denials_total{action="recall"}' in text
    assert "sgm_backlog_age_seconds" in text
    assert not [word for word in ("quillfern", "initech", "agent-") if word in text]


def test_a_request_is_logged_by_its_id_and_with_nothing_that_the_caller_sent(server, agent):
    response = server.request(agent, "POST", "/recall?marigold=1", json={"query": "marigold"})
    server.request(agent, "GET", "/marigold")
    last = server.request(agent, "POST", "/commit", json={"content": "marigold"})

    def logs():
        return "".join(path.read_text() for path in server.home.folder("logs").iterdir())

    eventually(lambda: last.headers["X-Request-Id"] in logs())
    assert f"[{response.headers['X-Request-Id']}] POST api/v1/recall 400" in logs()
    assert not [secret for secret in ("marigold", agent) if secret in logs()]


def test_a_restored_home_gives_the_same_recalls_and_its_trail_verifies(server, agent, new_home, tmp_path):
    notes = ["The printer is on floor two", "Invoices are approved on Thursdays", "仓库盘点安排在周五下午"]
    server.post(agent, "/commit/batch", memories=[{"content": note} for note in notes])
    eventually(lambda: not server.post(agent, "/recall")["pending"])
    assert server.run("audit", "seal").returncode == 0
    head = server.run("audit", "head", "--tenant=initech").stdout.strip()
    archive = tmp_path / "backup.tar"

    assert server.run("backup", archive).returncode == 0
    assert stat.S_IMODE(archive.stat().st_mode) == 0o600
    assert "has a database already" in server.run("restore", archive).stderr
    (cut := tmp_path / "cut.tar").write_bytes(archive.read_bytes()[:20_000])
    assert "cut short" in new_home.run("restore", cut).stderr
    restored = new_home.run("restore", archive)
    assert restored.returncode == 0, restored.stderr

    new_home.start()
    try:
        for query in ("where do I print?", "盘点", None):
            assert new_home.post(agent, "/recall", query=query) == server.post(agent, "/recall", query=query)
        new_home.post(agent, "/commit", content="Written after the restore")
        verified = new_home.run("audit", "verify", "--tenant=initech", f"--head={head}")
        assert verified.returncode == 0, verified.stderr
    finally:
        new_home.stop()
    assert new_home.run("backup", tmp_path / "while-stopped.tar").returncode == 0
    assert new_home.run("status").returncode == 1
