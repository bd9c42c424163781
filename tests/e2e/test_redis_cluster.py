"""Real processes, on the tests' database and a Redis of their own."""

import contextlib
import os
import subprocess

import pytest
import redis

from orgtree.redis_address import is_cluster
from orgtree.workers import WORKER_KEY
from sgm_site.embedded.postgres import SERVER_ROLE
from sgm_site.embedded.programs import program
from sgm_site.embedded.redis import redis_answers
from tests.database import url_of
from tests.e2e.server import SGM, eventually, free_port


@contextlib.contextmanager
def redis_server(folder, *options):
    port = free_port()
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", "", *options]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: redis_answers(f"redis://127.0.0.1:{port}"))
            yield f"redis://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture
def cluster(tmp_path):
    with redis_server(tmp_path, "--cluster-enabled", "yes", "--cluster-port", str(free_port())) as url:
        yield url


@pytest.fixture
def using(settings):
    database_url = url_of(SERVER_ROLE)
    return lambda url: os.environ | {"DATABASE_URL": database_url, "REDIS_URL": url}


def run(environment, *arguments):
    return subprocess.run([*SGM, *arguments], env=environment, capture_output=True, text=True, timeout=120)


def test_a_cluster_is_known_with_or_without_slots_and_by_any_database(cluster, settings):
    assert is_cluster(cluster) and is_cluster(f"{cluster}/3")
    with redis.Redis.from_url(cluster) as client:
        client.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
        eventually(lambda: client.cluster("info")["cluster_state"] == "ok")

    assert is_cluster(cluster)
    assert not is_cluster(settings.REDIS_URL)
    assert not is_cluster(f"redis://127.0.0.1:{free_port()}")  # one that is down may yet come up


def test_no_process_starts_with_a_cluster_and_status_says_why(cluster, using):
    for command in (["worker"], ["beat"], ["web", f"--port={free_port()}"]):
        refused = run(using(cluster), *command)
        assert (refused.returncode, "cluster mode" in refused.stderr, "Traceback" in refused.stderr) == (1, True, False)

    status = run(using(cluster), "status")
    assert (status.returncode, "redis      DOWN  REDIS_URL names a Redis in cluster mode" in status.stdout) == (1, True)


def test_a_worker_exits_with_0_only_when_stopped_and_is_missed(tmp_path, using):
    with redis_server(tmp_path) as url, redis.Redis.from_url(url) as client:
        for dies in (False, True):
            with subprocess.Popen([*SGM, "worker"], env=using(url), stderr=subprocess.DEVNULL) as worker:
                try:
                    eventually(lambda: client.exists(WORKER_KEY))
                    eventually(lambda: any(it["cmd"] == "brpop" for it in client.client_list()))
                    if dies:
                        client.set("celery", "no longer a queue")
                    else:
                        worker.terminate()
                    assert (worker.wait(60), client.exists(WORKER_KEY)) == (int(dies), 0)
                finally:
                    worker.kill()
