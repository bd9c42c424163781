"""The audit trail's chain: what it finds, and what must not disturb it."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from unittest import mock

import pytest
from django.core.management import CommandError, call_command
from django.db import ProgrammingError, connection
from django.utils import timezone

from orgtree.acting import audit
from orgtree.acting.tenancy import tenant_transaction
from orgtree.ids import new_id
from orgtree.models import Tenant
from orgtree.storage.sql import execute
from orgtree.tenants.settings import change_settings
from orgtree.trail import chain, sealing, verifying
from orgtree.trail.checks import read_head, verify
from sgm_site.embedded.postgres import SUPERUSER, start_postgres
from sgm_site.embedded.programs import program
from sgm_site.embedded.supervisor import Supervisor
from sgm_site.installation.home import Home
from tests.cast import FORBIDDEN, Organization
from tests.database import shift
from tests.sweeps import drop_old_events, seal_events

COPY = """
    INSERT INTO orgtree_event SELECT (jsonb_populate_record(e, jsonb_build_object(
        'id', %(new)s::uuid, 'at', %(at)s::timestamptz, 'seal', %(seal)s::int))).*
    FROM orgtree_event e WHERE id = %(id)s
"""


@contextmanager
def days_ago(days):
    now = timezone.now
    with mock.patch("django.utils.timezone.now", lambda: now() - timedelta(days=days)):
        yield


def read(organization):
    with tenant_transaction(organization.tenant.pk):
        return audit.record(organization.admin, "recall")


def found(organization, head=None):
    broken = verify(organization.admin, head).broken
    return broken and (broken.kind, broken.event or broken.seal)


@pytest.fixture
def tamper(superuser_sql):
    """Runs SQL as someone who has the whole database, past its triggers, and not the key."""

    def run(sql, **parameters):
        with superuser_sql.transaction():
            superuser_sql.execute("SET LOCAL session_replication_role = replica")
            assert superuser_sql.execute(sql, parameters).rowcount

    return run


@pytest.fixture
def old():
    """A tenant with three seals, of 500, 100 and 0 days ago. Each has a commit, a recall and a denial."""
    with days_ago(500):
        organization = Organization("old", {"workspace:seo": "org:old"})
        seo = organization.agent("seo")
    for days in (500, 100, 0):
        with days_ago(days):
            seo.commit(f"Written {days} days ago")
            seo.recall()
            seo.request("GET", "/tokens")
            seal_events()
    return organization


def test_an_untouched_trail_is_intact(old):
    sealed, head = len(old.events()), read_head(old.admin)
    old.auditor.recall()

    verdict = old.auditor.ok("POST", "/audit/verify", {"head": head})

    expected = {"intact": True, "broken": None, "seals": 3, "events": sealed, "unsealed": 1, "head": head}
    assert verdict.items() >= expected.items()
    assert old.events()[-1].action == "audit.verify"


def test_agents_cannot_verify_and_a_blank_head_is_no_head(old):
    assert old.agent("seo", cross_scope=True).request("POST", "/audit/verify", {}).content == FORBIDDEN
    for head in ("", None, "3", "3:xyz"):
        assert old.control.request("POST", "/audit/verify", {"head": head}).status_code == 400


def test_the_servers_role_cannot_change_the_trail(old):
    read(old)

    for sql in [
        "UPDATE orgtree_event SET actor_name = 'someone'",
        "UPDATE orgtree_event SET actor_name = 'someone', seal = 9 WHERE seal = 0",
        "UPDATE orgtree_event SET seal = 0 WHERE seal = 1",
        "DELETE FROM orgtree_event WHERE lasting AND seal = 1",
        "DELETE FROM orgtree_event WHERE NOT lasting AND seal = 2",
        "DELETE FROM orgtree_event WHERE NOT lasting AND seal = 1",  # past the period, but not by retention
        "DELETE FROM orgtree_event WHERE seal = 0",
        "DELETE FROM orgtree_seal",
        "UPDATE orgtree_seal SET dropped_before = now()",
        "UPDATE orgtree_seal SET droppable_entries = 'x'",
        "UPDATE orgtree_seal SET droppable_entries = ''",
        "UPDATE orgtree_seal SET droppable_entries = '' WHERE number = 1",  # past the period, but not by retention
        "UPDATE orgtree_seal SET oldest_droppable = NULL",
        "UPDATE orgtree_seal SET oldest_droppable = 'infinity'",
        "UPDATE orgtree_seal SET lasting_entries = ''",
    ]:
        with pytest.raises(ProgrammingError, match="append-only"), tenant_transaction(old.tenant.pk):
            execute(sql)


@pytest.mark.parametrize(
    "change",
    [
        *(f"{column} = 'x'" for column in ("actor_kind", "actor_id", "actor_name", "outcome", "reason")),
        "action = 'peers'",
        *(f"{column} = '{{}}'" for column in ("namespaces", "memory_ids", "detail")),
        "user_digests = '{x}'",
        shift("at", "'1 microsecond'"),
        "at = '-infinity'",
        "lasting = false",
    ],
)
def test_an_edit_is_found(old, tamper, change):
    event = old.events(action="commit")[1]

    tamper(f"UPDATE orgtree_event SET {change} WHERE id = %(id)s", id=event.id)

    assert found(old) == ("edited", event.id)


@pytest.mark.parametrize("action", ["commit", "recall"])
@pytest.mark.parametrize("sql", ["DELETE FROM orgtree_event", "UPDATE orgtree_event SET seal = 0, reason = 'x'"])
def test_a_removal_is_found_and_sealing_on_does_not_hide_it(old, tamper, action, sql):
    event = old.events(action=action)[1]

    tamper(f"{sql} WHERE id = %(id)s", id=event.id)
    read(old)
    seal_events()

    assert found(old) == ("removed", event.id)


@pytest.mark.parametrize("seal", [-1, 0, 2, 4, 99])
def test_a_back_dated_insertion_is_found_before_and_after_the_next_seal(old, tamper, seal):
    event = old.events(action="recall")[1]
    forged = new_id(event.at)

    tamper(COPY, id=event.id, new=forged, at=event.at, seal=seal)

    assert found(old) == ("inserted", forged)
    seal_events()
    assert found(old) == ("inserted", forged)


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM orgtree_seal",
        "UPDATE orgtree_seal SET horizon = 'epoch'",
        "UPDATE orgtree_seal SET retention_days = 1",
        "UPDATE orgtree_seal SET digest = 'é'",
        "UPDATE orgtree_seal SET lasting_entries = '', lasting_hash = encode(sha256(''), 'hex')",
        "UPDATE orgtree_seal SET droppable_entries = substr(droppable_entries, 41)",
        "UPDATE orgtree_seal SET oldest_droppable = NULL",
        "UPDATE orgtree_seal SET oldest_droppable = now()",
    ],
)
def test_a_changed_seal_is_found(old, tamper, sql):
    tamper(f"{sql} WHERE number = 2")

    assert found(old) == ("seal", 2)


def test_a_saved_head_catches_a_cut_off_tail(old, tamper):
    head = read_head(old.admin)
    read(old)
    seal_events()
    assert found(old, head) is None

    tamper("DELETE FROM orgtree_seal WHERE number >= 3")
    tamper("DELETE FROM orgtree_event WHERE seal >= 3")

    assert (found(old), found(old, head)) == (None, ("head", None))
    seal_events()
    assert found(old, head) == ("head", None)


def test_another_key_verifies_nothing(old, settings):
    settings.SECRET_KEY = "another"

    assert found(old) == ("seal", 1)


def test_retention_drops_only_old_reads_and_denials(old, globex, superuser_sql):
    before, head = old.events(), read_head(old.admin)

    drop_old_events()
    drop_old_events()

    after = old.events()
    assert [(event.action, event.seal) for event in before if event not in after] == [("recall", 1), ("token.list", 1)]
    assert [event.action for event in after if event not in before] == ["audit.drop"]
    assert superuser_sql.execute("SELECT droppable_entries FROM orgtree_seal WHERE number = 1").fetchall() == [(b"",)]
    assert found(old, head) is None


@pytest.mark.parametrize(("days", "left"), [(30, 1), (600, 3), (None, 3)])
def test_the_tenant_chooses_the_period(old, days, left):
    old.control.ok("PATCH", "/settings", {"event_retention_days": days})

    drop_old_events()

    assert (len(old.events(action="recall")), len(old.events(action="commit")), found(old)) == (left, 3, None)
    old.control.ok("PATCH", "/settings", {"event_retention_days": 3000})
    seal_events()
    assert found(old) is None


def test_a_seal_that_spans_the_cut_off_loses_only_its_old_events(acme):
    with days_ago(500):
        read(acme)
    with days_ago(100):
        recent = read(acme)
    seal_events()

    drop_old_events()
    assert ([event.id for event in acme.events(action="recall")], found(acme)) == ([recent], None)
    change_settings(acme.admin, event_retention_days=30)
    drop_old_events()
    assert (acme.events(action="recall"), found(acme)) == ([], None)


def test_a_period_shortened_in_the_database_drops_nothing_more(old, tamper):
    tamper("UPDATE orgtree_tenant SET event_retention_days = 1, event_retention_set_at = now()")
    change_settings(old.admin, event_retention_days=1, redact_secrets=False)  # as a form would send it back

    drop_old_events()

    assert len(old.events(action="recall")) == 2


def test_an_earlier_signed_period_cannot_be_put_back(old):
    change_settings(old.admin, event_retention_days=1)
    earlier = Tenant.objects.get(pk=old.tenant.pk)
    change_settings(old.admin, event_retention_days=400)
    seal_events()

    earlier.save()
    drop_old_events()

    assert len(old.events(action="recall")) == 2


def test_a_removal_cannot_pass_for_retention(old, tamper):
    drop_old_events()
    tamper("DELETE FROM orgtree_event WHERE seal = 2 AND NOT lasting")
    tamper("UPDATE orgtree_seal SET droppable_entries = '', oldest_droppable = NULL WHERE number = 2")
    assert found(old) == ("removed", 2)

    # The sealer must not carry a forged cut-off forward, even if the forgery is undone afterwards.
    tamper(f"UPDATE orgtree_seal SET {shift('dropped_before', '%(by)s')} WHERE number = 4", by="+9000 hours")
    seal_events()
    tamper(f"UPDATE orgtree_seal SET {shift('dropped_before', '%(by)s')} WHERE number = 4", by="-9000 hours")
    assert found(old) == ("seal", 5)


def test_retention_cannot_be_tricked_into_dropping_a_commit_unseen(old, tamper):
    commit = old.events(action="commit")[0]

    tamper("UPDATE orgtree_event SET lasting = false WHERE id = %(id)s", id=commit.id)
    drop_old_events()

    assert found(old) == ("removed", commit.id)


def test_a_transaction_that_commits_long_after_later_ones_is_sealed(acme, monkeypatch):
    monkeypatch.setattr(sealing, "CLOCK_ALLOWANCE", timedelta(0))  # so that any wait is a long one
    written, go_on = threading.Event(), threading.Event()

    def slow():
        with tenant_transaction(acme.tenant.pk):
            event_id = audit.record(acme.admin, "recall")
            written.set()
            go_on.wait(30)
        connection.close()
        return event_id

    with ThreadPoolExecutor(1) as pool:
        late = pool.submit(slow)
        written.wait(30)
        for _ in range(2):
            read(acme)
            seal_events()
        go_on.set()

    assert found(acme) is None
    seal_events()
    assert (acme.events(id=late.result())[0].seal, found(acme)) == (3, None)


def test_a_backlog_of_days_is_sealed_in_batches(monkeypatch):
    monkeypatch.setattr(chain, "SEAL_EVENTS", 4)
    monkeypatch.setattr(verifying, "PAGE_SEALS", 2)
    with days_ago(30):
        organization = Organization("away")
        seal_events()
    for days in range(20, 0, -1):
        with days_ago(days):
            read(organization)

    seal_events()

    verdict = verify(organization.admin)
    assert (verdict.broken, verdict.seals, verdict.events, verdict.unsealed) == (None, 6, 23, 0)


def test_sealers_writers_retention_and_checks_run_at_once(old):
    change_settings(old.admin, event_retention_days=30)
    jobs = [lambda: read(old), lambda: sealing.seal_all(old.tenant.pk), drop_old_events, lambda: found(old)] * 25

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda job: job(), jobs))

    assert results[3::4] == [None] * 25
    seal_events()
    assert (old.events(seal=0), found(old)) == ([], None)


def test_the_commands_work_for_a_deleted_tenant(old, tamper, capsys):
    tamper("UPDATE orgtree_tenant SET deleted_at = now()")
    tamper("DELETE FROM orgtree_node")
    drop_old_events()
    read(old)

    call_command("audit", "seal")
    call_command("audit", "head", "--tenant", "old")
    call_command("audit", "verify", "--tenant", "old", "--head", capsys.readouterr().out.strip())
    assert capsys.readouterr().out.startswith("The trail is intact")

    event = old.events(action="commit")[0]
    tamper("DELETE FROM orgtree_event WHERE id = %(id)s", id=event.id)
    Organization("old")
    call_command("audit", "verify", "--tenant", "old")
    with pytest.raises(SystemExit, match="1"):
        call_command("audit", "verify", "--tenant-id", str(old.tenant.pk))
    assert f"Event {event.id}" in capsys.readouterr().out
    with pytest.raises(CommandError, match="no tenant 'nobody'"):
        call_command("audit", "verify", "--tenant", "nobody")


@pytest.mark.embedded
def test_the_chain_goes_on_after_a_restore_into_another_cluster(old, settings, tmp_path):
    drop_old_events()
    head = read_head(old.admin)
    read(old)  # not sealed yet
    dump = subprocess.check_output([program("pg_dump"), settings.HOME.database_url(SUPERUSER)])
    home = Home(tmp_path)
    elsewhere = os.environ | {"SGM_HOME": str(tmp_path), "SGM_SECRET_KEY": settings.SECRET_KEY, "PGTZ": "Asia/Tokyo"}

    def sgm_audit(*arguments):
        command = [sys.executable, "-m", "sgm_site", "audit", *arguments, "--tenant", "old"]
        return subprocess.check_output(command, env=elsewhere, text=True)

    with Supervisor(home) as supervisor:
        start_postgres(supervisor, fsync="off", shared_buffers="16MB")
        subprocess.run(
            [program("psql"), "-qv", "ON_ERROR_STOP=1", home.database_url(SUPERUSER)], input=dump, check=True
        )
        assert sgm_audit("head").startswith("5:")
        assert f"intact: {len(old.events())} events in 5 seals, 0 not" in sgm_audit("verify", "--head", head)
