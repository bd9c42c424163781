"""Runs the MCP project's conformance suite against a throwaway server."""

import argparse
import os
import subprocess
import tempfile
import threading
import time

import uvicorn
from starlette.types import Receive, Scope, Send

from benchmarks.server import free_port, throwaway_server


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="+", help="the command, such as: npx @modelcontextprotocol/conformance")
    suite = parser.parse_args().suite
    with throwaway_server() as server, tempfile.TemporaryDirectory() as scratch:
        token = server.tenant("acme").workspace("agent").token
        os.environ.update(server.environment)
        from sgm_site.asgi import application

        async def with_token(scope: Scope, receive: Receive, send: Send) -> None:
            """The suite cannot send one."""
            headers = [*scope.get("headers", ()), (b"authorization", f"Bearer {token}".encode())]
            await application({**scope, "headers": headers}, receive, send)

        port = free_port()
        web = uvicorn.Server(uvicorn.Config(with_token, port=port, log_config=None, timeout_graceful_shutdown=1))
        thread = threading.Thread(target=web.run)
        thread.start()
        try:
            while thread.is_alive() and not web.started:
                time.sleep(0.1)
            subprocess.run([*suite, "server", "--url", f"http://127.0.0.1:{port}/mcp"], cwd=scratch, check=False)
        finally:
            web.should_exit = True
            thread.join()


if __name__ == "__main__":
    main()
