"""Adds the hooks and the MCP entry to each agent's user settings, and takes them out again."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sgm_client import saved
from sgm_client.agents.documents import Keys
from sgm_client.agents.events import COMMIT_TOOL, COMPACTING, EDITORS, EVENTS, SHELLS, TOOL
from sgm_client.agents.files import Found, SettingsError, SettingsFile

__all__ = ["AGENTS", "Agent", "SettingsError"]

TIMEOUT = 5  # seconds; a hook ends by itself well before
# Python exits with 2 once the client is uninstalled, and to an agent that means "block this prompt".
QUIETLY = "2>/dev/null || true"
_OURS = re.compile(r"sgm_client[/\\]__main__\.py")


class Agent:
    name: str
    title: str
    approval: str  # where it wants new hooks approved
    programs: tuple[str, ...]
    servers = "mcpServers"
    off_switch: tuple[Keys, bool] | None = None  # the setting beside its hooks that stops them all

    def home(self) -> Path:
        raise NotImplementedError

    def paths(self) -> tuple[Path, Path]:
        """The file with its hooks, and the one with its MCP servers."""
        raise NotImplementedError

    def handler(self, command: str) -> dict[str, Any]:
        return {"type": "command", "command": command, "timeout": TIMEOUT}

    def matcher(self, kind: str) -> dict[str, str]:
        """So that no process starts for tools that only read."""
        tools = "|".join((*EDITORS[self.name], SHELLS[self.name]))
        return {"matcher": f"^({tools})$|{COMMIT_TOOL}$"} if kind == TOOL else {}

    def hook(self, kind: str, command: str) -> dict[str, Any]:
        return self.matcher(kind) | {"hooks": [self.handler(command)]}

    def server(self, folder: Path) -> dict[str, Any]:
        program, *arguments = saved.command(folder, "mcp")
        return {"command": program, "args": arguments}

    def is_installed(self) -> bool:
        return self.home().is_dir() or any(map(shutil.which, self.programs))

    def is_wired(self, folder: Path) -> bool:
        """Whether every event has a hook that can still run, and there is an MCP entry."""
        hooks, servers = self._open({})
        events = {keys[1] for keys in self._ours(hooks) if _can_run(hooks.get(*keys, "command"), folder)}
        return events >= EVENTS[self.name].keys() and servers.get(self.servers, "sgm") is not None

    def hindrances(self) -> list[str]:
        """What in its settings keeps the hooks or the MCP entry from working as set up."""
        return list(self._hindrances(*self._open({})))

    def wire(self, folder: Path) -> list[str]:
        """Returns a line for each changed file. What is there already keeps its place, and the user's keys."""
        hooks, servers = self._open(found := self._found(folder))
        self._add_hooks(hooks, f"{shlex.join(saved.command(folder, 'hook', self.name))} {QUIETLY}")
        entry = (self.servers, "sgm")
        if servers.get(*entry) is None:
            servers.put(entry, self.server(folder))
        elif self._has_our_server(servers):
            for key in ("command", "args"):
                servers.put((*entry, key), self.server(folder)[key])
        self._record(folder).touch(0o600)
        self._record(folder).write_text(json.dumps(found), "utf-8")
        return _save(hooks, servers)

    def unwire(self, folder: Path) -> list[str]:
        hooks, servers = self._open(self._found(folder))
        self._remove_hooks(hooks)
        if self._has_our_server(servers):
            servers.remove((self.servers, "sgm"))
        lines = _save(hooks, servers)
        self._record(folder).unlink(missing_ok=True)
        return lines

    def _add_hooks(self, hooks: SettingsFile, command: str) -> None:
        ours = self._ours(hooks)
        for keys in ours:
            hooks.put((*keys, "command"), command)
        for event, kind in EVENTS[self.name].items():
            if not any(keys[1] == event for keys in ours):
                hooks.put(("hooks", event, len(_listed(hooks.get("hooks", event)))), self.hook(kind, command))

    def _remove_hooks(self, hooks: SettingsFile) -> None:
        for keys in reversed(self._ours(hooks)):
            hooks.remove(keys[:3] if len(hooks.get(*keys[:-1])) == 1 else keys)  # with its group, if it is alone there

    def _ours(self, hooks: SettingsFile) -> list[Keys]:
        places: list[Keys] = []
        for event in EVENTS[self.name]:
            for position in range(len(_listed(hooks.get("hooks", event)))):
                group = ("hooks", event, position)
                places += [group, *((*group, "hooks", at) for at in range(len(_listed(hooks.get(*group, "hooks")))))]
        return [keys for keys in places if _OURS.search(str(hooks.get(*keys, "command")))]

    def _has_our_server(self, servers: SettingsFile) -> bool:
        return any(_OURS.search(str(word)) for word in _listed(servers.get(self.servers, "sgm", "args")))

    def _hindrances(self, hooks: SettingsFile, servers: SettingsFile) -> Iterator[str]:
        if self.off_switch and hooks.get(*self.off_switch[0]) is self.off_switch[1]:
            yield f"Hooks are turned off by `{'.'.join(map(str, self.off_switch[0]))}` in {hooks.path}."
        if servers.get(self.servers, "sgm") is not None and not self._has_our_server(servers):
            yield (
                f"Kept your own MCP entry `sgm`, so the agent's tools use neither this sign-in nor the repository's "
                f"project. Delete `{self.servers}.sgm` from {servers.path}, then run `sgm-client setup {self.name}`."
            )

    def _open(self, found: Found) -> tuple[SettingsFile, SettingsFile]:
        files = {path: SettingsFile(path, found) for path in self.paths()}  # which may be the same
        hooks, servers = (files[path] for path in self.paths())
        return hooks, servers

    def _record(self, folder: Path) -> Path:
        return folder / f"{self.name}.undo.json"

    def _found(self, folder: Path) -> Found:
        try:
            return dict(json.loads(self._record(folder).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}


class Claude(Agent):
    name, title, programs = "claude", "Claude Code", ("claude",)
    approval = "Claude Code runs hooks in folders that you have trusted. Restart it; /hooks lists them."
    off_switch = ("disableAllHooks",), True

    def home(self) -> Path:
        return _folder("CLAUDE_CONFIG_DIR", Path.home() / ".claude")

    def paths(self) -> tuple[Path, Path]:
        return self.home() / "settings.json", _folder("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"

    def server(self, folder: Path) -> dict[str, Any]:
        return {"type": "stdio"} | super().server(folder)

    def _hindrances(self, hooks: SettingsFile, servers: SettingsFile) -> Iterator[str]:
        yield from super()._hindrances(hooks, servers)
        # Where `claude mcp add` puts an entry unless it is given a scope.
        for project in servers.get("projects") or ():
            if servers.get("projects", project, self.servers, "sgm") is not None:
                yield (
                    f"In {project}, your own MCP entry `sgm` hides the one from setup. "
                    "Run `claude mcp remove sgm --scope local` there."
                )


class Codex(Agent):
    name, title, programs = "codex", "Codex", ("codex",)
    approval = "Codex skips new or changed hooks until you approve them: start it, and trust them in /hooks."
    servers = "mcp_servers"

    def home(self) -> Path:
        return _folder("CODEX_HOME", Path.home() / ".codex")

    def paths(self) -> tuple[Path, Path]:
        return self.home() / "hooks.json", self.home() / "config.toml"

    def server(self, folder: Path) -> dict[str, Any]:
        return super().server(folder) | {"env_vars": ["SGM_PROJECT"]}  # which its hooks get without asking

    def _hindrances(self, hooks: SettingsFile, servers: SettingsFile) -> Iterator[str]:
        yield from super()._hindrances(hooks, servers)
        if servers.get("features", "hooks") is False:
            yield f"Hooks are turned off by `features.hooks` in {servers.path}."
        # Codex names a hook by its file, event and position, as in hooks.json:session_start:0:0.
        places = (f"hooks.json:{keys[1]}:{keys[2]}:{keys[-1]}".lower() for keys in self._ours(hooks))
        names = servers.get("hooks", "state") or ()
        trusted = [name for name in names if servers.get("hooks", "state", name, "trusted_hash")]
        if not all(any(name.replace("_", "").endswith(place) for name in trusted) for place in places):
            yield self.approval


class Gemini(Agent):
    name, title, programs = "gemini", "Gemini CLI", ("gemini",)
    approval = "Gemini CLI runs hooks in folders that you have trusted (/permissions). Restart it; /hooks lists them."
    off_switch = ("hooksConfig", "enabled"), False

    def home(self) -> Path:
        return _folder("GEMINI_CLI_HOME", Path.home()) / ".gemini"

    def paths(self) -> tuple[Path, Path]:
        return self.home() / "settings.json", self.home() / "settings.json"

    def handler(self, command: str) -> dict[str, Any]:
        return {"name": "sgm"} | super().handler(command) | {"timeout": TIMEOUT * 1000}

    def matcher(self, kind: str) -> dict[str, str]:
        return {"matcher": "manual"} if kind == COMPACTING else super().matcher(kind)


class Cursor(Agent):
    name, title, programs = "cursor", "Cursor", ("cursor", "cursor-agent")
    approval = "Cursor needs no approval for your own hooks. Its settings list them, and may ask you to enable `sgm`."

    def home(self) -> Path:
        return Path.home() / ".cursor"

    def paths(self) -> tuple[Path, Path]:
        return self.home() / "hooks.json", self.home() / "mcp.json"

    def hook(self, kind: str, command: str) -> dict[str, Any]:
        return self.handler(command) | self.matcher(kind)

    def server(self, folder: Path) -> dict[str, Any]:
        # Cursor starts a user's servers outside the workspace.
        program, *arguments = saved.command(folder, "mcp", "--folder", "${workspaceFolder}")
        return {"type": "stdio", "command": program, "args": arguments}

    def _add_hooks(self, hooks: SettingsFile, command: str) -> None:
        if not hooks.get("hooks"):
            hooks.put_if_missing("version", 1)
        super()._add_hooks(hooks, command)

    def _remove_hooks(self, hooks: SettingsFile) -> None:
        super()._remove_hooks(hooks)
        if hooks.was_missing("version") and hooks.get("version") and not hooks.get("hooks"):
            hooks.remove(("version",))


AGENTS = {agent.name: agent for agent in (Claude(), Codex(), Gemini(), Cursor())}


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _can_run(command: str, folder: Path) -> bool:
    try:
        words = shlex.split(command)
    except ValueError:
        return False
    return str(folder) in words and all(Path(word).exists() for word in words if word.startswith("/"))


def _save(*files: SettingsFile) -> list[str]:
    changed = [file for file in dict.fromkeys(files) if file.is_changed]
    for file in changed:
        file.check_writable()
    for file in changed:
        file.save()
    return [f"{'Changed' if file.path.exists() else 'Removed'} {file.path}" for file in changed]
