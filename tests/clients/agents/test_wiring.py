"""Setup's changes to agents' settings, in a home of the test's own."""

import json
import shlex
import subprocess
import tomllib

import pytest

from sgm_client import saved
from sgm_client.agents.documents import Json
from sgm_client.agents.events import EVENTS
from sgm_client.agents.wiring import AGENTS, SettingsError

pytestmark = pytest.mark.pure
every_agent = pytest.mark.parametrize("agent", AGENTS.values(), ids=AGENTS)

THEIR_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}
THEIRS = {"theme": "dünn", "hooks": {"Stop": [THEIR_HOOK], "stop": [{"command": "lint"}]}, "mcpServers": {"x": {}}}
JSON_FILES = [
    "",
    "{}",
    "{ }\n",
    "{\n}\n",
    "// nothing yet",
    "{ /* nothing yet */ }",
    "{ // nothing yet\n}",
    '{"version": 1, "hooks": {}, "mcpServers": { }}',
    '{\n  "hooks": {\n    "Stop": [],\n    "stop": [\n    ]\n  }\n}',
    '{\n  // why\n  "url": "http://x/*y*/", /* a */\n  "b": "\\"//" // last, \n}\n// end\n',
    '{\n  "a": [1, 2,], // trailing\n}',
    json.dumps(THEIRS),
    json.dumps(THEIRS, separators=(",", ":")),
    json.dumps(THEIRS, indent="\t", ensure_ascii=False),
    "\ufeff" + json.dumps(THEIRS, indent=4).replace("\n", "\r\n") + "\r\n",
]
TOML_FILES = [
    "",
    "\n",
    "# nothing yet",
    'model = "x"',
    'model = "x" # why\n\n\n',
    '[mcp_servers.x]\ncommand = "x"\n\n# about the profile\n[profiles.a]\nmodel = "y"\n',
    '[mcp_servers]\nx = { command = "x" }\n',
    'mcp_servers.x.command = "x"\n',
    'mcp_servers = {x = { command = "x" }}\n',
    '\ufeffmodel = "x"\r\n\r\n[tui]\r\na = 1\r\n',
]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / 'it\'s "my" $HOME; x').mkdir()
    return folder


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def read(path):
    text = path.read_bytes().decode()
    return tomllib.loads(text.removeprefix("\ufeff")) if path.suffix == ".toml" else Json(text).value


def everything(home):
    return {path: path.is_file() and path.read_bytes() for path in home.rglob("*")}


def hook_command(agent):
    group = read(agent.paths()[0])["hooks"][next(iter(EVENTS[agent.name]))][-1]
    return group.get("hooks", [group])[0]["command"]


def check_round_trip(agent, folder, home):
    before = everything(home)
    assert not agent.is_wired(folder)

    assert agent.wire(folder)
    wired = everything(home)
    assert agent.is_wired(folder)
    assert read(agent.paths()[1])[agent.servers]["sgm"] == agent.server(folder)
    assert agent.wire(folder) == []
    assert everything(home) == wired

    assert agent.unwire(folder)
    assert everything(home) == before
    assert agent.unwire(folder) == []
    assert list(folder.iterdir()) == []


@every_agent
def test_with_no_settings_nothing_is_left_behind(agent, folder, home):
    check_round_trip(agent, folder, home)


@every_agent
@pytest.mark.parametrize("text", JSON_FILES)
def test_json_is_set_up_once_and_comes_back_to_the_byte(agent, folder, home, text):
    for path in agent.paths():
        write(path, text if path.suffix == ".json" else "")

    check_round_trip(agent, folder, home)


@pytest.mark.parametrize("text", TOML_FILES)
def test_toml_is_set_up_once_and_comes_back_to_the_byte(folder, home, text):
    write(AGENTS["codex"].paths()[1], text)

    check_round_trip(AGENTS["codex"], folder, home)


def test_what_is_added_follows_the_files_layout_and_the_users_hooks(folder):
    agent = AGENTS["claude"]
    write(agent.paths()[0], json.dumps(THEIRS, indent="\t").replace("\n", "\r\n"))

    agent.wire(folder)

    wired = read(agent.paths()[0])
    assert agent.paths()[0].read_bytes().decode() == json.dumps(wired, indent="\t").replace("\n", "\r\n")
    assert wired["hooks"]["Stop"][0] == THEIR_HOOK
    assert set(wired) == set(THEIRS)  # no permission or trust


