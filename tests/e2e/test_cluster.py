"""Two web servers and two workers, each started by its own command, on one database behind PgBouncer."""

import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx2
import psycopg
import pytest

from sgm_site.commands.up import is_ready
from sgm_site.embedded.postgres import SUPERUSER
from sgm_site.installation.home import Home
from tests.e2e.server import HTTP, SGM, Server, eventually, free_port

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
RATE_LIMIT = 150
PUBLIC_URL = "https://sgm.example.com"

pytestmark = pytest.mark.skipif(not PGBOUNCER, reason="PgBouncer is not installed")


class Node(Server):
    """One machine's view, with a home of its own that the others know nothing of."""

    def request(self, secret, method, path, **options):
        headers = {"Authorization": f"Bearer {secret}", "Host": "sgm.example.com", "X-Forwarded-Proto": "https"}
        return HTTP.request(method, f"{self.url}/api/v1{path}", headers=headers, **options)


def background(stack, command, **options):
    process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL, **options))
    stack.callback(process.terminate)


def start_pgbouncer(stack, postgres_port):
    folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
    folder.chmod(0o755)
    (folder / "users.txt").write_text('"fleet_server" "server password"\n')
    # One server connection, so that every transaction of every process reuses it.
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\nfleet = host=127.0.0.1 port={postgres_port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\npool_mode = transaction\n"
        "default_pool_size = 1\nauth_type = scram-sha-256\nauth_file = users.txt\n"
    )
    background(stack, [PGBOUNCER, "pgbouncer.ini"], cwd=folder, user="nobody" if os.geteuid() == 0 else None)
    return port


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    home = Home.from_environment()
    with ExitStack() as stack:
        pooled_port = start_pgbouncer(stack, home.port("postgres"))
        shared = {
            "DATABASE_URL": f"postgresql://fleet_server:server%20password@127.0.0.1:{pooled_port}/fleet",
            "REDIS_URL": home.redis_url().removesuffix("/0") + "/1",
            "SGM_SECRET_KEY": os.urandom(32).hex(),
            "SGM_RATE_LIMIT": str(RATE_LIMIT),
            "SGM_PUBLIC_URL": PUBLIC_URL,
        }
        pair = [Node(tmp_path_factory.mktemp("node"), **shared) for _ in range(2)]
        privileged = {
            "SGM_SUPERUSER_DATABASE_URL": home.database_url(SUPERUSER, "postgres"),
            "SGM_OWNER_DATABASE_URL": f"postgresql://fleet_owner:owner@127.0.0.1:{home.port('postgres')}/fleet",
        }
        for command in ("provision", "provision", "migrate"):
            result = pair[0].run(command, **privileged)
            assert result.returncode == 0, result.stderr
        for node in pair:
            background(stack, [*SGM, "web", f"--port={node.port}", "--processes=1"], env=node.environment)
            background(stack, [*SGM, "worker"], env=node.environment)
        background(stack, [*SGM, "beat"], env=pair[0].environment)
        eventually(lambda: all(is_ready(node.port) for node in pair))
        yield pair


@pytest.fixture(scope="module")
def controls(nodes):
    return {slug: nodes[0].run("tenant", "create", slug).stdout.strip() for slug in ("north", "south")}


def test_tenants_that_share_one_pooled_connection_see_only_their_own(nodes, controls):
    agents = {slug: nodes[0].new_agent(control, "mixer") for slug, control in controls.items()}

    def commit_and_recall(number):
        slug = list(agents)[number % 2]
        nodes[number // 2 % 2].post(agents[slug], "/commit", content=f"{slug} shipped order {number}")
        found = nodes[number // 4 % 2].post(agents[slug], "/recall", query="shipped order", limit=100)["results"]
        return slug, {memory["content"].split()[0] for memory in found}

    with ThreadPoolExecutor(8) as pool, psycopg.connect(nodes[0].environment["DATABASE_URL"], autocommit=True) as raw:
        raw.prepare_threshold = None
        for slug, seen in pool.map(commit_and_recall, range(40)):
            assert seen == {slug}
            left_over = "SELECT count(*), coalesce(current_setting('sgm.tenant', true), '') FROM memory_plugin.memory"
            assert raw.execute(left_over).fetchone() == (0, "")
    for agent in agents.values():
        eventually(lambda agent=agent: not nodes[1].post(agent, "/recall")["pending"])
        assert [memory["embedded"] for memory in nodes[1].post(agent, "/recall", limit=100)["results"]] == [True] * 20


def test_a_revocation_on_one_server_holds_on_the_other_at_once(nodes, controls):
    agent = nodes[0].new_agent(controls["north"], "leaver")
    token_id = nodes[1].request(agent, "GET", "/whoami").json()["id"]

    nodes[0].request(controls["north"], "DELETE", f"/tokens/{token_id}").raise_for_status()

    assert nodes[1].request(agent, "GET", "/whoami").status_code == 401


def test_the_servers_share_one_rate_limit(nodes, controls):
    agent = nodes[0].new_agent(controls["north"], "chatty")
    headers = {"Authorization": f"Bearer {agent}", "X-Forwarded-Proto": "https"}

    with httpx2.Client(headers=headers) as client:
        answers = [client.get(f"{nodes[number % 2].url}/api/v1/whoami") for number in range(RATE_LIMIT + 2)]

    assert [answer.status_code for answer in answers] == [200] * RATE_LIMIT + [429] * 2
    assert 0 < int(answers[-1].headers["Retry-After"]) <= 60


def test_behind_a_tls_proxy_the_deployment_checks_pass(nodes):
    result = nodes[0].run("check", "--deploy", "--fail-level=WARNING")

    assert result.returncode == 0, result.stderr


def test_only_the_public_name_and_scheme_are_served_but_probes_need_neither(nodes):
    url = nodes[0].url

    assert httpx2.get(f"{url}/api/v1/whoami").headers["Location"] == f"{PUBLIC_URL}/api/v1/whoami"
    for path in ("/api/v1/whoami", "/mcp"):
        assert list(httpx2.get(url + path, headers={"Host": "other.example"}).json()["error"]["fields"]) == ["Host"]
    assert httpx2.get(f"{url}/readyz", headers={"Host": "other.example"}).status_code == 200


def test_a_server_with_another_key_is_refused(nodes):
    result = nodes[0].run("web", f"--port={free_port()}", SGM_SECRET_KEY=os.urandom(32).hex())

    assert (result.returncode, "another secret key" in result.stderr) == (1, True)
