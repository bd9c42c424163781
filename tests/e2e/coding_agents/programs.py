"""Each coding agent as a developer runs it, with a home of its own and nothing from the machine's environment."""

import json
import re
import shutil
import subprocess
import sys
import uuid
from functools import partial
from pathlib import Path

import tomlkit

import sgm_client
from sgm_client.agents.state import last_failure
from tests.e2e.coding_agents.model import ANSWER, Call


class TooBusy(Exception):
    """A hook ran out of time."""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


class Program:
    name: str
    oldest_node = 18
    machine_settings = ()  # which the program would read in any home

    def __init__(self, commands, home, repository, model, proxy):
        self.command, self.home, self.repository, self.model = commands / self.name, home, repository, model
        self.saved = home / ".config/sgm-client"
        (home / "tmp").mkdir(parents=True)
        self.environment = {
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "PATH": f"{commands}:{Path(shutil.which('node')).parent}:/usr/bin:/bin",
            "NO_PROXY": "127.0.0.1",
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"), proxy.url),
        }
        self.configure()

    def run(self, *command, check=True, **environment):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 180}
        done = subprocess.run(command, cwd=self.repository / "src", env=self.environment | environment, **options)
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done

    def client(self, *arguments, **options):
        return self.run(sys.executable, "-I", Path(sgm_client.__file__).with_name("__main__.py"), *arguments, **options)

    def ask(self, prompt, *script, resume=False, options=()):
        """Gives the last request to the model, as JSON text. It holds the whole conversation."""
        self.model.script[:] = script
        self.model.requests.clear()
        done = self.run(self.command, *options, *self.arguments(prompt, resume))
        assert ANSWER in done.stdout, done.stdout + done.stderr
        if re.search("slow|out of time", failure := last_failure(self.saved, self.name) or ""):
            raise TooBusy(failure)
        return json.dumps(self.model.requests[-1])

    def new_file(self):
        return str(self.repository / "src" / f"{uuid.uuid4()}.txt")

    def approve(self):
        """What the developer does after `sgm-client setup`."""


class Claude(Program):
    name = "claude"
    machine_settings = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")

    def configure(self):
        self.environment |= {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_API_KEY": "dummy"}
        quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")
        self.environment |= dict.fromkeys(quiet, "1") | {"CLAUDE_CODE_TMPDIR": self.environment["TMPDIR"]}
        allowed = {"allow": ["Write", "mcp__sgm__commit_memory"]}
        write(self.home / ".claude/settings.json", json.dumps({"permissions": allowed}))

    def arguments(self, prompt, resume):
        return ["--print", *(["--continue"] if resume else []), prompt]

    def compact(self):
        self.run(self.command, *self.arguments("/compact", resume=True))

    def edit(self):
        return Call("Write", {"file_path": self.new_file(), "content": "edited"})

    def commit(self, **arguments):
        return Call("mcp__sgm__commit_memory", arguments)


class Codex(Program):
    name = "codex"
    machine_settings = ("/etc/codex",)

    def configure(self):
        self.environment["STAND_IN_KEY"] = "dummy"
        provider = {"name": "Stand-in", "base_url": f"{self.model.url}/v1", "env_key": "STAND_IN_KEY"}
        outside = ("apps", "plugins", "api_key_model_discovery", "daemon_auto_start", "daemon_updates")
        settings = {
            "model": "stand-in",
            "model_provider": "stand-in",
            "model_providers": {"stand-in": provider},
            "sandbox_mode": "danger-full-access",  # many containers allow no sandbox, and the only command is `edit`
            "allow_login_shell": False,
            "mcp_optional_startup_grace_ms": 60_000,  # a real model would not call a tool so soon
            "check_for_update_on_startup": False,
            "web_search": "disabled",
            "analytics": {"enabled": False},
            "feedback": {"enabled": False},
            "features": dict.fromkeys(outside, False),
            "projects": {str(self.repository): {"trust_level": "trusted"}},
        }
        write(self.home / ".codex/config.toml", tomlkit.dumps(settings))

    def approve(self):
        """Through the app server, as `/hooks` does it."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([self.command, "app-server"], cwd=self.home, env=self.environment, **pipes) as codex:

            def call(method, **params):
                print(json.dumps({"id": method, "method": method, "params": params}), file=codex.stdin, flush=True)
                return next(answer for answer in map(json.loads, codex.stdout) if answer.get("id") == method)["result"]

            call("initialize", clientInfo={"name": "test", "version": "1"})
            [listed] = call("hooks/list", cwds=[str(self.repository)])["data"]
            assert {hook["trustStatus"] for hook in listed["hooks"]} == {"untrusted"}, "setup must not approve hooks"
            trusted = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in listed["hooks"]}
            write_setting = partial(call, "config/value/write", mergeStrategy="upsert")
            write_setting(keyPath="hooks.state", value=trusted)
            write_setting(keyPath="mcp_servers.sgm.default_tools_approval_mode", value="approve")

    def arguments(self, prompt, resume):
        return ["exec", *(["resume", "--last"] if resume else []), prompt]

    def compact(self):
        self.ask("Go on.", resume=True, options=["--config", "model_auto_compact_token_limit=10"])

    def edit(self):
        patch = f"*** Begin Patch\n*** Add File: {self.new_file()}\n+edited\n*** End Patch"
        return Call("exec_command", {"cmd": f"apply_patch <<'EOF'\n{patch}\nEOF"})

    def commit(self, **arguments):
        return Call("commit_memory", arguments, "mcp__sgm")


class Gemini(Program):
    name = "gemini"
    oldest_node = 20

    def configure(self):
        self.environment |= {
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_SYSTEM_SETTINGS_PATH": str(self.home / "system.json"),
            "GEMINI_CLI_SYSTEM_DEFAULTS_PATH": str(self.home / "defaults.json"),
            "GEMINI_CLI_NO_RELAUNCH": "true",  # or it starts twice
        }
        settings = {
            "model": {"name": "gemini-2.5-pro"},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "tools": {"allowed": ["write_file", "mcp_sgm_commit_memory"]},
        }
        write(self.home / ".gemini/settings.json", json.dumps(settings))
        write(self.home / ".gemini/trustedFolders.json", json.dumps({str(self.repository): "TRUST_FOLDER"}))

    def arguments(self, prompt, resume):
        return [*(["--resume", "latest"] if resume else []), "--prompt", prompt]

    def compact(self):
        """It compacts between two requests, once the model has said how many tokens the first had."""
        settings = self.repository / "src/.gemini/settings.json"
        write(settings, json.dumps({"model": {"compressionThreshold": 0.01}}))
        self.ask("Go on.", Call("list_directory", {"dir_path": "."}), resume=True)
        settings.unlink()

    def edit(self):
        return Call("write_file", {"file_path": self.new_file(), "content": "edited"})

    def commit(self, **arguments):
        return Call("mcp_sgm_commit_memory", arguments)
