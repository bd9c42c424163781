"""Ready-made ways to connect."""

import json
import shlex
from typing import NamedTuple


class Entry(NamedTuple):
    id: str
    label: str  # the client, and where the text goes
    text: str


def setup_steps(url: str) -> list[Entry]:
    """No registry has the client, so installing it by its name alone could fetch a stranger's package."""
    return [
        Entry("install", "1. Install the client, from a checkout of SGM", "pip install ./clients/python"),
        Entry("setup", "2. Set up your agents", shlex.join(["sgm-client", "setup", "--url", url])),
    ]


def curl_line(url: str, secret: str, user: str = "", query: str = "how do we deploy?") -> str:
    return _curl(f"{url}/api/v1/recall", _headers(secret, user), query=query)


def curl_round_trip(url: str, secret: str, user: str = "") -> tuple[str, str]:
    """A commit, and a recall that finds it. The note claims nothing, since other agents may recall it too."""
    commit = _curl(f"{url}/api/v1/commit", _headers(secret, user), content="This is a test note from a new token.")
    return commit, curl_line(url, secret, user, "test note")


def mcp_entry(url: str, secret: str, user: str = "") -> str:
    return _as_json("mcpServers", type="http", url=f"{url}/mcp", headers=_headers(secret, user))


def client_entries(url: str, secret: str, user: str = "") -> list[Entry]:
    """Each client has a form of its own. These go in a person's own settings, which no repository holds."""
    address, headers = f"{url}/mcp", _headers(secret, user)
    claude = ["claude", "mcp", "add", "--transport", "http", "sgm", address, *_as_options("--header", headers)]
    # JSON's strings are TOML's too.
    table = ", ".join(f"{json.dumps(name)} = {json.dumps(value)}" for name, value in headers.items())
    codex = f"[mcp_servers.sgm]\nurl = {json.dumps(address)}\nhttp_headers = {{ {table} }}"
    return [
        Entry("claude-code", "Claude Code: run this", shlex.join(claude)),
        Entry(
            "vs-code",
            "VS Code: mcp.json in your profile",
            _as_json("servers", type="http", url=address, headers=headers),
        ),
        Entry("cursor", "Cursor: ~/.cursor/mcp.json", _as_json("mcpServers", url=address, headers=headers)),
        Entry("codex", "Codex: ~/.codex/config.toml", codex),
        Entry("mcp", "Other MCP clients", mcp_entry(url, secret, user)),
    ]


def _curl(address: str, headers: dict[str, str], **body: str) -> str:
    options = _as_options("-H", headers | {"Content-Type": "application/json"})
    return shlex.join(["curl", "-s", address, *options, "-d", json.dumps(body)])


def _headers(secret: str, user: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {secret}"} | ({"SGM-User": user} if user else {})


def _as_options(option: str, headers: dict[str, str]) -> list[str]:
    return [part for name, value in headers.items() for part in (option, f"{name}: {value}")]


def _as_json(section: str, **server: object) -> str:
    return json.dumps({section: {"sgm": server}}, indent=2)
