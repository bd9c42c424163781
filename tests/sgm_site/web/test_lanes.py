import asyncio

import pytest

from orgtree.errors import Busy
from sgm_site.web import lanes
from sgm_site.web.bodies import SMALL_BYTES
from sgm_site.web.lanes import Lane, Lanes, lane_of
from sgm_site.web.threads import BRIEF_THREADS, OTHER_THREADS

pytestmark = pytest.mark.pure

ROUTES = {
    lanes.READS: [
        "POST /api/v1/recall",
        'POST /api/v1/recall/ {"rerank": false}',
        "POST /api/v1/context",
        "GET /api/v1/nodes",
        "GET /admin/t/acme/",
        'POST /mcp {"name": "recall_memory"}',
    ],
    lanes.RERANKS: ['POST /api/v1/recall {"rerank": true}'],
    lanes.WRITES: [
        'POST /api/v1/commit {"metadata": {"rerank": true}}',
        "DELETE /api/v1/memories/1",
        "POST /admin/t/acme/tokens/1/erase/",
        'POST /mcp/ {"name": "commit_memory"}',
    ],
    lanes.BATCHES: ["POST /api/v1/commit/batch/", f"DELETE /api/v1/tokens/1 {'x' * (SMALL_BYTES + 1)}"],
    lanes.CHANGES: [
        "POST /api/v1/tokens",
        "POST /api/v1/tokens/1/rotate",
        "DELETE /api/v1/grants/1",
        "POST /admin/t/acme/suspend/",
        "POST /admin/t/acme/tree/team:a/archive/",
    ],
    lanes.REVOCATIONS: ["GET /api/v1/tokens", "DELETE /api/v1/tokens/1/", "POST /admin/t/a/my/clients/1/disconnect/"],
    lanes.BULK_READS: ["GET /api/v1/export", "POST /api/v1/audit/verify", "GET /admin/t/acme/audit.csv"],
}


def test_each_request_has_its_lane_and_one_tenant_cannot_take_every_thread():
    for lane, requests in ROUTES.items():
        for request in requests:
            method, path, body = f"{request} ".split(" ", 2)
            assert lane_of({"method": method, "path": path}, body.encode()) == lane, request[:80]

    assert sum(lane.width for lane in ROUTES if lane.is_brief) < BRIEF_THREADS
    assert sum(lane.width for lane in ROUTES if not lane.is_brief) < OTHER_THREADS


def served(senders, width):
    """Sends a request for each sender at once. Gives the order in which they ran, and how many ran together."""
    queue, order, running, counts = Lanes(), [], set(), []

    async def request(number, sender):
        async with queue.enter(1, Lane("test", width), sender):
            order.append(sender)
            running.add(number)
            counts.append(len(running))
            await asyncio.sleep(0.001)
            running.remove(number)

    async def send_all():
        return await asyncio.gather(*(request(*sent) for sent in enumerate(senders)), return_exceptions=True)

    assert {type(outcome) for outcome in asyncio.run(send_all())} <= {type(None), Busy}
    return "".join(order), max(counts)


def test_a_lane_is_as_wide_for_one_sender_as_for_many():
    assert served("a" * 32, 2) == ("a" * 32, 2)
    assert served("abcdef", 2) == ("abcdef", 2)


def test_senders_take_turns():
    assert served("aaaabbc", 1) == ("abcabaa", 1)


def test_a_full_queue_refuses_only_those_who_are_in_it(monkeypatch):
    monkeypatch.setattr(lanes, "SENDER_QUEUE_LENGTH", 3)
    monkeypatch.setattr(lanes, "QUEUE_LENGTH", 5)

    assert sorted(served("aaaabbbcc", 1)[0]) == list("aaabbc")
