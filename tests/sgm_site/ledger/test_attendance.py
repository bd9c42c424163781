"""A spare home must not write into the ledger of the one that is running."""

import os
import subprocess
import threading

import pytest

from sgm_site.commands.up import SGM
from sgm_site.installation.home import Home, SetupError
from sgm_site.ledger import keeping
from sgm_site.ledger.attendance import attending, refuse_anothers_ledger


@pytest.fixture
def spare(tmp_path, ledger, monkeypatch):
    monkeypatch.setenv("SGM_LEDGER", str(ledger))
    return Home(tmp_path / "spare")


def test_a_ledger_is_anothers_for_as_long_as_its_worker_runs(spare, ledger, monkeypatch):
    has_begun = threading.Event()
    monkeypatch.setattr(keeping, "bring_up_to_date", lambda *given, **named: has_begun.set())
    refuse_anothers_ledger(spare)

    with keeping.kept(ledger):
        assert has_begun.wait(60)
        with pytest.raises(SetupError, match="another SGM writes to the ledger"):
            refuse_anothers_ledger(spare)

    refuse_anothers_ledger(spare)


def test_a_homes_own_workers_do_not_count(spare, ledger, tmp_path):
    with attending(spare, ledger), attending(spare, ledger):
        refuse_anothers_ledger(spare)
        with pytest.raises(SetupError):
            refuse_anothers_ledger(Home(tmp_path / "third"))


@pytest.mark.parametrize("command", [["restore", "backup.tar"], ["up"]])
def test_the_commands_stop_before_they_make_anything(spare, ledger, tmp_path, command):
    environment = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}
    with attending(Home(tmp_path / "production"), ledger):
        ran = subprocess.run(
            [*SGM, *command],
            env=environment | {"SGM_HOME": str(spare.path)},
            capture_output=True,
            text=True,
            timeout=60,
        )

    assert (ran.returncode, "another SGM writes to the ledger" in ran.stderr) == (1, True)
    assert not (spare.path / "postgres").exists()
