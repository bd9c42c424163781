"""A restore with the ledger, across a change of the secret key under a running server."""

import json
import shutil
import tarfile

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
    original = {file.name: file.read_bytes() for file in server.home.ledger.iterdir()}
    replayed = restored.run("restore", archive)
    assert replayed.returncode == 0, replayed.stderr

    assert revoked["id"] in (restored.home.ledger / "entries.jsonl").read_text()
    assert own_key in restored.home.key("secret-old")
    checked = restored.run("ledger", "check", restored.home.ledger)
    assert "New to this database: 0." in checked.stdout, checked.stderr
    restored.environment["SGM_LEDGER"] = str(server.home.ledger)
    restored.start()
    try:
        found = [restored.post(agent, "/recall", scope={"user": user})["results"] for user in ("alice", "bob")]
        assert (list(map(len, found)), status(restored, revoked["token"])) == ([0, 1], 401)
        bobs = found[1][0]["id"]
        restored.post(agent, "/erase", scope={"user": "bob"})
        eventually(lambda: bobs in (restored.home.ledger / "entries.jsonl").read_text())
        assert {file.name: file.read_bytes() for file in server.home.ledger.iterdir()} == original
        for at in (server, restored):
            assert at.post(control, "/audit/verify")["intact"]
    finally:
        restored.stop()


def test_a_backup_whose_ledger_is_not_found_is_restored_only_on_request(server, tmp_path):
    archive, restored = tmp_path / "backup.tar", Server(tmp_path)
    assert server.run("backup", tmp_path / "whole.tar").returncode == 0
    with tarfile.open(tmp_path / "whole.tar") as whole, tarfile.open(archive, "w") as released:
        whole.extractall(tmp_path, filter="data")
        manifest = json.loads((tmp_path / "manifest.json").read_text())
        assert manifest.pop("ledger") == str(server.home.ledger)  # which earlier releases did not record
        (tmp_path / "manifest.json").write_text(json.dumps(manifest))
        for name in whole.getnames():
            released.add(tmp_path / name, name)

    refused = restored.run("restore", archive)
    assert (refused.returncode, "--without-ledger" in refused.stderr) == (1, True)
    assert not (restored.home.path / "postgres").exists()

    assert "may be back" in restored.run("restore", archive, "--without-ledger").stdout
