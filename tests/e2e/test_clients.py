"""The Python client and the examples, against the real server."""

import asyncio
import json
import os
import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from sgm_client import AsyncSGM, NotFound

ROOT = Path(__file__).parents[2]


@pytest.fixture
def example(server, agent, monkeypatch):
    monkeypatch.setenv("SGM_URL", server.url)
    monkeypatch.setenv("SGM_TOKEN", agent)
    return lambda name: runpy.run_path(ROOT / "examples" / f"{name}.py")


def test_the_async_client(server, agent):
    async def use():
        async with AsyncSGM(server.url, agent) as memory:
            put = await asyncio.gather(*(memory.commit(f"Draft {number}", key="plan") for number in range(16)))
            [listed] = [found async for found in memory.browse()]
            assert (await memory.history(put[0].id))[-1].id == listed.id == (await memory.get("plan")).id
            assert await memory.erase(key="plan") == 16
            with pytest.raises(NotFound):
                await memory.read(listed.id)

    asyncio.run(use())


def test_the_wheel_holds_the_client_alone_and_needs_no_server_package(tmp_path):
    source = shutil.copytree(ROOT / "clients" / "python", tmp_path / "source")
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    [wheel] = tmp_path.glob("sgm_client-*.whl")
    imported = "import sys, sgm_client.cli, sgm_client.forwarder, sgm_client.langgraph; print(*sys.modules)"

    modules = subprocess.check_output([sys.executable, "-c", imported], env=os.environ | {"PYTHONPATH": str(wheel)})

    assert "sgm_client/py.typed" in zipfile.ZipFile(wheel).namelist()
    assert not {b"django", b"torch", b"memories", b"orgtree", b"sgm_site"} & set(modules.split())


def test_two_agents_of_a_team_share_a_fact(server, control, example, monkeypatch, capsys):
    server.post(control, "/nodes", kind="team", slug="press")
    for role in ("writer", "reader"):
        home = server.post(control, "/nodes", kind="workspace", slug=role, parent="team:press")["address"]
        monkeypatch.setenv(f"{role.upper()}_TOKEN", server.post(control, "/tokens", name=role, home=home)["token"])

    example("team")

    assert capsys.readouterr().out == "Release notes go out on Thursdays\n"
    assert (ROOT / "examples" / "team.py").read_text().partition("SGM\n\n")[2] in (ROOT / "README.md").read_text()


def test_the_langgraph_agent(example, capsys):
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult

    class Scripted(BaseChatModel):
        """Calls a tool on what the user said, and then repeats the tool's answer."""

        _llm_type = "scripted"

        def bind_tools(self, tools, **options):
            return self

        def _generate(self, messages, *arguments, **options):
            said = messages[-1].content
            name, argument = ("search_memory", "query") if said.endswith("?") else ("manage_memory", "content")
            calls = [{"name": name, "args": {argument: said}, "id": "1"}] * (messages[-1].type == "human")
            return ChatResult(generations=[ChatGeneration(message=AIMessage("" if calls else said, tool_calls=calls))])

    example("langgraph_agent")["main"](Scripted())

    created, found = capsys.readouterr().out.splitlines()
    assert created.startswith("created memory")
    assert [item["value"] for item in json.loads(found)] == [{"content": "Remember that I prefer trains to planes."}]


def test_the_openai_agent(example, capsys):
    from agents import set_tracing_disabled
    from agents.strict_schema import ensure_strict_json_schema
    from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

    def respond(call):
        last = call.input[-1]
        assert all(ensure_strict_json_schema(dict(tool.params_json_schema)) for tool in call.tools)
        if "output" in last:
            return [assistant_message(json.dumps(last["output"]))]
        name, argument = ("recall_memory", "query") if last["content"].endswith("?") else ("commit_memory", "content")
        return [function_call(name, {argument: last["content"]}, call_id="1")]

    set_tracing_disabled(True)
    asyncio.run(example("openai_agent")["main"](ScriptedModel([ModelStep(responder=respond)] * 4)))

    committed, recalled = capsys.readouterr().out.splitlines()
    assert "created" in committed and "reset every Sunday" in recalled
