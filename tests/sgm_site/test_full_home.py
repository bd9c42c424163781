"""What keeps files in the home goes on while its disk is full."""

import errno
import sys
from types import SimpleNamespace

import pytest

from sgm_site.embedded import supervisor as supervising
from sgm_site.embedded.supervisor import Service, Supervisor, recorded_process
from sgm_site.installation.home import Home
from sgm_site.monitoring import metrics

pytestmark = pytest.mark.pure


def test_a_process_is_restarted_and_is_recorded_once_there_is_room(tmp_path, monkeypatch):
    home, write_state, attempts = Home(tmp_path), Home.write_state, []

    def full_at_first(home, name, state):
        attempts.append(state)
        if len(attempts) < 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_state(home, name, state)
        if len(attempts) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(supervising, "RESTART_PAUSE_SECONDS", 0)
    with Supervisor(home) as supervisor:
        supervisor.start(Service("idle", [sys.executable, "-c", "import time; time.sleep(60)"]))
        first = recorded_process(home.read_state("processes")["idle"])
        first.kill()
        monkeypatch.setattr(Home, "write_state", full_at_first)
        with pytest.raises(KeyboardInterrupt):
            supervisor.watch()

        assert recorded_process(home.read_state("processes")["idle"]) not in (None, first)


def test_no_new_series_is_begun_without_room_for_it(tmp_path, monkeypatch):
    def counts():
        samples = [sample for metric in metrics._requests.collect() for sample in metric.samples]
        return {sample.labels["route"]: sample.value for sample in samples if sample.name.endswith("_count")}

    metrics.observe_request("GET", "an old route", 200, 0.1)
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(tmp_path))
    monkeypatch.setattr(metrics.shutil, "disk_usage", lambda folder: SimpleNamespace(free=0))

    for route in ("an old route", "a new route"):
        metrics.observe_request("GET", route, 200, 0.1)

    assert (counts()["an old route"], "a new route" in counts()) == (2, False)
