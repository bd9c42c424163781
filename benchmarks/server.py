"""A real server for a benchmark, and a client for it."""

import http.client
import io
import json
import os
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import psycopg

from benchmarks.databases import Database
from sgm_site.commands.up import SGM, is_ready
from sgm_site.embedded.postgres import SUPERUSER
from sgm_site.installation.home import Home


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

    def request(self, method: str, path: str, body: Any = None, root: str = "/api/v1") -> Any:
        if time.monotonic() - self._last_used > 60:  # the server closes idle connections
            self.connection.close()
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        headers["Accept"] = "application/json, text/event-stream"
        self.connection.request(method, root + path, None if body is None else json.dumps(body).encode(), headers)
        response = self.connection.getresponse()
        answer = response.read()
        self._last_used = time.monotonic()
        if response.status >= 400:
            raise Refused(response.status, answer)
        return json.loads(answer) if answer else None

    def post(self, path: str, **body: Any) -> Any:
        return self.request("POST", path, body)

    def tool(self, name: str, **arguments: Any) -> Any:
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        return self.request("POST", "/mcp", call, root="")["result"]

    def workspace(self, slug: str) -> "Client":
        """As a control token: makes a workspace, and returns an agent of it."""
        self.post("/nodes", kind="workspace", slug=slug)
        return Client(self.port, self.post("/tokens", name=slug, home=f"workspace:{slug}")["token"])

    def commit_all(self, memories: list[dict[str, Any]]) -> list[str]:
        """Returns their ids."""
        batches = (memories[start : start + 500] for start in range(0, len(memories), 500))
        return [memory["id"] for batch in batches for memory in self.post("/commit/batch", memories=batch)["memories"]]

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
    checkout: Path = Path(__file__).parent.parent
    database: Database | None = None  # in place of the embedded one

    def start(self) -> None:
        command = [*SGM, "up", f"--port={self.port}"]
        self.process = psutil.Popen(command, cwd=self.checkout, env=self.environment, stdout=subprocess.PIPE)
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
        return (
            {"SGM_RATE_LIMIT": "10000000"}
            | dict(os.environ)
            | (self.database.environment if self.database else {})
            | {"SGM_HOME": str(self.home.path), "PYTHONPATH": str(self.checkout)}
        )

    @property
    def superuser_url(self) -> str:
        return self.database.urls[SUPERUSER] if self.database else self.home.database_url(SUPERUSER)

    def command(self, *arguments: str) -> str:
        return subprocess.check_output([*SGM, *arguments], cwd=self.checkout, env=self.environment, text=True).strip()

    def tenant(self, slug: str) -> Client:
        return Client(self.port, self.command("tenant", "create", slug))

    def wait_until_linked(self) -> None:
        with psycopg.connect(self.superuser_url, autocommit=True) as admin:
            while admin.execute("SELECT FROM memories_chore LIMIT 1").rowcount:
                time.sleep(0.1)

    def megabytes(self) -> float:
        """Of all its processes. The proportional set size counts shared pages, such as PostgreSQL's buffers, once."""
        time.sleep(5)
        total = 0.0
        for process in [self.process, *self.process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss / 1e6
        return total


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def throwaway_server(checkout: Path = Server.checkout, database: Database | None = None) -> Iterator[Server]:
    """`sgm up` in a new home."""
    with tempfile.TemporaryDirectory(prefix="sgm-benchmark-") as folder:
        server = Server(Home(Path(folder)), free_port(), checkout=checkout, database=database)
        try:
            server.start()
            yield server
        finally:
            server.stop()


@contextmanager
def checkout_of(commit: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit], cwd=Server.checkout)  # noqa: S607
        tarfile.open(fileobj=io.BytesIO(archive)).extractall(folder, filter="data")  # noqa: SIM115
        yield Path(folder)
