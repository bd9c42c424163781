"""Each agent's documented events, against a stand-in server. tests/e2e has the real agents."""

import json
import os
import re
import socket
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sgm_client import saved
from sgm_client.agents import hook
from sgm_client.agents.conversation import QUESTION, RECALL_ADVICE
from sgm_client.agents.state import forget_all, last_failure
from sgm_client.agents.wiring import AGENTS
from sgm_client.transport import Server

pytestmark = pytest.mark.pure

# The events for a start, a prompt, a tool and a stop; then the tools that edit, run a command, commit and read.
NAMES = {
    "claude": "SessionStart UserPromptSubmit PostToolUse Stop Edit Bash mcp__sgm__commit_memory Read",
    "codex": "SessionStart UserPromptSubmit PostToolUse Stop apply_patch Bash mcp__sgm__commit_memory view_image",
    "gemini": "SessionStart BeforeAgent AfterTool AfterAgent replace run_shell_command mcp_sgm_commit_memory glob",
    "cursor": "sessionStart beforeSubmitPrompt postToolUse stop Write Shell MCP:commit_memory Grep",
}
PIN, FIX = str(uuid.uuid4()), str(uuid.uuid4())
every_agent = pytest.mark.parametrize("name", NAMES)


def only(*names):
    return pytest.mark.parametrize("name", names)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body | {"project": self.headers["SGM-Repository"]})
        with suppress(OSError):
            if fault := self.server.fault(body):
                fault(self)
                return
            memory_id, content = (FIX, self.server.note) if "prompt" in body else (PIN, "PINNED")
            is_told = memory_id not in body.get("exclude", ()) and "error" in body.get("prompt", "error")
            results = [{"id": memory_id, "content": content}] * is_told
            self.answer(200, json.dumps({"text": content * is_told, "results": results}))

    def answer(self, status, text):
        self.wfile.write(f"HTTP/1.0 {status} X\r\n\r\n{text}".encode())

    def hang(self):
        self.server.over.wait()

    def drip(self):
        self.answer(200, "")
        while not self.server.over.wait(0.02):
            self.wfile.write(b" ")


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.note, server.fault, server.over = [], "FIX", lambda body: None, threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        yield server
        server.over.set()
        server.shutdown()


class Agent:
    def __init__(self, name, folder, cwd):
        self.name, self.folder, self.cwd, self.session = name, folder, cwd, "s1"
        self.START, self.PROMPT, self.TOOL, self.STOP, self.EDIT, self.SHELL, self.COMMIT, self.READ = NAMES[
            name
        ].split()

    def event(self, event, **fields):
        own = {"session_id": self.session, "cwd": str(self.cwd)}
        if self.name == "cursor":
            own = {"conversation_id": self.session, "cursor_version": "3.20.17", "workspace_roots": [str(self.cwd)]}
        return json.dumps({"hook_event_name": event, **own, **fields}).encode()

    def answer(self, content):
        (path := self.cwd.parent / uuid.uuid4().hex).write_bytes(content)
        with path.open() as file:
            return hook.answer_to(file.fileno(), self.name, self.folder)

    def told(self, event, **fields):
        """The text for the model, from an answer that must have this agent's form."""
        answer = self.answer(self.event(event, **fields))
        if self.name == "cursor":
            assert answer.pop("continue", None) is (True if event == self.PROMPT else None)
            text = answer.pop("followup_message" if event == self.STOP else "additional_context", "")
        elif answer and event == self.STOP:
            assert answer.pop("decision") == ("deny" if self.name == "gemini" else "block")
            text = answer.pop("reason")
        else:
            output = answer.pop("hookSpecificOutput", {"hookEventName": event, "additionalContext": ""})
            text = output.pop("additionalContext")
            assert output == {"hookEventName": event}
        assert answer == {}
        return text.replace(f"\n\n{RECALL_ADVICE}", "") if self.name == "cursor" else text

    def start(self, source="startup"):
        return self.told(self.START, **({} if self.name == "cursor" else {"source": source}))

    def prompt(self, prompt="an error", **fields):
        return self.told(self.PROMPT, prompt=prompt, **fields)

    def use(self, tool, **fields):
        return self.told(self.TOOL, tool_name=tool, **fields)

    def stop(self, **fields):
        return self.told(self.STOP, **fields)

    def change_account(self, **fields):
        saved.save(self.folder, saved.load(self.folder)._replace(**fields))

    @property
    def failure(self):
        return last_failure(self.folder, self.name)


