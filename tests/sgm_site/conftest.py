import pytest


@pytest.fixture
def own_keys(settings, tmp_path):
    """The test may rotate and retire the home's keys, and has a ledger of its own."""
    from orgtree.digests import refresh_keys
    from sgm_site.installation import secret_keys

    settings.SGM_LEDGER = tmp_path / "ledger"
    before = secret_keys.read(settings.HOME)
    yield before
    secret_keys.write(settings.HOME, before.current, before.old)
    refresh_keys()
    settings.HOME.write_state("ledger", {})