def test_what_the_user_added_after_setup_stays(folder):
    agent = AGENTS["gemini"]
    agent.wire(folder)
    settings = read(path := agent.paths()[0])
    settings["hooks"]["AfterAgent"][0]["hooks"].append({"command": "lint"})
    settings["hooks"]["BeforeAgent"].append(THEIR_HOOK)
    write(path, json.dumps(settings, indent=2).replace('"mcpServers": {', '"mcpServers": { // mine'))

    agent.unwire(folder)

    hooks = {"BeforeAgent": [THEIR_HOOK], "AfterAgent": [{"hooks": [{"command": "lint"}]}]}
    assert read(path) == {"hooks": hooks, "mcpServers": {}}
    assert "// mine" in path.read_text()


def test_cursors_version_stays_for_hooks_that_were_added_since(folder):
    agent = AGENTS["cursor"]
    agent.wire(folder)
    settings = read(path := agent.paths()[0])
    settings["hooks"]["stop"].append({"command": "lint"})
    write(path, json.dumps(settings))

    agent.unwire(folder)

    assert read(path) == {"version": 1, "hooks": {"stop": [{"command": "lint"}]}}


def test_codex_keeps_approvals_and_comments_that_came_after_setup(folder, tmp_path):
    agent, later = AGENTS["codex"], '\n# about the profile\n[profiles.a]\nmodel = "y"\n'
    write(config := agent.paths()[1], 'model = "x"\n')
    agent.wire(folder)
    own = 'startup_timeout_sec = 3\n\n[mcp_servers.sgm.tools.commit_memory]\napproval_mode = "approve"\n'
    write(config, config.read_text() + own + later)
    folder = folder.rename(tmp_path / "moved")

    agent.wire(folder)
    kept = {"startup_timeout_sec": 3, "tools": {"commit_memory": {"approval_mode": "approve"}}}
    assert read(config)["mcp_servers"]["sgm"] == agent.server(folder) | kept

    agent.unwire(folder)
    assert config.read_text() == 'model = "x"\n' + later


@pytest.mark.parametrize("old, new", [("args = [", "args = [\n  # mine\n  [],\n"), ("servers.sgm]", 'servers."sgm"]')])
def test_codexs_entry_is_removed_however_it_was_rewritten(folder, old, new):
    agent = AGENTS["codex"]
    write(config := agent.paths()[1], 'model = "x"\n')
    agent.wire(folder)
    write(config, config.read_text().replace(old, new))

    agent.unwire(folder)

    assert read(config) == {"model": "x"}


def test_codex_is_said_to_want_approval_until_it_has_recorded_one(folder):
    agent = AGENTS["codex"]
    agent.wire(folder)
    hooks, config = agent.paths()
    assert agent.hindrances() == [agent.approval]

    events = ("session_start", "user_prompt_submit", "post_tool_use", "stop")
    trust = "".join(f'[hooks.state."{hooks}:{event}:0:0"]\ntrusted_hash = "x"\n' for event in events)
    write(config, config.read_text() + trust)

    assert agent.hindrances() == []


@every_agent
def test_a_client_that_has_moved_replaces_its_entries(agent, folder, home, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(saved, "__file__", "/gone/sgm_client/saved.py")
        agent.wire(folder)
    assert not agent.is_wired(folder)

    agent.wire(folder)

    assert agent.is_wired(folder)
    assert not any("/gone/" in path.read_text() for path in agent.paths())
    agent.unwire(folder)
    assert everything(home) == {}


@every_agent
def test_a_path_is_one_argument_and_an_uninstalled_client_is_quiet(agent, folder, monkeypatch):
    monkeypatch.setattr(saved, "__file__", f"{folder}/sgm_client/saved.py")
    agent.wire(folder)
    command = hook_command(agent)

    ran = subprocess.run(["sh", "-c", command], capture_output=True, input=b"{}")

    assert shlex.split(command)[:7] == saved.command(folder, "hook", agent.name)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, b"", b"")


@every_agent
def test_the_users_own_entry_named_sgm_is_kept_and_mentioned(agent, folder, home):
    path = agent.paths()[1]
    own = '{"mcpServers": {"sgm": {"url": "http://x"}}}'
    write(path, own if path.suffix == ".json" else '[mcp_servers.sgm]\nurl = "http://x"\n')
    before = everything(home)

    agent.wire(folder)

    assert (
        f"Delete `{agent.servers}.sgm` from {path}, then run `sgm-client setup {agent.name}`" in agent.hindrances()[0]
    )
    assert read(path)[agent.servers] == {"sgm": {"url": "http://x"}}
    agent.unwire(folder)
    assert everything(home) == before


