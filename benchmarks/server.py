"""A real server for a benchmark, and a client for it."""

import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from sgm_site.commands.up import SGM, is_ready
from sgm_site.home import Home


class Refused(Exception):
    def __init__(self, status: int, body: bytes) -> None:
        super().__init__(f"{status} {body.decode()}")
        self.status = status


class Client:
    """One token on one kept-alive connection."""

    def __init__(self, port: int, token: str, timeout: float = 600) -> None:
        self.port, self.token = port, token
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)
        self._last_used = time.monotonic()

    def request(self, method: str, path: str, body: Any = None) -> Any:
        if time.monotonic() - self._last_used > 60:  # the server closes idle connections
            self.connection.close()
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        self.connection.request(method, f"/api/v1{path}", None if body is None else json.dumps(body).encode(), headers)
        response = self.connection.getresponse()
        answer = response.read()
        self._last_used = time.monotonic()
        if response.status >= 400:
            raise Refused(response.status, answer)
        return json.loads(answer) if answer else None

    def post(self, path: str, **body: Any) -> Any:
        return self.request("POST", path, body)

    def workspace(self, slug: str) -> "Client":
        """As a control token: makes a workspace, and returns an agent of it."""
        self.post("/nodes", kind="workspace", slug=slug)
        return Client(self.port, self.post("/tokens", name=slug, home=f"workspace:{slug}")["token"])

    def commit_all(self, memories: list[dict[str, Any]]) -> None:
        for start in range(0, len(memories), 500):
            self.post("/commit/batch", memories=memories[start : start + 500])

    def wait_until_embedded(self, seconds: float = 3600) -> None:
        deadline = time.monotonic() + seconds
        while self.post("/recall", limit=1)["pending"]:
            if time.monotonic() > deadline:
                raise TimeoutError("The worker did not finish embedding.")
            time.sleep(0.1)


@dataclass
class Server:
    home: Home
    port: int
    process: psutil.Popen | None = None

    def start(self) -> None:
        self.process = psutil.Popen([*SGM, "up", f"--port={self.port}"], env=self.environment, stdout=subprocess.PIPE)
        for line in self.process.stdout:
            if line.startswith(b"SGM is ready") and is_ready(self.port):
                return
        sys.exit("The server did not start.")

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            self.process.communicate()

    @property
    def environment(self) -> dict[str, str]:
        # The limit is counted as usual, but set beyond what one machine can send.
        return {"SGM_RATE_LIMIT": "10000000"} | dict(os.environ) | {"SGM_HOME": str(self.home.path)}

    def command(self, *arguments: str) -> str:
        return subprocess.check_output([*SGM, *arguments], env=self.environment, text=True).strip()

    def tenant(self, slug: str) -> Client:
        return Client(self.port, self.command("tenant", "create", slug))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def throwaway_server() -> Iterator[Server]:
    """`sgm up` in a new home."""
    with tempfile.TemporaryDirectory(prefix="sgm-benchmark-") as folder:
        server = Server(Home(Path(folder)), free_port())
        try:
            server.start()
            yield server
        finally:
            server.stop()
