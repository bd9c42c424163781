import itertools

import pytest

from tests.e2e.server import Server

_numbers = itertools.count()


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """One running `sgm up --demo` for all these tests. A test that stops it starts it again."""
    server = Server(tmp_path_factory.mktemp("server"), SGM_WEB_PROCESSES="2")
    try:
        server.start("--demo")
        server.first_output = server.output
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="package")
def control(server):
    return server.run("tenant", "create", "initech").stdout.strip()


@pytest.fixture
def agent(server, control):
    return server.new_agent(control, f"agent-{next(_numbers)}")
