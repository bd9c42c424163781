"""`sgm up` as a user runs it, in a home of its own."""

import os
import random
import socket
import subprocess
import sys
import time
from contextlib import suppress

import httpx2
import psutil

from sgm_site.embedded.supervisor import Supervisor
from sgm_site.installation.home import Home
from tests.database import without_database

SGM = [sys.executable, "-m", "sgm_site"]
# Making a client takes longer than a request. Each request still connects anew, and so may reach any web process.
HTTP = httpx2.Client(timeout=60, limits=httpx2.Limits(max_keepalive_connections=0))
# Below the ports that the system hands out, which any connection could take before a slow server has bound its own.
# Each worker has a thousand, and gives none twice.
_FIRST_PORT = 12_000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 20)
_PORTS = iter(random.SystemRandom().sample(range(_FIRST_PORT, _FIRST_PORT + 1000), 1000))


def free_port():
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


def eventually(check, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.1)
    return result


def living(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(lives, processes))


class Server:
    def __init__(self, folder, **environment):
        self.home, self.port, self._printed = Home(folder / "home"), free_port(), folder / "up.txt"
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = without_database(os.environ) | {"SGM_HOME": str(self.home.path)} | environment
        del self.environment["DJANGO_SETTINGS_MODULE"]
        self.process = None

    @property
    def output(self):
        """What the latest `up` printed."""
        return self._printed.read_text()

    def start(self, *options):
        with self._printed.open("w") as printed:
            command = [*SGM, "up", f"--port={self.port}", *options]
            self.process = psutil.Popen(command, env=self.environment, stdout=printed, stderr=printed)
        eventually(lambda: "SGM is ready" in self.output or self.process.poll() is not None, 300)
        assert self.process.poll() is None, self.output

    def stop(self):
        """Also clears away whatever a failed test left running."""
        if self.process.poll() is None:
            self.process.terminate()
            self.process.wait(120)
        with Supervisor(self.home):
            pass

    def service(self, name):
        return psutil.Process(self.home.read_state("processes")[name]["pid"])

    def run(self, *arguments, **environment):
        command = [*SGM, *arguments]
        return subprocess.run(command, env=self.environment | environment, capture_output=True, text=True, timeout=120)

    def request(self, secret, method, path, **options):
        headers = {"Authorization": f"Bearer {secret}"}
        return HTTP.request(method, f"{self.url}/api/v1{path}", headers=headers, **options)

    def post(self, secret, path, **body):
        return self.request(secret, "POST", path, json=body).raise_for_status().json()

    def new_agent(self, control, slug):
        """The secret of a token in a new workspace."""
        home = self.post(control, "/nodes", kind="workspace", slug=slug)["address"]
        return self.post(control, "/tokens", name=slug, home=home)["token"]
