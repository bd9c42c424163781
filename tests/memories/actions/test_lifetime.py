"""Erasure, expiry and retention leave nothing behind."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import redis
from django.conf import settings
from django.utils import timezone

from memories.storage import due, erasing
from orgtree.trail.checks import verify
from tests.cast import NOT_FOUND, embed_all
from tests.sweeps import erase_expired, seal_events

FAR_AHEAD = "2999-01-01"
NOTHING = {"memory": 0, "posting": 0, "chunk": 0, "shelf": 0, "pending": 0}


@pytest.fixture
def rows(superuser_sql):
    tables = {name: f"memory_plugin.{name}" for name in NOTHING} | {"pending": "memories_pendingembedding"}
    return lambda: {
        name: superuser_sql.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for name, table in tables.items()
    }


def tables_holding(superuser_sql, word):
    tables = superuser_sql.execute(
        "SELECT format('%I.%I', schemaname, tablename) FROM pg_tables WHERE schemaname IN ('public', 'memory_plugin')"
    ).fetchall()
    holds = "SELECT FROM {} t WHERE t::text ILIKE ANY(%(forms)s)"
    forms = {"forms": [f"%{word}%", f"%{word.encode().hex()}%"]}
    return [table for (table,) in tables if superuser_sql.execute(holds.format(table), forms).rowcount]


def test_an_erased_word_is_in_no_table_log_or_redis_key(acme, superuser_sql, rows, caplog):
    caplog.set_level("DEBUG")
    seo = acme.agent("seo")
    first = seo.commit("Locker word is quillfern", tags=["quillfern"], scope={"user": "quillfern"})
    embed_all()
    assert seo.contents("quillfern", scope={"user": "quillfern"}) == ["Locker word is quillfern"]
    second = seo.commit("Locker word is still quillfern", supersedes=first["id"], metadata={"word": "quillfern"})
    seal_events()
    assert (rows()["pending"], len(tables_holding(superuser_sql, "quillfern"))) == (1, 2)

    seo.ok("DELETE", f"/memories/{second['id']}")

    assert (embed_all(), rows(), tables_holding(superuser_sql, "quillfern")) == (0, NOTHING, [])
    logs = [path.read_text() for path in settings.HOME.folder("logs").iterdir()]
    assert logs and "quillfern" not in "".join([*logs, caplog.text])
    with redis.Redis.from_url(settings.REDIS_URL) as client:
        client.config_set("rdbcompression", "no")  # so that a dump shows its text
        held = [key + (client.dump(key) or b"") for key in client.scan_iter()]
    assert held and b"quillfern" not in b"".join(held)
    seal_events()
    assert verify(acme.admin).intact


def test_an_expired_memory_is_gone_before_any_sweep_and_can_be_committed_again(acme, rows):
    seo = acme.agent("seo")
    expires_at = timezone.now() + timedelta(seconds=1)
    brief = seo.commit("The door code is 12", expires_at=expires_at.isoformat())
    time.sleep(max((expires_at - timezone.now()).total_seconds(), 0) + 0.01)

    assert seo.contents("door code") == seo.contents() == []
    for path in ("", "/history"):
        assert seo.request("GET", f"/memories/{brief['id']}{path}").content == NOT_FOUND
    again = seo.commit("The door code is 12")
    erase_expired()
    assert ([memory["id"] for memory in seo.recall("door code")["results"]], rows()["memory"]) == ([again["id"]], 1)


def test_sweeps_erase_in_batches_with_one_receipt_for_each_memory(acme, globex, superuser_sql, rows, monkeypatch):
    monkeypatch.setattr(erasing, "BATCH", 3)
    for organization in (acme, globex):
        organization.agent("seo").commit_all([f"Note {number}" for number in range(10)], expires_at=FAR_AHEAD)
    embed_all()
    assert due.tenants_with_due_memories() == []
    superuser_sql.execute("UPDATE memory_plugin.memory SET expires_at = now()")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: erase_expired(), range(3)))

    assert (rows(), due.tenants_with_due_memories()) == (NOTHING, [])
    assert sorted(event.detail["erased"] for event in acme.events(action="expire", lasting=True)) == [1, 3, 3, 3]


def test_an_expired_namespace_is_emptied_and_stays_closed(acme, superuser_sql):
    path, body = "/namespaces/incident:42", {"content": "Paged quillfern", "namespace": "incident:42"}
    acme.control.commit("Paged quillfern again", supersedes=acme.control.commit(**body)["id"])
    acme.control.commit("Still open", namespace="incident:43")
    acme.control.ok("PATCH", path, {"metadata": {"owner": "quillfern"}, "expires_at": FAR_AHEAD})
    superuser_sql.execute("UPDATE memory_plugin.namespace SET expires_at = now() WHERE expires_at IS NOT NULL")

    erase_expired()

    assert (tables_holding(superuser_sql, "quillfern"), due.tenants_with_due_memories()) == ([], [])
    assert acme.control.contents(cross_scope=True) == ["Still open"]
    assert acme.control.request("POST", "/commit", body).status_code == 409
    acme.control.ok("PATCH", path, {"expires_at": None})
    assert acme.control.request("POST", "/commit", body).status_code == 201


def test_retention_erases_by_the_time_of_commit_in_its_own_tenant(acme, globex, superuser_sql):
    seo, outsider = acme.agent("seo"), globex.agent("seo")
    old = seo.commit("Old")
    outsider.commit("Old")
    superuser_sql.execute("UPDATE memory_plugin.memory SET created_at = now() - interval '31 days'")
    new = seo.commit("New, about long ago", supersedes=old["id"], occurred_at="2001-01-01")
    acme.control.ok("PATCH", "/settings", {"memory_retention_days": 30})

    erase_expired()

    assert [version["id"] for version in seo.ok("GET", f"/memories/{new['id']}/history")["results"]] == [new["id"]]
    assert outsider.contents() == ["Old"]
    [receipt] = acme.events(action="expire")
    assert (receipt.detail["cause"], list(map(str, receipt.memory_ids))) == ("retention", [old["id"]])
