"""One backup of the running server, older than its secret key, and the ways in which it is restored or refused."""

import json
import shutil
import stat
import tarfile
from types import SimpleNamespace

import pytest

from tests.e2e.server import Server, eventually, living

NOTES = ["The printer is on floor two", "Invoices are approved on Thursdays", "仓库盘点安排在周五下午"]


def status(at, secret):
    return at.request(secret, "POST", "/recall", json={}).status_code


@pytest.fixture(scope="module")
def backup(server, control, tmp_path_factory):
    """After it was made, its keys were retired, alice was erased and a token was revoked."""
    archive, agent = tmp_path_factory.mktemp("backup") / "backup.tar", server.new_agent(control, "restored")
    revoked = server.post(control, "/tokens", name="revoked", role="auditor")
    server.post(agent, "/commit/batch", memories=[{"content": note} for note in NOTES])
    for user in ("alice", "bob"):
        server.post(agent, "/commit", content=f"About {user}", scope={"user": user})
    assert server.run("audit", "seal").returncode == 0
    head = server.run("audit", "head", "--tenant=initech").stdout.strip()
    assert server.run("key", "rotate").returncode == 0  # so the backup needs two keys
    eventually(lambda: not server.post(agent, "/recall")["pending"])
    assert server.run("backup", archive).returncode == 0

    assert server.run("key", "rotate").returncode == 0
    later = server.run("tenant", "create", "later").stdout.strip()
    assert server.run("key", "retire").returncode == 0
    assert {status(server, secret) for secret in (agent, later) for _ in range(6)} == {200}
    server.post(agent, "/erase", scope={"user": "alice"})
    server.request(control, "DELETE", f"/tokens/{revoked['id']}").raise_for_status()
    eventually(lambda: revoked["id"] in (server.home.ledger / "entries.jsonl").read_text())
    return SimpleNamespace(archive=archive, agent=agent, revoked=revoked, head=head)


def test_a_backup_is_private_and_is_restored_only_whole_and_into_an_empty_home(server, backup, tmp_path):
    (cut := tmp_path / "cut.tar").write_bytes(backup.archive.read_bytes()[:20_000])

    assert stat.S_IMODE(backup.archive.stat().st_mode) == 0o600
    assert "has a database already" in server.run("restore", backup.archive).stderr
    assert "cut short" in Server(tmp_path).run("restore", cut).stderr


def test_a_restored_home_gives_the_same_recalls_with_nothing_revived(server, control, backup, tmp_path):
    restored, agent, revoked = Server(tmp_path, SGM_WEB_PROCESSES="1"), backup.agent, backup.revoked
    emptied = shutil.copytree(server.home.ledger, tmp_path / "emptied")
    (emptied / "entries.jsonl").write_text("")
    refused = restored.run("restore", backup.archive, "--ledger", emptied)
    assert (refused.returncode, "tampered with" in refused.stderr) == (1, True)
    own_key = restored.home.key("secret")  # as in a home that has lost only its database
    original = {file.name: file.read_bytes() for file in server.home.ledger.iterdir()}
    replayed = restored.run("restore", backup.archive)
    assert replayed.returncode == 0, replayed.stderr

    assert revoked["id"] in (restored.home.ledger / "entries.jsonl").read_text()
    assert own_key in restored.home.key("secret-old")
    checked = restored.run("ledger", "check", restored.home.ledger)
    assert "New to this database: 0." in checked.stdout, checked.stderr
    restored.environment["SGM_LEDGER"] = str(server.home.ledger)
    restored.start()
    try:
        for query in ("where do I print?", "盘点", None):
            assert restored.post(agent, "/recall", query=query) == server.post(agent, "/recall", query=query)
        found = [restored.post(agent, "/recall", scope={"user": user})["results"] for user in ("alice", "bob")]
        alices, bobs = ([memory["id"] for memory in results if "user" in memory["scope"]] for results in found)
        assert (len(alices), len(bobs), status(restored, revoked["token"])) == (0, 1, 401)
        restored.post(agent, "/commit", content="Written after the restore")
        restored.post(agent, "/erase", scope={"user": "bob"})
        eventually(lambda: bobs[0] in (restored.home.ledger / "entries.jsonl").read_text())
        assert {file.name: file.read_bytes() for file in server.home.ledger.iterdir()} == original
        assert server.post(control, "/audit/verify")["intact"]
        verified = restored.run("audit", "verify", "--tenant=initech", f"--head={backup.head}")
        assert verified.returncode == 0, verified.stderr

        # SIGTERM stops everything.
        children = restored.process.children(recursive=True)
        restored.process.terminate()
        assert restored.process.wait(120) == 0
        eventually(lambda: not living(children), 5)
    finally:
        restored.stop()
    assert restored.run("backup", tmp_path / "while-stopped.tar").returncode == 0
    assert restored.run("status").returncode == 1


def test_a_backup_whose_ledger_is_not_found_is_restored_only_on_request(server, backup, tmp_path):
    archive, restored = tmp_path / "backup.tar", Server(tmp_path)
    with tarfile.open(backup.archive) as whole, tarfile.open(archive, "w") as released:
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
