"""A restore with the ledger, across a change of the secret key under a running server."""

import shutil

from tests.e2e.server import Server, eventually


def test_a_backup_older_than_the_key_restores_with_nothing_revived(server, control, agent, tmp_path):
    def status(at, secret):
        return at.request(secret, "POST", "/recall", json={}).status_code

    revoked = server.post(control, "/tokens", name="revoked", role="auditor")
    for user in ("alice", "bob"):
        server.post(agent, "/commit", content=f"About {user}", scope={"user": user})
    archive, restored = tmp_path / "backup.tar", Server(tmp_path, SGM_WEB_PROCESSES="1")
    assert server.run("key", "rotate").returncode == 0  # so the backup needs two keys
    assert server.run("backup", archive).returncode == 0

    assert server.run("key", "rotate").returncode == 0
    later = server.run("tenant", "create", "later").stdout.strip()
    assert server.run("key", "retire").returncode == 0
    assert {status(server, secret) for secret in (agent, later) for _ in range(6)} == {200}
    server.post(agent, "/erase", scope={"user": "alice"})
    server.request(control, "DELETE", f"/tokens/{revoked['id']}").raise_for_status()
    eventually(lambda: revoked["id"] in (server.home.ledger / "entries.jsonl").read_text())

    emptied = shutil.copytree(server.home.ledger, tmp_path / "emptied")
    (emptied / "entries.jsonl").write_text("")
    refused = restored.run("restore", archive, "--ledger", emptied)
    assert (refused.returncode, "tampered with" in refused.stderr) == (1, True)
    own_key = restored.home.key("secret")  # as in a home that has lost only its database
    replayed = restored.run("restore", archive, "--ledger", server.home.ledger)
    assert replayed.returncode == 0, replayed.stderr

    assert revoked["id"] in (restored.home.ledger / "entries.jsonl").read_text()
    assert own_key in restored.home.key("secret-old")
    checked = restored.run("ledger", "check", restored.home.ledger)
    assert "New to this database: 0." in checked.stdout, checked.stderr
    restored.start()
    try:
        found = [restored.post(agent, "/recall", scope={"user": user})["results"] for user in ("alice", "bob")]
        assert (list(map(len, found)), status(restored, revoked["token"])) == ([0, 1], 401)
        for at in (server, restored):
            assert at.post(control, "/audit/verify")["intact"]
    finally:
        restored.stop()