def test_an_entry_that_claude_keeps_for_one_folder_is_mentioned(folder):
    agent, projects = AGENTS["claude"], {"/shop": {"mcpServers": {"sgm": {"url": "http://x"}}}, "/site": {}}
    write(agent.paths()[1], json.dumps({"projects": projects}))

    agent.wire(folder)

    [line] = agent.hindrances()
    assert line.startswith("In /shop, ") and "`claude mcp remove sgm --scope local`" in line
    assert read(agent.paths()[1])["projects"] == projects


@pytest.mark.parametrize(
    "name, which, text",
    [
        ("claude", 0, '{"disableAllHooks": true}'),
        ("gemini", 0, '{"hooksConfig": {"enabled": false}}'),
        ("codex", 1, "[features]\nhooks = false\n"),
    ],
)
def test_hooks_that_the_user_turned_off_stay_off(folder, name, which, text):
    write(AGENTS[name].paths()[which], text)

    AGENTS[name].wire(folder)

    assert "Hooks are turned off" in AGENTS[name].hindrances()[0]


@pytest.mark.parametrize(
    "name, which, content, cause",
    [
        ("claude", 0, b'{\n/* a\n */ "a": }', "line 3"),
        ("claude", 0, b"[]", "JSON object"),
        ("claude", 0, b'{"hooks": []}', "`hooks` is not an object"),
        ("claude", 0, b'{"hooks": {"Stop": {"a": 1}}}', "`Stop` is not a list"),
        ("claude", 1, b'{"mcpServers": "x"}', "`mcpServers` is not an object"),
        ("claude", 1, "{}".encode("utf-16"), "not UTF-8"),
        ("codex", 1, b"a = 1\nb = ", "Invalid value"),
        ("codex", 1, b"mcp_servers = 1", "not a table"),
        ("cursor", 1, b"{/* open", "line 1"),
    ],
)
def test_a_file_that_cannot_be_edited_stops_all_changes_to_that_agent(folder, home, name, which, content, cause):
    write(path := AGENTS[name].paths()[which], "")
    path.write_bytes(content)
    before = everything(home)

    with pytest.raises(SettingsError) as raised:
        AGENTS[name].wire(folder)

    assert str(path) in str(raised.value)
    assert cause in str(raised.value)
    assert everything(home) == before


def test_a_read_only_file_stops_all_changes_to_that_agent(folder, home, monkeypatch):
    write(servers := AGENTS["claude"].paths()[1], "{}")
    monkeypatch.setattr("os.access", lambda path, _: path != servers)  # a mode would not stop root

    with pytest.raises(SettingsError, match="read-only"):
        AGENTS["claude"].wire(folder)

    assert everything(home) == {servers: b"{}"}


def test_a_link_stays_a_link_and_a_mode_stays(folder, tmp_path):
    settings, servers = AGENTS["claude"].paths()
    write(target := tmp_path / "dotfiles" / "claude.json", "{}")
    target.chmod(0o664)
    settings.parent.mkdir()
    settings.symlink_to(target)

    AGENTS["claude"].wire(folder)

    assert settings.is_symlink()
    assert "Stop" in read(target)["hooks"]
    assert (target.stat().st_mode & 0o777, servers.stat().st_mode & 0o777) == (0o664, 0o600)


@pytest.mark.parametrize(
    "name, variable, files",
    [
        ("claude", "CLAUDE_CONFIG_DIR", {"settings.json", ".claude.json"}),
        ("codex", "CODEX_HOME", {"hooks.json", "config.toml"}),
        ("gemini", "GEMINI_CLI_HOME", {".gemini/settings.json"}),
    ],
)
def test_an_agent_is_found_where_its_variable_says(folder, home, tmp_path, monkeypatch, name, variable, files):
    monkeypatch.setenv(variable, str(elsewhere := tmp_path / "elsewhere"))
    monkeypatch.setenv("PATH", "")
    assert not AGENTS[name].is_installed()

    AGENTS[name].wire(folder)

    assert {str(path.relative_to(elsewhere)) for path in elsewhere.rglob("*") if path.is_file()} == files
    assert AGENTS[name].is_installed()
    assert everything(home) == {}