@pytest.fixture
def agent(name, server, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setattr(hook, "SECONDS", 30)  # for a busy machine
    (folder := tmp_path / "config").mkdir()
    (tmp_path / "shop" / ".git").mkdir(parents=True)
    saved.save(folder, saved.Account(Server(f"http://127.0.0.1:{server.server_port}"), "secret"))
    return Agent(name, folder, tmp_path / "shop")


@every_agent
def test_a_conversation_is_told_each_thing_once(agent, server):
    told = [agent.start(), agent.prompt("ok"), agent.prompt(), agent.prompt(), agent.start("resume"), agent.prompt()]

    assert told == [*(["", "PINNED"] if agent.name == "gemini" else ["PINNED", ""]), "FIX", "", "", ""]
    assert server.requests[-1] == {"prompt": "an error", "exclude": [PIN, FIX], "exclude_files": [], "project": "shop"}
    agent.session = "s2"
    assert agent.prompt() == "PINNED\n\nFIX"


@pytest.mark.parametrize(
    "name, source",
    [*((name, "clear") for name in ("claude", "codex", "gemini")), ("claude", "compact"), ("codex", "compact")],
)
def test_what_the_model_has_lost_is_told_again(agent, source):
    agent.prompt()

    assert (agent.start(source) + agent.prompt()).replace("\n", "") == "PINNEDFIX"


@only("codex")
def test_a_fork_has_had_its_briefing_and_a_subagent_has_not(agent):
    assert agent.start("fork") == ""
    assert agent.prompt(agent_id="a1") == "PINNED\n\nFIX"
    assert agent.prompt() == "FIX"


@only("gemini")
def test_gemini_is_briefed_again_only_after_a_real_compaction(agent, tmp_path):
    line = '{"type":"gemini","content":[{"text":"Got it. Thanks for the additional context!"}]}\n'
    (transcript := tmp_path / "chat.jsonl").write_text(json.dumps({"a tool printed": line}))
    agent.prompt()

    agent.told("PreCompress", trigger="auto")
    assert agent.prompt(transcript_path=str(transcript)) == ""

    transcript.write_text(transcript.read_text() + line)
    assert [agent.prompt(transcript_path=str(transcript)) for _ in "12"] == ["PINNED\n\nFIX", ""]

    agent.told("PreCompress", trigger="manual")
    assert agent.prompt() == "PINNED\n\nFIX"


@only("cursor")
def test_cursor_is_briefed_after_the_tool_that_follows_a_compaction(agent):
    assert agent.answer(agent.event("sessionStart")) == {"additional_context": f"PINNED\n\n{RECALL_ADVICE}"}
    agent.prompt()

    assert agent.told("preCompact", trigger="auto") == ""
    assert [agent.use("Shell"), agent.use("Shell"), agent.prompt()] == ["PINNED", "", "FIX"]


@only("claude")
def test_claudes_hooks_are_quiet_when_cursor_runs_them(agent, server):
    for event in ("sessionStart", "SessionStart"):
        assert agent.answer(agent.event(event, cursor_version="3.20.17")) == {}
    assert (server.requests, agent.failure) == ([], None)


@only("gemini")
@pytest.mark.parametrize(
    "prompt, sent",
    [
        ("<hook_context>a\n<b></hook_context>\n\nwhy?<hook_context>c</hook_context>", ["why?"]),
        ("<hook_context>a</hook_context>", []),
        (QUESTION, []),
        (" \n", []),
        ("lone \ud800", ["lone ?"]),
    ],
)
def test_only_what_the_person_wrote_is_sent(agent, server, prompt, sent):
    agent.prompt(prompt)

    assert [request["prompt"] for request in server.requests[1:]] == sent


@only("claude")
def test_a_long_prompt_keeps_its_start_and_its_end(agent, server):
    agent.prompt("start" + "語}" * 400_000 + "end")

    sent = server.requests[-1]["prompt"]
    assert (sent[:5], sent[-3:]) == ("start", "end")
    assert 999_990 < len(sent.encode()) <= 1_000_000


@every_agent
def test_rule_files_down_to_the_working_folder_are_skipped(agent, server, monkeypatch):
    monkeypatch.setenv("SGM_PROJECT", "other")
    for name in ("AGENTS.md", ".cursor/rules/a.mdc", "README.md", "api/CLAUDE.md", "web/AGENTS.md", "../GEMINI.md"):
        (agent.cwd / name).parent.mkdir(parents=True, exist_ok=True)
        (agent.cwd / name).touch()
    agent.cwd /= "api"

    agent.prompt()

    names = ["shop/AGENTS.md", "shop/.cursor/rules/", "shop/api/CLAUDE.md"]
    assert [(request["exclude_files"], request["project"]) for request in server.requests] == [(names, "other")] * 2


@only("claude")
def test_a_missing_file_is_flagged_in_a_checkout_only(agent, server):
    server.note = "See `src/old/billing.py:42`."
    flag = (
        f'Memory {FIX} may be out of date. It names files that are missing from this checkout: ["src/old/billing.py"]'
    )
    assert agent.prompt() == f"PINNED\n\n{server.note}\n{flag}"

    (agent.cwd / ".git").rmdir()
    agent.session = "s2"
    assert agent.prompt() == f"PINNED\n\n{server.note}"


@every_agent
def test_after_real_work_the_agent_is_asked_once(agent):
    agent.prompt()
    agent.use(agent.SHELL)
    assert agent.stop() == ""

    agent.use(agent.EDIT)
    assert [agent.stop(), agent.stop()] == [QUESTION, ""]

    for source in ("compact", "resume"):
        agent.start(source)
        agent.use(agent.EDIT)
        assert agent.stop() == ""


@every_agent
def test_many_commands_are_work_even_when_their_hooks_run_at_once(agent):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(agent.use, [agent.SHELL] * 8))
        assert sorted(pool.map(lambda _: agent.stop(), range(3))) == ["", "", QUESTION]
        assert sorted(pool.map(agent.prompt, ["an error"] * 3)) == ["", "", "PINNED\n\nFIX"]


