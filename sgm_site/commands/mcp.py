import argparse
import asyncio
import os

from memories.mcp.stdio import forward_stdio
from sgm_site.installation.home import SetupError

CONTEXT_HEADERS = {"SGM_USER": "SGM-User", "SGM_PROJECT": "SGM-Project"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(options: argparse.Namespace) -> None:
    if "SGM_TOKEN" not in os.environ:
        raise SetupError("set SGM_TOKEN to an agent's token, and SGM_URL to the server.")
    headers = {header: _header_value(name) for name, header in CONTEXT_HEADERS.items() if name in os.environ}
    headers["Authorization"] = b"Bearer " + _header_value("SGM_TOKEN")
    server = (os.environ.get("SGM_URL") or "http://127.0.0.1:8000").rstrip("/").removesuffix("/mcp")
    if not server.startswith(("http://", "https://")):
        raise SetupError("SGM_URL must begin with http:// or https://.")
    asyncio.run(forward_stdio(f"{server}/mcp", headers))


def _header_value(variable: str) -> bytes:
    value = os.environ[variable].strip()
    if not value or not value.isprintable():
        raise SetupError(f"{variable} is set, but is blank or holds control characters.")
    return value.encode()
