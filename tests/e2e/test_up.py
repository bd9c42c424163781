"""Starting, stopping and recovering."""

import signal
import socket

import httpx2

from tests.e2e.server import Server, eventually, free_port, living


def embedded(server, agent):
    return [memory["content"] for memory in server.post(agent, "/recall")["results"] if memory["embedded"]]


def test_a_taken_port_is_named(tmp_path):
    server = Server(tmp_path)

    with socket.create_server(("127.0.0.1", server.port)):
        run = server.run("up", f"--port={server.port}")

    assert run.returncode == 1
    assert f"port {server.port}: Address already in use" in run.stderr


def test_a_failed_download_is_named(tmp_path):
    channel = f"http://127.0.0.1:{free_port()}/channel"
    server = Server(tmp_path, SGM_CACHE=str(tmp_path / "cache"), SGM_CONDA_CHANNEL=channel)

    run = server.run("up", f"--port={server.port}")

    assert run.returncode == 1
    assert "could not install PostgreSQL and Redis" in run.stderr
    assert channel in run.stderr
    assert "Traceback" not in run.stderr


def test_a_second_up_in_one_home_is_refused_and_harms_nothing(server, agent):
    run = server.run("up", f"--port={free_port()}")

    assert run.returncode == 1
    assert "already running" in run.stderr
    assert server.post(agent, "/recall")["results"] == []


def test_without_redis_commits_go_on_and_without_postgresql_they_wait(server, agent):
    server.process.suspend()  # or it would start them again at once
    try:
        redis, postgres = server.service("redis"), server.service("postgres")
        redis.kill()
        server.post(agent, "/commit", content="Pallet 88 is in bay four")
        postgres.send_signal(signal.SIGINT)
        eventually(lambda: not living([postgres]))

        refused = server.request(agent, "POST", "/commit", json={"content": "x"})
        assert (refused.status_code, refused.json()["error"]["code"]) == (503, "unavailable")
        assert [httpx2.get(f"{server.url}/{path}").status_code for path in ("healthz", "readyz")] == [200, 503]
    finally:
        server.process.resume()

    eventually(lambda: httpx2.get(f"{server.url}/readyz").status_code == 200)
    assert eventually(lambda: embedded(server, agent)) == ["Pallet 88 is in bay four"]


def test_up_recovers_after_being_killed(server, agent):
    server.post(agent, "/commit", content="Before")
    orphans = server.process.children(recursive=True)
    server.process.suspend()
    for process in (server.service("postgres"), server.service("web"), server.process):
        process.kill()
    server.process.wait()

    server.start("--demo")

    assert living(orphans) == []
    assert "Password:" in server.first_output
    assert "Password:" not in server.output
    server.post(agent, "/commit", content="After")
    eventually(lambda: embedded(server, agent) == ["After", "Before"])
