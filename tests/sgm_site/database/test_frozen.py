"""This test run's own PostgreSQL, stopped with SIGSTOP."""

import contextlib
import threading

import psutil
import psycopg
import pytest
from django.conf import settings
from django.db import OperationalError, connection, transaction

from orgtree.api.errors import as_refusal
from sgm_site.database import liveness
from sgm_site.database.liveness import Liveness
from tests.cast import at_once
from tests.e2e.server import eventually
from tests.sgm_site.console.visitors import Visitor, browser


def answers():
    connection.close()
    with contextlib.suppress(OperationalError):
        return sql("SELECT 1") == [(1,)]


def sql(statement):
    with connection.cursor() as cursor:
        return cursor.execute(statement).fetchall()


@pytest.fixture
def freeze(monkeypatch):
    """`freeze()` stops it until the test ends, and `freeze(seconds)` for that long."""
    monkeypatch.setattr(liveness, "SILENT_SECONDS", 0.5)
    postmaster = psutil.Process(settings.HOME.read_state("processes")["postgres"]["pid"])
    timers = []

    def signal(verb):
        verb(postmaster)
        for child in postmaster.children():
            with contextlib.suppress(psutil.NoSuchProcess):
                verb(child)

    def freeze(seconds=60):  # so that a wait that is never ended fails the test, and does not hang it
        signal(psutil.Process.suspend)
        timers.append(threading.Timer(seconds, signal, [psutil.Process.resume]))
        timers[-1].start()

    yield freeze
    for timer in timers:
        timer.cancel()
    signal(psutil.Process.resume)
    eventually(answers)


def test_every_door_refuses_and_the_probes_answer(acme, site, freeze):
    seo, ada = acme.agent("seo"), Visitor.of(acme, "ada", "admin")
    bearer = {"Authorization": f"Bearer {seo.secret}"}
    assert site.post("/api/v1/commit", headers=bearer, json={"content": "Before"}).status_code == 201
    freeze()

    answers = {
        "commit": site.post("/api/v1/commit", headers=bearer, json={"content": "During"}),
        "recall": site.post("/api/v1/recall", headers=bearer, json={"query": "before"}),
        "mcp": site.post("/mcp", headers=bearer, json={}),
        "oauth": site.post(
            "/oauth/token", data={"grant_type": "refresh_token", "refresh_token": "x", "client_id": "x"}
        ),
        "console": ada.get(""),
        "readyz": site.get("/readyz"),
    }
    scraped = site.get("/metrics", headers={"Authorization": f"Bearer {settings.SGM_METRICS_TOKEN}"})

    assert {door: answer.status_code for door, answer in answers.items()} == dict.fromkeys(answers, 503)
    assert {"sgm_database_up 0.0", "sgm_database_writable 0.0"} <= set(scraped.text.splitlines())
    assert site.get("/healthz").status_code == 200


def at_commit(freeze):
    with transaction.atomic():
        sql("SELECT 1")
        freeze()


def in_a_pipeline(freeze):
    with transaction.atomic(), connection.connection.pipeline():
        freeze()
        first, _ = (connection.connection.execute("SELECT 1") for _ in range(2))
        first.fetchall()


def at_the_end_of_a_pipeline(freeze):
    with connection.connection.pipeline():
        connection.connection.execute("SELECT pg_sleep(0.2)")
        freeze()


def while_sending(freeze):
    freeze()
    connection.connection.execute("SELECT length(%s::bytea)", [bytes(30_000_000)])


def while_connecting(freeze):
    connection.close()
    freeze()
    connection.ensure_connection()


@pytest.mark.parametrize("wait", [at_commit, in_a_pipeline, at_the_end_of_a_pipeline, while_sending, while_connecting])
def test_every_kind_of_wait_ends(freeze, wait):
    assert answers()

    with pytest.raises((OperationalError, psycopg.OperationalError)) as caught:
        wait(freeze)

    assert as_refusal(caught.value).status == 503


def test_requests_work_again_after_the_thaw(acme, freeze):
    seo = acme.agent("seo")
    freeze(3)
    assert seo.request("POST", "/commit", {"content": "During"}).status_code == 503

    eventually(lambda: browser().get("/readyz").status_code == 200)

    seo.commit("After")
    assert seo.contents() == ["After"]


def test_a_command_waits_for_the_thaw(freeze, monkeypatch):
    monkeypatch.setattr(Liveness, "patient", True)
    assert answers()
    freeze(2)

    assert sql("SELECT 2") == [(2,)]


def test_on_a_healthy_server_a_long_statement_and_a_wait_for_its_lock_are_not_cut():
    seconds = liveness.SLOW_SECONDS + liveness.SILENT_SECONDS + 1
    locked = threading.Event()

    def hold():
        with transaction.atomic():
            sql("SELECT pg_advisory_xact_lock(1)")
            locked.set()
            return sql(f"SELECT 'slept' FROM pg_sleep({seconds})")

    def wait():
        assert locked.wait(60)
        return sql("SELECT 'locked' FROM pg_advisory_xact_lock(1)")

    assert at_once(hold, wait) == [[("slept",)], [("locked",)]]


def test_a_quick_statement_starts_no_check(monkeypatch):
    assert answers()
    checks = []
    monkeypatch.setattr(liveness, "SLOW_SECONDS", 30)
    monkeypatch.setattr(liveness.threading, "Thread", lambda **options: checks.append(options))

    assert (sql("SELECT 1 FROM pg_sleep(0.25)"), checks) == ([(1,)], [])
