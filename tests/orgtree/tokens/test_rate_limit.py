import socket
import time
from types import SimpleNamespace
from uuid import uuid4

import pytest
import redis

from orgtree.errors import RateLimited
from orgtree.tokens import rate_limit


def test_each_token_has_its_own_limit_over_both_doors(acme, settings, mcp, site):
    settings.SGM_RATE_LIMIT = 2
    seo = acme.agent("seo")
    seo.recall()
    mcp(seo, "recall_memory")

    response = seo.request("POST", "/commit", {"content": "x"})

    assert (response.status_code, response.json()["error"]["code"]) == (429, "rate_limited")
    assert 1 <= int(response["Retry-After"]) <= 60
    assert site.post("/mcp", headers={"Authorization": f"Bearer {seo.secret}"}).status_code == 429
    assert acme.agent("seo").contents() == []


def test_the_count_ends_with_its_minute(acme, settings):
    seo = acme.agent("seo")
    seo.recall()

    client = redis.Redis.from_url(settings.REDIS_URL)
    [key] = client.keys(f"sgm:rate:*{seo.token_id}*")
    assert 0 < client.ttl(key) <= 60


def counted(settings, key):
    client = redis.Redis.from_url(settings.REDIS_URL)
    return int(client.get(client.keys(f"sgm:rate:*{key}*")[0]))


def test_a_high_limit_is_counted_ahead_and_a_lease_ends_with_its_minute(settings, monkeypatch):
    key = uuid4().hex
    for number in range(1, 32):
        rate_limit.count(key, 30_000)
        assert counted(settings, key) == (30 if number <= 30 else 60)

    monkeypatch.setattr(rate_limit, "time", SimpleNamespace(time=lambda: time.time() + 61))
    rate_limit.count(key, 30_000)
    assert counted(settings, key) == 90


def test_processes_that_lease_let_through_the_limit_and_no_more(monkeypatch):
    key, processes, passed = uuid4().hex, [{}, {}], 0
    for number in range(3100):
        monkeypatch.setattr(rate_limit, "_leases", processes[number % 2])
        try:
            rate_limit.count(key, 3001)  # the last lease is cut short
            passed += 1
        except RateLimited as refusal:
            assert 1 <= int(refusal.headers["Retry-After"]) <= 60

    assert passed == 3001


def test_zero_turns_it_off(acme, settings):
    settings.SGM_RATE_LIMIT = 0

    assert [acme.control.request("GET", "/whoami").status_code for _ in range(3)] == [200] * 3


@pytest.mark.parametrize("frozen", [False, True], ids=["down", "frozen"])
def test_requests_pass_while_redis_does_not_answer(acme, settings, frozen):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if frozen:
            silent.listen()
        settings.REDIS_URL = settings.CELERY_BROKER_URL = f"redis://127.0.0.1:{silent.getsockname()[1]}/0"
        settings.SGM_RATE_LIMIT = 1
        seo = acme.agent("seo")

        for number in range(3):
            seo.commit(f"Pallet {number}")

        assert len(seo.contents("pallet")) == 3
