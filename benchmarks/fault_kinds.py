"""The faults of the fault benchmark. Those that check something themselves yield the problems that they find."""

import contextlib
import json
import os
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import psutil
import redis

from benchmarks import small_disk
from benchmarks.fault_scene import Scene, attempt, stored
from benchmarks.server import Client, Server, free_port
from sgm_site.embedded.redis import redis_answers
from sgm_site.installation.home import Home

FULL_DISK = "full disk"
OUTAGE_SECONDS = 0.5
STALL_SECONDS = 0.2
PROBE_SECONDS = 5
LEDGER_SECONDS = 15  # how far the ledger may be behind
BATCH = 30
NOISY_CLIENTS = 16


@contextlib.contextmanager
def frozen(process: psutil.Process, with_children: bool = False) -> Iterator[None]:
    process.suspend()
    children = process.children() if with_children else []
    try:
        for child in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                child.suspend()
        yield
    finally:
        for stopped in (*children, process):
            with contextlib.suppress(psutil.NoSuchProcess):
                stopped.resume()


def kill(name: str, scene: Scene) -> None:
    victim = scene.process(name)
    with frozen(scene.server.process):  # or else the outage would be over before anyone noticed
        os.killpg(victim.pid, signal.SIGKILL)  # Redis saves nothing, so its data goes with it
        time.sleep(OUTAGE_SECONDS)
    scene.wait_for(f"{name} to be restarted", lambda: scene.process(name) not in (None, victim))


def kill_up(scene: Scene) -> None:
    scene.server.process.kill()
    scene.server.process.wait()
    scene.server.start()


def kill_one_web_process(scene: Scene) -> None:
    web = scene.process("web")
    max([web, *web.children()], key=lambda process: len(process.net_connections())).kill()


def stall(name: str, seconds: float, scene: Scene) -> None:
    with frozen(scene.process(name), with_children=True):
        time.sleep(seconds)


def empty_redis(scene: Scene) -> None:
    url = scene.server.home.redis_url()
    scene.wait_for("Redis", lambda: redis_answers(url))  # it may just have been restarted
    with redis.Redis.from_url(url) as client:
        client.flushall()
        client.client_kill_filter(_type="normal")


def cut_connections(scene: Scene) -> None:
    with scene.superuser() as admin:
        admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'sgm'")


def problems_with_probes(scene: Scene) -> Iterator[str]:
    """While the database cannot write."""
    with ThreadPoolExecutor() as pool:
        (alive, _), (ready, _), (_, metrics) = pool.map(scene.probe, ["/healthz", "/readyz", "/metrics"])
    if (alive, ready) != (200, 503):
        yield f"/healthz gave {alive} and /readyz {ready}"
    if "sgm_database_writable 0.0" not in metrics:
        yield "/metrics did not say that the database cannot write"


def freeze_postgres(scene: Scene) -> Iterator[str]:
    """Requests wait for the thaw. The probes must not."""
    with frozen(scene.process("postgres"), with_children=True):
        started = time.monotonic()
        yield from problems_with_probes(scene)
        if time.monotonic() - started > PROBE_SECONDS:
            yield f"a probe took over {PROBE_SECONDS} s"


def make_read_only(scene: Scene) -> Iterator[str]:
    with scene.superuser() as admin:
        admin.execute("SET default_transaction_read_only = off")
        try:
            admin.execute("ALTER SYSTEM SET default_transaction_read_only = on")
            admin.execute("SELECT pg_reload_conf()")
            scene.wait_for_refused_commit()
            yield from problems_with_probes(scene)
        finally:
            admin.execute("ALTER SYSTEM RESET default_transaction_read_only")
            admin.execute("SELECT pg_reload_conf()")


def fill_disk(scene: Scene) -> Iterator[str]:
    """The whole home is on it: the database, the logs and the metrics' files."""
    with small_disk.filling(scene.server.home.path) as fill:
        started = time.monotonic()

        def is_felt() -> bool:
            fill()  # each time, since PostgreSQL may free some
            return any(agent.refused_at > started for agent in scene.agents)

        scene.wait_for("a commit to be refused", is_felt)
        yield from problems_with_probes(scene)


def revoke_during_batch(scene: Scene) -> Iterator[str]:
    token, control = scene.new_token(), scene.control()
    notes = [{"content": f"{token['id']} note {number} " + "lorem ipsum dolor " * 100} for number in range(BATCH)]
    writer = Client(scene.server.port, token["token"])
    with scene.superuser() as admin, ThreadPoolExecutor() as pool:
        count = partial(admin.execute, "SELECT FROM memory_plugin.memory WHERE author_id = %s", [token["id"]])
        batch = pool.submit(attempt, lambda: writer.post("/commit/batch", memories=notes))
        time.sleep(scene.random.uniform(0, 0.1))
        control.request("DELETE", f"/tokens/{token['id']}")
        when_acknowledged = count().rowcount
        status, _ = batch.result()
        in_the_end = count().rowcount
    scene.races[status] += 1
    if in_the_end != when_acknowledged:
        yield "a batch landed after its token's revocation was acknowledged"
    if (status, in_the_end) not in ((200, BATCH), (401, 0), (403, 0)):
        yield f"a batch got {status} and stored {in_the_end} notes"
    control.post("/erase", token=token["id"])


