import http.client
import os
import signal
import subprocess
import sys
from types import FrameType

from orgtree.redis_address import CLUSTER, is_cluster
from sgm_site.embedded.postgres import start_postgres
from sgm_site.embedded.redis import start_redis
from sgm_site.embedded.supervisor import SGM, Service, Supervisor, check_port
from sgm_site.installation.home import Home, SetupError


def up(port: int, demo: bool) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, _stop)
    home = Home.from_environment()
    url = os.environ.get("SGM_PUBLIC_URL", "").rstrip("/") or f"http://127.0.0.1:{port}"
    with Supervisor(home) as supervisor:
        try:
            check_port(port)
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise SetupError(f"cannot listen on port {port}: {cause}. Choose another with --port.") from error
        print(f"Starting SGM in {home.path}", flush=True)
        if not os.environ.get("DATABASE_URL"):
            start_postgres(supervisor)
        if not os.environ.get("REDIS_URL"):
            start_redis(supervisor)
        _run_step("migrate", "--no-input", "--skip-checks", "--verbosity=0")
        if (redis_url := os.environ.get("REDIS_URL")) and is_cluster(redis_url):  # that step has checked its form
            raise SetupError(CLUSTER)
        if subprocess.call([*SGM, "model", "prepare"]):
            print("Going on without the model: recall works by keyword until it can be loaded.", file=sys.stderr)
        _run_step("bootstrap", f"--url={url}", *(["--demo"] if demo else []))
        supervisor.start(Service("worker", [*SGM, "worker"]))
        supervisor.start(Service("beat", [*SGM, "beat"]))
        supervisor.start(Service("web", [*SGM, "web", f"--port={port}"], lambda: is_ready(port)))
        home.write_state("ports", home.read_state("ports") | {"web": port})
        print(f"SGM is ready at {url} (console: /admin/, API: /api/v1/docs, MCP: /mcp). Ctrl-C stops it.", flush=True)
        supervisor.watch()


def _stop(number: int, frame: FrameType | None) -> None:
    # A second signal must not cut short the orderly stop.
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.SIG_IGN)
    sys.exit(0)


def _run_step(*arguments: str) -> None:
    if subprocess.call([*SGM, *arguments]):
        raise SetupError(f"`sgm {arguments[0]}` failed; the cause is shown above.")


def is_ready(port: int) -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()
