"""Input far past each limit is refused by a server that has little memory to spare."""

import json
import sys

import httpx2
import psutil
import pytest

SPARE_BYTES = 512 * 2**20
HUGE = 7_000_000

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="capping another process's memory needs Linux")

COMMITS = {
    "content": lambda: {"content": "x" * HUGE},
    "tags": lambda: {"content": "x", "tags": [[]] * (HUGE // 3)},
    "namespace": lambda: {"content": "x", "namespace": "a:" + "x" * HUGE},
    "scope.user": lambda: {"content": "x", "scope": {"user": "x" * HUGE}},
    "metadata": lambda: {"content": "x", "metadata": {"wide": [{}] * (HUGE // 3)}},
}
RECALLS = {"query": lambda: {"query": "x " * (HUGE // 2)}, "limit": lambda: {"limit": 10**18}}
CASES = [("commit", *case) for case in COMMITS.items()] + [("recall", *case) for case in RECALLS.items()]


@pytest.fixture
def capped(server):
    processes = [server.service("web"), *server.service("web").children()]
    before = {process: process.rlimit(psutil.RLIMIT_DATA) for process in processes}
    for process, (_, hard) in before.items():
        process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + SPARE_BYTES, hard))
    yield server
    for process, limits in before.items():
        process.rlimit(psutil.RLIMIT_DATA, limits)  # fails if the process has died


def send(server, secret, path, body):
    headers = {"Authorization": f"Bearer {secret}", "Accept": "application/json, text/event-stream"}
    content = body if isinstance(body, bytes) else json.dumps(body, separators=(",", ":"))
    return httpx2.post(
        server.url + path, content=content, headers=headers | {"Content-Type": "application/json"}, timeout=60
    )


@pytest.mark.parametrize(("verb", "field", "make"), CASES, ids=[field for _, field, _ in CASES])
def test_each_door_says_what_is_too_large(capped, agent, verb, field, make):
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": f"{verb}_memory", "arguments": make()},
    }

    rest, tool = send(capped, agent, f"/api/v1/{verb}", make()), send(capped, agent, "/mcp", call)

    assert (rest.status_code, list(rest.json()["error"]["fields"])) == (400, [field])
    if field in ("tags", "metadata"):  # millions of values, which MCP refuses unparsed
        assert (tool.status_code, tool.json()["error"]["code"]) == (413, "too_large")
    else:
        result = tool.json()["result"]
        assert (result["isError"], result["content"][0]["text"].partition(":")[0]) == (True, field)


def test_a_huge_batch_is_refused(capped, agent):
    response = send(capped, agent, "/api/v1/commit/batch", {"memories": [{"content": "x"}] * (HUGE // 16)})

    assert (response.status_code, list(response.json()["error"]["fields"])) == (400, ["memories"])


@pytest.mark.parametrize("path", ["/api/v1/commit", "/mcp"])
@pytest.mark.parametrize(("size", "status"), [(90_000, 400), (9_000_000, 413)])
def test_endless_nesting_is_refused(capped, agent, path, size, status):
    assert send(capped, agent, path, b"[" * size).status_code == status
