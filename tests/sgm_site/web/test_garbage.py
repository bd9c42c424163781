"""A refused body is not built if it holds too many values, and does not stay in memory."""

import asyncio
import gc
import json
import tracemalloc

import pytest

from orgtree.api.json_values import MAX_VALUES, TOO_MANY
from tests.cast import faulty_fields
from tests.e2e.server import eventually

MB = 2**20
LONG = "x" * 2 * MB
WIDE = {"wide": [{}] * 700_000}


def packed(value):
    return json.dumps(value, separators=(",", ":")).encode()


def call(**arguments):
    params = {"name": "commit_memory", "arguments": {"content": "x"} | arguments}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


@pytest.fixture
def memory():
    """`memory()` is the bytes in use and their peak, with the collector's own runs switched off."""
    gc.disable()
    tracemalloc.start()
    yield tracemalloc.get_traced_memory
    tracemalloc.stop()
    gc.enable()


@pytest.fixture
def post(site, acme):
    """Gives the status. Unlike the test client, it keeps nothing of a request."""
    token = acme.agent("seo").secret

    async def request(path, body, secret):
        kind = "application/x-www-form-urlencoded" if path.startswith("/admin/") else "application/json"
        headers = {"host": "localhost", "authorization": f"Bearer {secret}", "content-type": kind}
        headers["accept"] = "application/json, text/event-stream"
        scope = {"type": "http", "method": "POST", "path": path, "scheme": "http", "query_string": b""}
        scope |= {"http_version": "1.1", "headers": [(name.encode(), text.encode()) for name, text in headers.items()]}
        messages, pieces = [], [body[1:], body[:1]]

        async def receive():
            if not pieces:
                await asyncio.Event().wait()
            return {"type": "http.request", "body": pieces.pop(), "more_body": bool(pieces)}

        async def send(message):
            messages.append(message.get("status"))

        await site.app(scope, receive, send)
        return messages[0]

    return lambda path, body, secret=token: site.portal.call(request, path, body, secret)


def test_no_kind_of_refusal_leaves_its_body_behind(post, request):
    kinds = [
        (400, "/api/v1/commit", packed({"content": LONG})),
        (400, "/api/v1/commit", packed({"content": LONG})[:-2]),
        (400, "/api/v1/commit", packed({"content": "x", "metadata": WIDE})),
        (401, "/api/v1/commit", packed({"content": LONG}), "sgm_unknown"),
        (403, "/api/v1/commit/batch", packed({"memories": [{"content": "x" * 60_000, "scope": "GLOBAL"}] * 35})),
        (404, "/api/v1/nothing", packed(LONG)),
        (413, "/api/v1/commit", packed(LONG * 4)),
        (200, "/mcp", packed(call(content=LONG))),
        (400, "/mcp", packed({"jsonrpc": LONG})),
        (413, "/mcp", packed(call(metadata=WIDE))),
        (413, "/oauth/register", packed(WIDE)),
        (403, "/admin/login/", b"username=" + LONG.encode()),
    ]
    for _, *sent in kinds:  # loads what each needs
        post(*sent)
    memory = request.getfixturevalue("memory")

    for status, *sent in kinds:
        assert post(*sent) == status
        eventually(lambda: memory()[0] < MB, 5)


def test_too_many_values_are_refused_before_they_are_built(post, request):
    kinds = [
        (400, "/api/v1/commit", packed({"content": "x", "metadata": WIDE})),
        (400, "/api/v1/tokens", packed({"memories": [{"wide": [{}] * 5000}] * 140})),
        (400, "/api/v1/commit/batch", packed({"memories": [{"content": "x", "metadata": WIDE}]})),
        (400, "/api/v1/commit/batch", packed({"memories": WIDE["wide"]})),
        (413, "/mcp", packed(call(metadata=WIDE))),
        (200, "/mcp", packed(call(metadata=packed(WIDE).decode()))),
    ]
    memory = request.getfixturevalue("memory")

    for status, path, body in kinds:
        tracemalloc.reset_peak()
        before, _ = memory()
        assert post(path, body) == status
        assert memory()[1] - before < 25 * MB  # built, they take 50


def test_the_refusal_names_the_field(acme, mcp):
    seo, wide = acme.agent("seo"), {"wide": [0] * MAX_VALUES}

    assert faulty_fields(seo.request("POST", "/commit", {"content": "x", "metadata": wide})) == ["metadata"]
    result = mcp(seo, "commit_memory", content="x", metadata=json.dumps(wide))
    assert result["content"][0]["text"] == f"metadata: {TOO_MANY}"


def test_a_batch_may_hold_more_values_than_one_body_and_text_is_not_counted(acme):
    metadata = {"wide": [0] * 8000}

    stored = acme.agent("seo").commit_all([f"{number} {',{[' * 2000}" for number in range(20)], metadata=metadata)

    assert [memory["metadata"] for memory in stored] == [metadata] * 20
