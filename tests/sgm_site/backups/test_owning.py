"""A restored copy never writes to the original's ledger."""

import pytest

from sgm_site.backups import owning
from sgm_site.backups.keeping import bring_up_to_date
from sgm_site.backups.owning import OWNER, Owner
from sgm_site.installation.home import SetupError


def own_folder():
    return Owner.here().own_folder()


@pytest.fixture
def written(ledger):
    assert own_folder() == ledger
    bring_up_to_date()
    assert own_folder() == ledger
    return ledger


@pytest.mark.embedded
def test_a_home_keeps_to_its_own_folder_and_tells_its_backups(written, settings, monkeypatch):
    assert settings.HOME.read_state("ledger") == {"folder": str(written)}

    monkeypatch.setattr(owning, "database_identity", lambda: "another")

    assert own_folder() == settings.HOME.own_ledger


def test_a_copy_on_your_own_postgresql_is_refused(ledger, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "set")
    bring_up_to_date()

    monkeypatch.setattr(owning, "database_identity", lambda: "another")

    with pytest.raises(SetupError, match="another database's"):
        own_folder()


@pytest.mark.embedded
def test_an_earlier_releases_ledger_is_taken_up_but_not_by_a_restored_home(written, settings):
    (written / OWNER).unlink()
    assert own_folder() == written

    settings.HOME.write_state("ledger", {"restored": True})

    assert own_folder() == settings.HOME.own_ledger


def test_a_replay_does_not_take_an_earlier_releases_ledger_from_its_database(written, replay, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "set")
    (written / OWNER).unlink()

    assert "give SGM_LEDGER an empty folder" in replay()

    assert not (written / OWNER).exists()


@pytest.mark.embedded
def test_a_moved_home_keeps_its_ledger_and_a_copied_one_does_not(written, settings, tmp_path):
    (written / OWNER).write_text(f"{owning.database_identity()}\n{tmp_path / 'earlier'}")
    assert own_folder() == written

    (tmp_path / "earlier").mkdir()

    assert own_folder() == settings.HOME.own_ledger
