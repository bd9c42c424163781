"""The rules of sharing, on a clock that the tests move."""

import asyncio
from collections import Counter
from functools import wraps
from types import SimpleNamespace

import pytest

from sgm_site.web import activity
from sgm_site.web import scheduler as scheduling
from sgm_site.web.activity import LATELY_SECONDS, Activity
from sgm_site.web.scheduler import LONGEST_PAUSE_SECONDS, QUEUE_LENGTH, SENDER_QUEUE_LENGTH, SLICE_SECONDS, Scheduler

pytestmark = pytest.mark.pure

A, B, C = 1, 2, 3


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    monkeypatch.setattr(scheduling, "monotonic", lambda: clock.now)
    return clock


@pytest.fixture
def scheduler():
    return Scheduler(8, Activity())


def on_a_loop(test):
    return wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


def join(scheduler, party, count, sender="token"):
    return [scheduler.join(party, sender) for _ in range(count)]


def running(scheduler):
    return Counter(turn.party.name for turn in scheduler.running)


def pauses_for(turn, clock):
    """Records the waits for this turn's end, which then pass on the clock."""
    pauses = []

    def wait(seconds):
        pauses.append(seconds)
        clock.now += seconds + 1e-6

    turn.ended.wait = wait
    return pauses


@on_a_loop
async def test_a_lone_tenant_gets_most_threads_and_others_still_start_at_once(scheduler, clock):
    join(scheduler, A, 32)
    assert running(scheduler) == {A: 5}

    join(scheduler, B, 32)
    clock.now += 1
    await asyncio.wait_for(scheduler._parties[B].queues["token"][0].granted, 10)
    join(scheduler, C, 1)
    assert running(scheduler) == {A: 5, B: 2, C: 1}


@on_a_loop
async def test_a_tenant_is_held_back_while_another_is_active_in_any_process(clock, tmp_path, monkeypatch):
    monkeypatch.setenv(activity.FILE_VARIABLE, "")
    activity.share_between_processes(tmp_path / "activity")
    here, there = Scheduler(8, Activity()), Scheduler(8, Activity())
    there.leave(there.join(B, "token"))

    turns = join(here, A, 32)
    assert running(here) == {A: 1}

    clock.now += LATELY_SECONDS
    here.leave(turns[0])
    assert running(here) == {A: 5}


@on_a_loop
async def test_strangers_do_not_hold_a_lone_tenant_back(scheduler, clock):
    join(scheduler, "strangers", 32)
    join(scheduler, A, 32)

    assert running(scheduler) == {"strangers": 1, A: 5}


@on_a_loop
async def test_time_is_shared_by_work_and_not_by_count(clock):
    scheduler, costs, spent = Scheduler(1, Activity()), {A: 0.2, B: 0.005}, Counter()
    join(scheduler, A, 10), join(scheduler, B, 10)
    while spent.total() < 20:
        [turn] = scheduler.running
        clock.now += costs[turn.party.name]
        spent[turn.party.name] += costs[turn.party.name]
        scheduler.leave(turn)
        scheduler.join(turn.party.name, "token")

    assert spent[A] == pytest.approx(spent[B], rel=0.1)


@on_a_loop
async def test_senders_take_turns_and_queues_are_bounded(clock):
    scheduler = Scheduler(1, Activity())
    first, second, *_, refused = join(scheduler, A, SENDER_QUEUE_LENGTH + 2, "loud")
    quiet = scheduler.join(A, "quiet")
    assert refused is None

    scheduler.leave(first)
    scheduler.leave(second)
    assert scheduler.running == (quiet,)

    assert [scheduler.join(A, sender) for sender in range(QUEUE_LENGTH)][-1] is None
    assert scheduler.join(B, "token")


@on_a_loop
async def test_long_work_pauses_for_a_brief_request_but_not_for_ever(scheduler, clock):
    batch, recall = scheduler.join(A, "token", large=True), scheduler.join(B, "token")
    pauses, own_pauses = pauses_for(recall, clock), pauses_for(batch, clock)
    recall.give_way()
    batch.give_way()
    assert (pauses, own_pauses) == ([LONGEST_PAUSE_SECONDS], [])

    scheduler.leave(recall)
    pauses = pauses_for(scheduler.join(B, "token"), clock)
    clock.now += 0.01
    batch.give_way()
    assert pauses == [pytest.approx(0.02, abs=0.001)]


@on_a_loop
async def test_of_two_brief_requests_only_the_flooding_tenants_pauses(scheduler, clock):
    quiet, loud = scheduler.join(B, "token"), scheduler.join(A, "token")
    assert not loud.yields_to(quiet, clock.now)

    join(scheduler, A, 8)
    assert loud.yields_to(quiet, clock.now)
    assert not quiet.yields_to(loud, clock.now)


@on_a_loop
async def test_a_quiet_tenants_long_request_goes_before_a_flood(scheduler, clock):
    first = scheduler.join(A, "token")
    clock.now += 5
    scheduler.leave(first)
    slow = scheduler.join(B, "token")
    clock.now += 0.3
    loud, *_ = join(scheduler, A, 8)

    assert (loud.yields_to(slow, clock.now), slow.yields_to(loud, clock.now)) == (True, False)


@on_a_loop
async def test_a_tenants_long_requests_compute_in_slices_unless_it_is_alone(scheduler, clock):
    first, second = join(scheduler, A, 2)
    pauses = pauses_for(first, clock)
    clock.now += 1
    first.give_way(), second.give_way()
    assert pauses == []

    scheduler.leave(scheduler.join(B, "token"))
    first.give_way(), second.give_way()
    assert pauses == [pytest.approx(SLICE_SECONDS)]
