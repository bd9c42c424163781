import json
import shlex
import tomllib
from pathlib import Path

import pytest

from sgm_site.installation.client_examples import client_entries

pytestmark = pytest.mark.pure

URL = "https://sgm.example.com"


def test_each_entry_has_its_clients_form():
    texts = {entry.id: entry.text for entry in client_entries(URL, "sgm_1", "o'\"neil")}
    url, headers = f"{URL}/mcp", {"Authorization": "Bearer sgm_1", "SGM-User": "o'\"neil"}

    assert shlex.split(texts["claude-code"]) == [
        *("claude", "mcp", "add", "--transport", "http", "sgm", url),
        *("--header", "Authorization: Bearer sgm_1", "--header", "SGM-User: o'\"neil"),
    ]
    assert json.loads(texts["vs-code"]) == {"servers": {"sgm": {"type": "http", "url": url, "headers": headers}}}
    assert json.loads(texts["cursor"]) == {"mcpServers": {"sgm": {"url": url, "headers": headers}}}
    assert tomllib.loads(texts["codex"]) == {"mcp_servers": {"sgm": {"url": url, "http_headers": headers}}}


def test_the_manual_has_the_same_entries():
    manual = "".join((Path(__file__).parents[2] / "docs" / "guides" / "connect.md").read_text().split())

    for entry in client_entries("http://127.0.0.1:8000", "TOKEN"):
        assert "".join(entry.text.split()) in manual
