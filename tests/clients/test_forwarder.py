import json

import pytest
from mcp import types

from sgm_client.forwarder import reply_to
from sgm_client.remote import Remote
from sgm_client.transport import Answer, Failure

pytestmark = pytest.mark.pure

KNOWN = {"instructions": "Recall first.", "tools": [{"name": "recall_memory", "inputSchema": {"type": "object"}}]}


def down(*request):
    raise Failure("It is down.")


def reply(method, send=down, known=KNOWN, **params):
    line = json.dumps({"jsonrpc": "2.0", "id": "a", "method": method, "params": params})
    return reply_to(line.encode(), Remote(send), known)


def test_it_starts_and_offers_its_tools_while_the_server_is_down():
    greeting = types.InitializeResult.model_validate(reply("initialize", protocolVersion="2025-06-18")["result"])
    listed = types.ListToolsResult.model_validate(reply("tools/list")["result"])

    assert (greeting.protocol_version, greeting.instructions) == ("2025-06-18", "Recall first.")
    assert [tool.name for tool in listed.tools] == ["recall_memory"]
    assert reply("ping") == {"id": "a", "result": {}}
    assert reply("tools/list", known={})["error"]["message"] == "It is down."
    assert reply("server/discover")["error"]["code"] == -32601  # at which a client sends `initialize`


@pytest.mark.parametrize(
    ("send", "reason"),
    [
        (down, "It is down."),
        (lambda *request: Answer(200, {"hello": 1}), "not an SGM server"),
        (lambda *request: Answer(429, {"error": {"code": "rate_limited", "message": "Wait 3 s."}}), "Wait 3 s."),
    ],
)
def test_the_model_reads_why_a_call_failed(send, reason):
    result = types.CallToolResult.model_validate(reply("tools/call", send, name="recall_memory")["result"])

    assert result.is_error
    assert reason in result.content[0].text


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b"{", -32700),
        (b"[]", -32600),
        (b'{"id": 1, "method": "tools/call", "params": [1]}', -32600),
        (b'{"id": 1, "method": "resources/list"}', -32601),
        (b'{"method": "notifications/initialized"}', None),
    ],
)
def test_other_lines_get_an_error_or_nothing(line, code):
    answer = reply_to(line, Remote(down), KNOWN)

    assert (answer and answer["error"]["code"]) == code
