import pytest

from sgm_client import SGM


@pytest.fixture
def connect(site):
    """A client of the application in this process. tests/e2e has those of a real server."""
    return lambda api, **options: SGM("http://localhost", api.secret, **{"http": site} | options)
