"""Running `sgm` commands on a home whose database was started just for them."""

import os
import subprocess
import sys

from sgm_site.embedded.redis import start_redis
from sgm_site.embedded.supervisor import Supervisor
from sgm_site.installation.home import Home, SetupError


def prepare_for_commands(supervisor: Supervisor) -> None:
    if not os.environ.get("REDIS_URL"):
        start_redis(supervisor)
    run_in(supervisor.home, "migrate", "--no-input", "--verbosity=0")


def run_in(home: Home, *arguments: str, **settings: str) -> str:
    """Returns what it printed."""
    command = [sys.executable, "-P", "-m", "sgm_site", *arguments]
    environment = os.environ | {"SGM_HOME": str(home.path)} | settings
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise SetupError(result.stderr.strip().removeprefix("sgm: ") or f"`sgm {arguments[0]}` was stopped.")
    return result.stdout