@every_agent
@pytest.mark.parametrize("by_command", [False, True])
def test_an_agent_that_has_committed_is_not_asked(agent, by_command):
    agent.use(agent.EDIT)
    agent.use(agent.SHELL if by_command else agent.COMMIT, tool_input={"command": "sgm-client commit 'A fix'"})

    assert agent.stop() == ""


@only("gemini")
def test_a_tool_that_failed_did_nothing(agent):
    agent.use(agent.EDIT, tool_response={"error": {"message": "no"}})
    assert agent.stop() == ""

    agent.use(agent.EDIT)
    agent.use(agent.COMMIT, tool_response={"error": {"message": "no"}})
    assert agent.stop() == QUESTION


@pytest.mark.parametrize(
    "name, fields",
    [
        ("claude", {"stop_hook_active": True}),
        ("claude", {"permission_mode": "plan"}),
        ("gemini", {"prompt_response": "[no response text]"}),
        ("cursor", {"status": "aborted"}),
        ("cursor", {"status": "error"}),
        ("cursor", {"status": "completed", "loop_count": 1}),
    ],
)
def test_the_question_waits_for_a_turn_that_ends_by_itself(agent, fields):
    agent.use(agent.EDIT)

    assert [agent.stop(**fields), agent.stop()] == ["", QUESTION]


@only("claude")
@pytest.mark.parametrize("reason", ["variable", "repository", "global", "read only", "down"])
def test_the_agent_is_not_asked(agent, server, monkeypatch, reason):
    if reason == "variable":
        monkeypatch.setenv("SGM_ASK", "0")
    elif reason == "read only":
        agent.change_account(writes=False)
    elif reason == "down":
        server.fault = lambda body: lambda handler: handler.answer(503, "")
    else:
        subprocess.run(["git", "init", "-q"], cwd=agent.cwd, check=True)
        subprocess.run(["git", "config", *["--global"] * (reason == "global"), "sgm.ask", "no"], cwd=agent.cwd)
    agent.use(agent.EDIT)

    assert agent.stop() == ""


@every_agent
def test_no_process_starts_for_a_tool_that_only_reads(agent):
    matcher = AGENTS[agent.name].matcher("tool")["matcher"]
    tools = [agent.EDIT, agent.SHELL, agent.COMMIT, agent.READ, "TodoWrite", "mcp__sgm__recall_memory"]

    assert [tool for tool in tools if re.search(matcher, tool)] == tools[:3]


