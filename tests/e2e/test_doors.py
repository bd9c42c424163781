"""REST and both MCP transports, against the real server, Redis, worker and model."""

import asyncio
import http.client
import json
import re
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.e2e.server import SGM, eventually

NOTES = ["The invoice is due on Friday", "Our cat sleeps on the sofa", "The server room is too warm"]
BODY_LIMIT = 8 * 1024 * 1024


def over_http(url, headers):
    return Client(streamable_http_client(url, http_client=httpx2.AsyncClient(headers=headers, timeout=60)))


def connect(transport, server, secret, user):
    if transport == "http":
        return over_http(f"{server.url}/mcp", {"Authorization": f"Bearer {secret}", "SGM-User": user})
    environment = server.environment | {"SGM_URL": server.url, "SGM_TOKEN": secret, "SGM_USER": user}
    command, *arguments = SGM if transport == "sgm mcp" else [str(Path(sys.executable).with_name("sgm-client"))]
    return Client(StdioServerParameters(command=command, args=[*arguments, "mcp"], env=environment))


@pytest.mark.parametrize("transport", ["http", "sgm mcp", "sgm-client mcp"])
def test_the_official_client_commits_and_recalls_by_meaning(server, agent, transport):
    async def converse():
        async with connect(transport, server, agent, "alice") as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == ["commit_memory", "recall_memory"]
            # The client checks each result against the tool's output schema.
            assert (await client.call_tool("recall_memory", {"query": "pet"})).structured_content["results"] == []
            for note in NOTES:
                assert (await client.call_tool("commit_memory", {"content": note})).structured_content["created"]
            eventually(lambda: server.post(agent, "/recall", scope={"user": "alice"})["pending"] == 0)

            found = (await client.call_tool("recall_memory", {"query": "pet animal"})).structured_content
            assert (found["mode"], found["results"][0]["content"]) == ("hybrid", NOTES[1])
            assert "supersede" in client.instructions
            assert (await client.call_tool("recall_memory", {})).structured_content["briefing"]["namespaces"]
            pet = found["results"][0]["id"]
            assert (await client.call_tool("commit_memory", {"retracts": pet})).structured_content["retracted"]
            assert (await client.call_tool("recall_memory", {"id": pet})).structured_content["results"][0]["retraction"]
            for tool, arguments in (("commit_memory", {"content": "x"}), ("recall_memory", {})):
                denied = await client.call_tool(tool, arguments | {"scope": "GLOBAL"})
                assert (denied.is_error, [block.text for block in denied.content]) == (True, ["not permitted"])
            with pytest.raises(MCPError) as unknown:
                await client.call_tool("erase_memory", {})
            assert unknown.value.code == -32602

    asyncio.run(converse())

    logs = "".join(log.read_text() for log in (server.home.path / "logs").iterdir())
    assert "POST mcp 200" in logs
    assert [secret for secret in (*NOTES, "pet animal", "alice", agent) if secret in logs] == []


def test_a_lone_surrogate_over_stdio_is_refused_by_name(server, agent):
    """The Python client cannot send one, but JavaScript's does when it cuts an emoji in half."""
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    call = {"name": "commit_memory", "arguments": {"content": "\ud83d"}}
    environment = server.environment | {"SGM_URL": server.url, "SGM_TOKEN": agent}

    with subprocess.Popen(
        [*SGM, "mcp"], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as mcp:
        for method, params in (("initialize", greeting), ("tools/call", call)):
            print(
                json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}),
                file=mcp.stdin,
                flush=True,
            )
            result = json.loads(mcp.stdout.readline())["result"]

    assert (mcp.returncode, result["isError"]) == (0, True)
    assert result["content"][0]["text"].startswith("content: ")


def test_the_printed_curl_line_and_mcp_entry_work(server):
    [curl] = re.findall(r"^ *(curl .*)$", server.first_output, re.MULTILINE)
    [entry] = re.findall(r"^\{$.*?^\}$", server.first_output, re.MULTILINE | re.DOTALL)
    entry = json.loads(entry)["mcpServers"]["sgm"]

    async def recall():
        async with over_http(entry["url"], entry["headers"]) as client:
            return (await client.call_tool("recall_memory", {"query": "deploy"})).structured_content

    for answer in (json.loads(subprocess.check_output(curl, shell=True)), asyncio.run(recall())):
        assert answer["results"][0]["content"] == "We deploy via staging-<sha>, never :latest."
        assert "help centre" not in str(answer)


@pytest.mark.parametrize("path", ["/api/v1/commit", "/mcp"])
@pytest.mark.parametrize("chunked", [False, True], ids=["declared", "chunked"])
def test_a_body_over_the_limit_is_a_413(server, agent, path, chunked):
    body = b'{"content": "x"}'.ljust(BODY_LIMIT + 1)
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)

    connection.request("POST", path, iter([body]) if chunked else body, {"Authorization": f"Bearer {agent}"})

    response = connection.getresponse()
    assert (response.status, json.load(response)["error"]["code"]) == (413, "too_large")
    connection.close()


def test_a_chunked_body_at_the_limit_is_taken(server, agent):
    body = b'{"content": "x"}'.ljust(BODY_LIMIT)

    assert server.request(agent, "POST", "/commit", content=iter([body])).status_code == 201


def test_a_revocation_takes_effect_in_every_process_at_once(server, control, agent):
    [token_id] = {server.request(agent, "GET", "/whoami").json()["id"] for _ in range(8)}

    server.request(control, "DELETE", f"/tokens/{token_id}")

    assert {server.request(agent, "GET", "/whoami").status_code for _ in range(8)} == {401}


def test_tenant_create_prints_a_control_token_and_nothing_else(server):
    created = server.run("tenant", "create", "umbrella")
    again, if_missing = (server.run("tenant", "create", "umbrella", *more) for more in ([], ["--if-missing"]))

    assert re.fullmatch(r"sgm_\w+\n", created.stdout)
    identity = server.request(created.stdout.strip(), "GET", "/whoami").json()
    assert (identity["role"], identity["home"]) == ("control", "org:umbrella")
    assert (again.returncode, again.stdout, if_missing.returncode, if_missing.stdout) == (1, "", 0, "")
    assert "already exists" in again.stderr
