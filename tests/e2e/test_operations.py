"""Status, metrics and logs."""

import httpx2

from tests.e2e.server import Server, eventually


def test_status_reports_every_part(server, tmp_path):
    new_home = Server(tmp_path)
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
