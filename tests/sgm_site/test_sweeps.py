"""How background work is shared out, and how the workers are woken for it."""

import json
import os
import subprocess
import threading
from types import SimpleNamespace

import pytest
import redis
from celery import Celery

from memories.actions import embed
from memories.models import PendingEmbedding
from orgtree import workers
from sgm_site import sweeps
from sgm_site.celery import Scheduler, app
from sgm_site.commands.up import SGM
from sgm_site.embedded.programs import program
from sgm_site.embedded.redis import redis_answers
from sgm_site.sweeps import AT_ONCE, SWEEPS, Sweep, run_due
from tests.e2e.server import eventually, free_port


@pytest.fixture
def nudges(monkeypatch):
    sent = []
    monkeypatch.setattr(sweeps, "nudge", lambda: sent.append(True))
    return sent


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    monkeypatch.setattr(sweeps, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


@pytest.fixture
def broker(tmp_path, monkeypatch):
    """A Redis of its own, which this process wakes workers through."""
    port, servers = free_port(), []
    url = f"redis://127.0.0.1:{port}"

    def start():
        command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        servers.append(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL))
        eventually(lambda: redis_answers(url))

    def stop():
        servers[-1].kill()
        servers[-1].wait()

    start()
    with Celery(broker=url, set_as_current=False) as sender, redis.Redis.from_url(url) as client:
        sender.conf.task_publish_retry = False
        monkeypatch.setattr(workers, "current_app", sender)
        yield SimpleNamespace(url=url, client=client, start=start, stop=stop)
    stop()


def beat_once():
    scheduler = Scheduler(app)
    scheduler.apply_entry(scheduler.schedule[workers.TASK])


@pytest.mark.pure
@pytest.mark.parametrize("every", [AT_ONCE, 10])
def test_tenants_take_turns_and_one_that_fails_stops_no_other(nudges, every):
    left, visits = {1: 3, 3: 2}, []

    def batch(tenant_id):
        visits.append(tenant_id)
        left[tenant_id] -= 1
        return left[tenant_id] > 0

    Sweep(every, 60, lambda: [2, *filter(left.get, left)], batch).run()

    assert (sorted(visits[:3]), sorted(visits[3:5]), visits[5:]) == ([1, 2, 3], [1, 3], [1])


@pytest.mark.pure
@pytest.mark.parametrize("every", [AT_ONCE, 10])
def test_a_turn_ends_and_only_urgent_work_asks_for_another(nudges, clock, every):
    def batch(tenant_id):
        clock.now += 2

    Sweep(every, 5, lambda: list(range(9)), batch).run()

    assert (clock.now, bool(nudges)) == (1006, every == AT_ONCE)


@pytest.mark.pure
def test_a_sweep_runs_when_it_is_due_or_named_whatever_becomes_of_the_others(clock, monkeypatch):
    runs = []
    table = {
        "broken": Sweep(AT_ONCE, 5, lambda: 1 / 0, runs.append),
        "urgent": Sweep(AT_ONCE, 5, lambda: [1], runs.append),
        "timed": Sweep(10, 5, lambda: [2], runs.append),
    }
    monkeypatch.setattr(sweeps, "SWEEPS", table)

    def woken(seconds_later, *named):
        clock.now += seconds_later
        runs.clear()
        run_due(*named)
        return list(runs)

    assert [woken(0), woken(5), woken(0, "timed"), woken(5)] == [[1, 2], [1], [1, 2], [1, 2]]


def test_every_sweep_of_the_table_runs(acme, nudges, caplog):
    acme.agent("seo").commit("The printer is out of paper")

    for sweep in SWEEPS.values():
        sweep.run()

    assert (PendingEmbedding.objects.count(), [it for it in caplog.records if it.levelname == "ERROR"]) == (0, [])


def test_a_note_that_comes_during_another_tenants_bulk_load_goes_in_the_next_round(acme, globex, nudges, monkeypatch):
    other, embed_batch, visits = globex.agent("seo"), embed.embed_batch, []
    acme.agent("seo").commit_all([f"Row {number}" for number in range(8)])

    def watched(tenant_id):
        if not visits:
            other.commit("The dog needs a walk")
        visits.append(tenant_id)
        return embed_batch(tenant_id)

    monkeypatch.setattr(embed, "BATCH_MEMORIES", 2)
    monkeypatch.setattr(embed, "embed_batch", watched)
    monkeypatch.setattr(SWEEPS["embedding"], "turn", 600)
    SWEEPS["embedding"].run()

    assert (globex.tenant.pk in visits[1:3], len(visits), PendingEmbedding.objects.count()) == (True, 5, 0)


def test_with_no_worker_one_message_waits_and_it_carries_no_time(broker):
    for _ in range(3):
        beat_once()
        workers.wake("uploads")

    [headers] = [json.loads(message)["headers"] for message in broker.client.lrange("celery", 0, -1)]
    assert (headers["task"], headers["expires"], headers["eta"]) == (workers.TASK, None, None)


def test_waking_goes_on_after_redis_was_away(broker):
    assert workers.wake()
    broker.stop()
    assert not workers.wake()
    broker.start()

    assert (workers.wake(), broker.client.llen("celery") > 0) == (True, True)


def test_a_commit_does_not_wait_for_redis(acme, monkeypatch):
    called, answered = threading.Event(), threading.Event()
    monkeypatch.setattr(workers, "wake", lambda sweep: called.set() or answered.wait(60))
    try:
        acme.agent("seo").commit("The first")
        assert called.wait(60)
        assert acme.agent("seo").commit("The second")["content"] == "The second"
    finally:
        answered.set()


def test_a_real_worker_and_beat_do_what_an_emptied_redis_forgot(acme, broker, settings, monkeypatch):
    monkeypatch.setattr(workers, "wake", lambda sweep: True)
    acme.agent("seo").commit("The printer is out of paper")
    environment = os.environ | {"REDIS_URL": broker.url}
    processes = [subprocess.Popen([*SGM, command], env=environment) for command in ("worker", "beat")]
    try:
        eventually(lambda: broker.client.exists(workers.WORKER_KEY))
        broker.client.flushall()
        eventually(lambda: not PendingEmbedding.objects.exists())
    finally:
        for process in processes:
            process.kill()
            process.wait()
