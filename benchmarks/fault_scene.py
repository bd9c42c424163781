"""What the fault benchmark breaks: a server, and tenants that commit and recall on it without end."""

import contextlib
import http.client
import itertools
import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import psutil
import psycopg

from benchmarks.server import Client, Refused, Server
from sgm_site.commands.up import is_ready
from sgm_site.embedded.postgres import SUPERUSER
from sgm_site.embedded.supervisor import recorded_process

TENANTS = 4
RECOVERY_SECONDS = 120
PAUSE_SECONDS = 0.05  # between an agent's requests, so that the worker can keep up


class Outcome(NamedTuple):
    fault: str
    status: int  # 200 for any success, 0 for no answer
    seconds: float


def attempt(request: Callable[[], Any]) -> tuple[int, Any]:
    """The status, as in an `Outcome`, and the answer."""
    try:
        return 200, request()
    except Refused as refusal:
        return refusal.status, None
    except (OSError, http.client.HTTPException):
        return 0, None


def stored(client: Client) -> list[dict[str, Any]]:
    memories, cursor = [], None
    while True:
        page = client.post("/recall", limit=100, cursor=cursor)
        memories += page["results"]
        if not (cursor := page["next"]):
            return memories


class Agent(threading.Thread):
    """Commits and recalls without end. It sends a commit again until it is acknowledged, as a careful client would."""

    def __init__(self, client: Client, tenant: str, current_fault: Callable[[], str]) -> None:
        super().__init__(daemon=True)
        self.client, self.tenant, self.current_fault = client, tenant, current_fault
        self.acknowledged: dict[str, str] = {}
        self.outcomes: list[Outcome] = []
        self.foreign = 0
        self.sent_at = self.committed_at = self.refused_at = 0.0  # when the last such request was sent
        self.stopping = threading.Event()

    def run(self) -> None:
        for number in itertools.count():
            content = f"{self.tenant} shipped order {number}"
            while not (memory := self._try("/commit", content=content)):
                self.refused_at = self.sent_at
            self.acknowledged[content], self.committed_at = memory["id"], self.sent_at
            found = self._try("/recall", query=f"who shipped order {number}?") or {"results": []}
            self.foreign += sum(not result["content"].startswith(f"{self.tenant} ") for result in found["results"])
            if self.stopping.is_set():
                return

    def _try(self, path: str, **body: str) -> Any:
        time.sleep(PAUSE_SECONDS)
        self.sent_at = time.monotonic()
        status, answer = attempt(lambda: self.client.post(path, **body))
        if not status:
            self.client.connection.close()
        self.outcomes.append(Outcome(self.current_fault(), status, time.monotonic() - self.sent_at))
        return answer


class Scene:
    def __init__(self, server: Server, seed: int) -> None:
        self.server, self.random, self.fault = server, random.Random(seed), ""
        self.races: Counter[int] = Counter()  # the statuses of batches that raced a revocation
        steady = [f"tenant-{number}" for number in range(TENANTS)]
        self.tenants = [*steady, "unruly"]  # the last one floods, and has its tokens revoked
        self.agents = [Agent(server.tenant(slug).workspace("agent"), slug, lambda: self.fault) for slug in steady]
        control = server.tenant("unruly")
        self._control, self._agent = control.token, control.workspace("agent").token

    def control(self) -> Client:
        """Of the unruly tenant. On a new connection, since a fault may have ended an older one."""
        return Client(self.server.port, self._control, RECOVERY_SECONDS)

    def unruly_agent(self) -> Client:
        return Client(self.server.port, self._agent, RECOVERY_SECONDS)

    def new_token(self) -> dict[str, Any]:
        return self.control().post("/tokens", name=f"brief {time.monotonic_ns()}", home="workspace:agent")

    def process(self, name: str) -> psutil.Process | None:
        return recorded_process(self.server.home.read_state("processes")[name])

    def superuser(self) -> psycopg.Connection[Any]:
        return psycopg.connect(self.server.home.database_url(SUPERUSER), autocommit=True)

    def probe(self, path: str) -> tuple[int, str]:
        headers = {"Authorization": f"Bearer {self.server.home.key('metrics')}"}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.port, timeout=10)) as connection:
            try:
                connection.request("GET", path, headers=headers)
                response = connection.getresponse()
                return response.status, response.read().decode()
            except (OSError, http.client.HTTPException):
                return 0, ""

    def wait_for(self, what: str, condition: Callable[[], Any]) -> None:
        deadline = time.monotonic() + RECOVERY_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                sys.exit(f"FAILED: during {self.fault}, gave up waiting for {what}.")
            time.sleep(0.02)

    def wait_for_refused_commit(self) -> None:
        now = time.monotonic()
        self.wait_for("a commit to be refused", lambda: any(agent.refused_at > now for agent in self.agents))

    def wait_for_recovery(self) -> None:
        self.wait_for("the server to be ready", lambda: is_ready(self.server.port))
        now = time.monotonic()
        self.wait_for("commits to go on", lambda: all(agent.committed_at > now for agent in self.agents))