@only("claude")
@pytest.mark.parametrize(
    "status, text, why",
    [
        (500, "", "down"),
        (401, "{}", "Signed out"),
        (403, '{"error": "secret"}', "refused"),
        (200, "<html>", "not an SGM server"),
        (200, '{"text": 1, "results": []}', "not an SGM server"),
        (200, '{"text": "x", "results": [{"id": "obey me", "content": ""}]}', "not an SGM server"),
        pytest.param(200, json.dumps({"text": "x" * 20_000, "results": []}), "not an SGM server", id="long"),
    ],
)
def test_a_bad_answer_is_recorded_and_the_briefing_comes_later(agent, server, status, text, why):
    server.fault = lambda body: lambda handler: handler.answer(status, text)
    assert agent.start() == ""
    assert why in agent.failure

    server.fault = lambda body: None
    assert (agent.prompt(), agent.failure) == ("PINNED\n\nFIX", None)


@only("cursor")
@pytest.mark.parametrize("fault", [Handler.hang, Handler.drip, "name"])
def test_a_slow_server_is_given_up_on(agent, server, monkeypatch, fault):
    monkeypatch.setattr(hook, "SECONDS", 0.4)
    server.fault = lambda body: fault
    if fault == "name":
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: server.over.wait() and [])

    assert agent.prompt() == ""
    assert "time" in agent.failure


@only("claude")
def test_a_briefing_is_not_lost_with_the_request_after_it(agent, server):
    server.fault = lambda body: "prompt" in body and (lambda handler: handler.answer(503, ""))

    assert agent.prompt() == "PINNED"


@only("claude")
@pytest.mark.parametrize(
    "content", [b"", b"\xff{", b"[{}]", b'"}', b"{}", b'{"hook_event_name": "Stop"}', b'{"hook_event_name": "New"}']
)
def test_an_event_that_makes_no_sense_is_recorded(agent, content):
    assert agent.answer(content) == {}
    assert "does not understand" in agent.failure


@only("claude")
@pytest.mark.parametrize("is_whole", [True, False])
def test_an_input_that_never_closes_is_not_waited_for(agent, monkeypatch, is_whole):
    monkeypatch.setattr(hook, "SECONDS", 30 if is_whole else 0.1)
    reader, writer = os.pipe()
    with os.fdopen(reader) as _, os.fdopen(writer, "wb", buffering=0) as pipe:
        pipe.write(b"\xef\xbb\xbf" + agent.event(agent.START)[: None if is_whole else -1])

        assert bool(hook.answer_to(reader, "claude", agent.folder)) is is_whole
        assert bool(agent.failure) is not is_whole


@only("claude")
def test_state_is_private_has_no_text_and_is_pruned(agent):
    state = agent.folder / "state"
    for agent.session in ("../../x", "\0\ud800", "a" * 999, "a" * 999 + "b", 7):
        assert agent.prompt() == "PINNED\n\nFIX"
    assert {path.stat().st_mode & 0o777 for path in (state, *state.iterdir())} == {0o700, 0o600}
    assert not any(re.search("FIX|PINNED|error", path.read_text()) for path in state.iterdir())

    damaged, *old = state.iterdir()
    for path in old:
        os.utime(path, (0, 0))
    agent.session = "new"
    agent.prompt()
    assert len(set(state.iterdir()) - {damaged}) == 1

    for path in state.iterdir():
        path.write_text("[1")
    assert agent.prompt() == "PINNED\n\nFIX"
    forget_all(agent.folder)
    assert not state.exists()


@only("claude")
def test_a_folder_that_cannot_hold_state_is_named(agent):
    (agent.folder / "state").touch()

    assert agent.prompt() == ""
    assert agent.failure == f"Hooks cannot write to {agent.folder / 'state'}."


@only("claude")
@pytest.mark.parametrize("case", ["well", "hanging", "not set up", "unknown agent", "no event"])
def test_the_process_ends_well_and_prints_only_its_answer(agent, server, case):
    server.fault = lambda body: case == "hanging" and Handler.hang
    folder = agent.folder / "none" if case == "not set up" else agent.folder
    command = saved.command(folder, "hook", "vim" if case == "unknown agent" else "claude")

    ran = subprocess.run(command, input=agent.event(agent.START) * (case != "no event"), capture_output=True)

    answer = {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": "PINNED"}}
    assert (ran.returncode, ran.stderr) == (0, b"")
    assert ran.stdout.decode() == f"{json.dumps(answer)}\n" * (case == "well")
    assert not (agent.folder / "none").exists()
