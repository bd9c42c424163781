"""Ready-made ways to use a token."""

import json
import shlex


def curl_line(url: str, secret: str, user: str = "") -> str:
    headers = [part for name, value in _headers(secret, user).items() for part in ("-H", f"{name}: {value}")]
    body = ["-H", "Content-Type: application/json", "-d", json.dumps({"query": "how do we deploy?"})]
    return shlex.join(["curl", "-s", f"{url}/api/v1/recall", *headers, *body])


def mcp_entry(url: str, secret: str, user: str = "") -> str:
    server = {"type": "http", "url": f"{url}/mcp", "headers": _headers(secret, user)}
    return json.dumps({"mcpServers": {"sgm": server}}, indent=2)


def _headers(secret: str, user: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {secret}"} | ({"SGM-User": user} if user else {})