@cache
def oversized_body() -> bytes:
    return json.dumps({"content": "x", "metadata": {"a": [{}] * 2_790_000}}, separators=(",", ":")).encode()


def send_oversized_json(scene: Scene) -> Iterator[str]:
    agent, path = scene.unruly_agent(), scene.random.choice(["/api/v1/commit", "/mcp"])
    headers = {"Authorization": f"Bearer {agent.token}", "Content-Type": "application/json"}
    with contextlib.closing(agent.connection) as connection:
        connection.request("POST", path, oversized_body(), headers)
        if (status := connection.getresponse().status) not in (400, 413):
            yield f"{path} gave {status}"


def burst(scene: Scene) -> Iterator[str]:
    deadline = time.monotonic() + STALL_SECONDS

    def flood(client: Client) -> set[int]:
        statuses = set()
        while time.monotonic() < deadline:
            statuses.add(attempt(lambda: client.post("/recall", query="who shipped the order?"))[0])
        return statuses

    with ThreadPoolExecutor(NOISY_CLIENTS) as pool:
        statuses = set().union(*pool.map(flood, [scene.unruly_agent() for _ in range(NOISY_CLIENTS)]))
    if unexpected := statuses - {200, 429}:
        yield f"the noisy tenant got {sorted(unexpected)}"


def rotate_key(scene: Scene) -> None:
    scene.server.command("key", "rotate")


def restore_with_ledger(scene: Scene) -> Iterator[str]:
    """Into a second home, while the first goes on."""
    token, control = scene.new_token(), scene.control()
    memory = scene.unruly_agent().post("/commit", content=f"To be erased with {token['id']}")
    before = [(agent.client.token, set(agent.acknowledged.copy().values())) for agent in scene.agents]
    with tempfile.TemporaryDirectory(prefix="sgm-benchmark-") as folder:
        backup, copy = f"{folder}/backup.tar", Server(Home(Path(folder) / "home"), free_port())
        scene.server.command("backup", backup)
        control.request("DELETE", f"/tokens/{token['id']}")
        control.request("DELETE", f"/memories/{memory['id']}")
        time.sleep(LEDGER_SECONDS)
        copy.command("restore", backup)
        try:
            copy.start()
            if attempt(lambda: Client(copy.port, token["token"]).request("GET", "/whoami"))[0] != 401:
                yield "a revoked token is back"
            if attempt(lambda: Client(copy.port, control.token).request("GET", f"/memories/{memory['id']}"))[0] != 404:
                yield "an erased memory is back"
            if any(ids - {kept["id"] for kept in stored(Client(copy.port, secret))} for secret, ids in before):
                yield "a commit from before the backup is missing"
        finally:
            copy.stop()


class Fault(NamedTuple):
    share: int  # of a thousand: the quicker it is, the more often it comes
    inflict: Callable[[Scene], Iterator[str] | None]
    statuses: tuple[int, ...] = ()  # what the steady tenants may get, besides success
    refusal_seconds: float = 3


REFUSED, CUT_OFF = (503,), (503, 0)
FAULTS = {
    "up": Fault(2, kill_up, CUT_OFF),
    "web": Fault(5, partial(kill, "web"), CUT_OFF),
    "one web process": Fault(5, kill_one_web_process, CUT_OFF),
    "worker": Fault(15, partial(kill, "worker")),
    "beat": Fault(8, partial(kill, "beat")),
    "redis": Fault(25, partial(kill, "redis")),
    "frozen redis": Fault(30, partial(stall, "redis", OUTAGE_SECONDS)),
    "emptied redis": Fault(80, empty_redis),
    "postgres": Fault(12, partial(kill, "postgres"), REFUSED),
    "frozen postgres": Fault(12, freeze_postgres, REFUSED, 2 * PROBE_SECONDS),
    "stalled postgres": Fault(150, partial(stall, "postgres", STALL_SECONDS)),
    "cut connections": Fault(170, cut_connections, REFUSED),
    "read-only postgres": Fault(140, make_read_only, REFUSED),
    FULL_DISK: Fault(8, fill_disk, REFUSED),
    "revocation": Fault(110, revoke_during_batch),
    "oversized json": Fault(140, send_oversized_json),
    "noisy tenant": Fault(83, burst),
    "key rotation": Fault(4, rotate_key),
    "restore": Fault(1, restore_with_ledger),
}
