import json
import subprocess
import sys

import pytest

from memories.transfer import exporting
from orgtree.acting.audit import user_digest
from tests.cast import FORBIDDEN
from tests.memories.transfer.exports import exported, memories, stored


def test_an_export_holds_one_tenant_and_no_secret(acme, globex):
    seo = acme.agent("seo")
    first = seo.commit("Stand-up is at 09:00", scope={"user": "alice", "session": "s1"})
    seo.commit("Stand-up is at 10:30", supersedes=first["id"])
    globex.agent("seo").commit("Globex's own")
    acme.control.ok("POST", "/grants", {"namespace": "incident:42", "node": "team:growth", "access": "read"})

    lines = exported(acme.auditor)

    assert lines[0].items() >= {"type": "export", "version": 3, "organization": "acme", "user": None}.items()
    assert lines[-1] == {"type": "end", "counts": {"node": 8, "grant": 1, "namespace": 1, "memory": 2}}
    assert [(line["content"], line["current"], line["scope"]) for line in memories(lines)] == [
        ("Stand-up is at 09:00", False, {"user": "alice", "session": "s1"}),
        ("Stand-up is at 10:30", True, {"user": "alice", "session": "s1"}),
    ]
    assert not any(word in json.dumps(lines) for word in ("sgm_", "digest", "globex", "labs"))


def test_an_agent_may_not_export(acme):
    assert acme.agent("seo", cross_scope=True).request("GET", "/export").content == FORBIDDEN
    assert [event.outcome for event in acme.events(action="export")] == ["denied"]


def test_a_user_or_a_pin_narrows_it_to_that_users_memories(acme):
    for workspace, user in (("seo", "alice"), ("closer", "alice"), ("seo", "alice2")):
        acme.agent(workspace).commit(f"{user} in {workspace}", scope={"user": user})
    acme.agent("seo").commit("Nobody's")
    pinned = acme.control.context(user="alice")

    for lines in (exported(acme.control, "?user=alice"), exported(pinned)):
        assert [line.get("content") for line in lines] == [None, "alice in seo", "alice in closer", None]
    assert pinned.request("GET", "/export?user=alice2").content == FORBIDDEN


@pytest.mark.parametrize("query", ["?user=", "?user=%20", "?usr=alice", "?user=a&user=b", "?user=%00"])
def test_a_mistaken_filter_never_gives_the_whole_tenant(acme, query):
    assert acme.control.request("GET", f"/export{query}").status_code == 400


def test_what_has_expired_is_left_out(acme, superuser_sql):
    acme.control.commit("Expired", expires_at="2100-01-01")
    acme.control.commit("In an expired namespace", namespace="incident:1")
    acme.control.commit("Live")
    acme.control.ok("PATCH", "/namespaces/incident:1", {"expires_at": "2020-01-01"})
    superuser_sql.execute("UPDATE memory_plugin.memory SET expires_at = now() WHERE expires_at IS NOT NULL")
    assert stored(acme) == ["Live"]


def test_each_page_is_in_the_trail_before_it_leaves(acme, monkeypatch, superuser_sql):
    monkeypatch.setattr("memories.storage.snapshot.PAGE", 2)
    ids = [memory["id"] for memory in acme.agent("seo").commit_all(list("abcde"), scope={"user": "alice"})]

    def committed():
        events = "SELECT action, memory_ids::text[], user_digests FROM orgtree_event WHERE action ^@ 'export'"
        return superuser_sql.execute(f"{events} ORDER BY id").fetchall()

    alice = [user_digest(acme.tenant.pk, "alice")]
    chunks = exporting.export(acme.auditor.caller, "alice")
    assert committed() == [("export", [], alice)]
    next(chunks), next(chunks)
    chunks.close()
    assert committed() == [("export", [], alice), ("export.read", ids[:2], alice)]


def test_an_export_is_of_one_moment(acme):
    seo = acme.agent("seo")
    old, erased = seo.commit_all(["Old", "Erased meanwhile"])
    chunks = exporting.export(acme.admin)
    next(chunks)
    seo.commit("New", supersedes=old["id"])
    seo.ok("DELETE", f"/memories/{erased['id']}")
    lines = map(json.loads, b"".join(chunks).splitlines())
    assert [(line["content"], line["current"]) for line in memories(lines)] == [
        ("Old", True),
        ("Erased meanwhile", True),
    ]


def test_the_commands_pipe_into_each_other(acme, empty):
    text = "仓库 \u2028 \x85 \r\n 🙂"
    acme.agent("seo").commit(text)
    sgm = [sys.executable, "-m", "sgm_site"]
    export = subprocess.run([*sgm, "export", "--tenant", "acme"], capture_output=True, check=True)
    imported = subprocess.run([*sgm, "import", "-", "--tenant", "initech"], input=export.stdout, capture_output=True)
    assert (imported.returncode, imported.stderr) == (0, b"")
    assert stored(empty) == [text]
