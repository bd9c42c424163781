import json

import pytest
import redis
from django.conf import settings

from memories import nudge
from sgm_site.celery import SWEEP_SECONDS, app
from sgm_site.scheduler import Scheduler


@pytest.fixture
def queue(monkeypatch):
    """Redis, with an empty queue. An earlier test's nudge may still arrive, under another name."""
    monkeypatch.setattr(nudge, "TASK", "a late nudge")
    monkeypatch.setattr("orgtree.optional_redis.PAUSE_SECONDS", 0)
    with redis.Redis.from_url(settings.REDIS_URL) as client:
        client.delete("celery")
        yield client
        client.delete("celery")


def waiting(queue):
    headers = [json.loads(message)["headers"] for message in queue.lrange("celery", 0, -1)]
    return [header for header in headers if header["task"] in SWEEP_SECONDS]


def beat_once():
    scheduler = Scheduler(app)
    for entry in scheduler.schedule.values():
        scheduler.apply_entry(entry)


def test_with_no_worker_one_message_of_each_task_waits(queue):
    for _ in range(3):
        beat_once()
        nudge.send_task("memories.tasks.embed_pending")
    assert sorted(header["task"] for header in waiting(queue)) == sorted(SWEEP_SECONDS)

    queue.rpop("celery", 4)  # as a worker does
    beat_once()
    assert sorted(header["task"] for header in waiting(queue)) == sorted(SWEEP_SECONDS)


def test_no_message_carries_a_time_that_a_workers_clock_could_be_past(queue):
    nudge.send_task("memories.tasks.embed_pending")
    beat_once()

    assert {(header["expires"], header["eta"]) for header in waiting(queue)} == {(None, None)}
