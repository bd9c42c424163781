"""A home, a backup and an export that the first release made are whole when this code opens them."""

import contextlib
import json
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from tests.e2e.server import Server, eventually

RELEASE = "8944c64"
CHECKOUT = Path(__file__).parents[2]

# What the release answers with may gain fields, so only its own are compared. This one changes with time.
UNSETTLED_FIELD = "embedded"
TREE = [
    {"kind": "team", "slug": "platform"},
    {"kind": "team", "slug": "payments", "parent": "team:platform"},
    {"kind": "workspace", "slug": "api", "parent": "team:payments", "name": "Payments API"},
    {"kind": "workspace", "slug": "support"},
]
GRANT = {"namespace": "incident:42", "node": "workspace:api", "access": "write"}
# By name: the workspace whose agent commits it, and the commit. `supersedes` names an earlier one.
NOTES = {
    "acme": {
        "keys before": ("api", {"content": "Idempotency keys are kept for 24 hours.", "occurred_at": "2025-03-01"}),
        "keys after": ("api", {"content": "Idempotency keys are kept for 72 hours.", "occurred_at": "2025-06-01"}),
        "cap": ("api", {"content": "The export cap is 12,500 rows", "metadata": {"limit": {"rows": 12500}, "x": None}}),
        "russian": ("api", {"content": "Ключи лежат у охранника", "scope": "TEAM"}),
        "tagged": ("api", {"content": "Visas take three weeks", "tags": ["Travel", "HR", "visas"]}),
        "personal": ("api", {"content": "Prefers trains", "scope": {"user": "alice", "project": "trips"}}),
        "expiring": ("api", {"content": "The freeze ends soon", "expires_at": "2099-01-01T00:00:00Z"}),
        "granted": ("api", {"content": "The outage began with a full disk", "namespace": "incident:42"}),
        "stand-up 1": ("api", {"content": "Stand-up is at 9:00", "tags": ["Meetings"]}),
        "stand-up 2": ("api", {"content": "Stand-up is at 9:30", "supersedes": "stand-up 1"}),
        "stand-up 3": ("api", {"content": "Stand-up is at 10:30", "supersedes": "stand-up 2"}),
        "refunds": ("support", {"content": "Refunds need a ticket"}),
    },
    "globex": {"keys": ("api", {"content": "Idempotency keys are never reused."})},
}
# The workspace that asks, its recall, and the notes that lead the answer, in any order.
RECALLS = {
    "acme": [
        ("api", {"query": "how long are idempotency keys kept?"}, {"keys before", "keys after"}),
        ("api", {"query": "12,500"}, {"cap"}),
        ("api", {"query": "охранника"}, {"russian"}),
        ("api", {"query": "when is stand-up?"}, {"stand-up 3"}),
        ("api", {"tags": ["Travel"]}, {"tagged"}),
        ("api", {"query": "railway", "scope": {"user": "alice"}}, {"personal"}),
        ("api", {"query": "outage", "namespace": "incident:42"}, {"granted"}),
        ("support", {"query": "idempotency keys"}, {"refunds"}),
    ],
    "globex": [("api", {"query": "how long are idempotency keys kept?"}, {"keys"})],
}


@dataclass
class Tenant:
    """A tenant's secrets, and what the release said of it."""

    name: str  # in NOTES, and its slug in the release
    slug: str
    control: str
    agents: dict[str, str]
    ids: dict[str, str] = field(default_factory=dict)
    answers: dict[str, object] = field(default_factory=dict)  # by path
    head: str = ""  # of its trail

    def commit(self, server, note):
        workspace, body = NOTES[self.name][note]
        if "supersedes" in body:
            body = body | {"supersedes": self.ids[body["supersedes"]]}
        return server.request(self.agents[workspace], "POST", "/commit", json=body).raise_for_status()

    def get(self, server, path):
        return server.request(self.control, "GET", path).raise_for_status().json()


@dataclass
class Release:
    folder: Path  # holds the home, backup.tar and an export of each tenant
    tenants: list[Tenant]


def new_server(folder, code):
    # Without PYTHONPATH, the processes that `up` starts would run whichever checkout is installed.
    return Server(folder, SGM_WEB_PROCESSES="1", PYTHONPATH=str(code))


@contextlib.contextmanager
def running(server):
    try:
        server.start()
        yield server
    finally:
        server.stop()


def output(server, *arguments):
    result = server.run(*arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


def new_agents(server, control):
    return {
        slug: server.post(control, "/tokens", name=slug, home=f"workspace:{slug}")["token"]
        for slug in ("api", "support")
    }


def wait_for_vectors(server, tenant):
    eventually(lambda: not server.post(tenant.control, "/recall", cross_scope=True)["pending"])


def fill(server, slug):
    control = output(server, "tenant", "create", slug)
    for node in TREE:
        server.post(control, "/nodes", **node)
    server.post(control, "/grants", **GRANT)
    tenant = Tenant(slug, slug, control, new_agents(server, control))
    for note in NOTES[slug]:
        tenant.ids[note] = tenant.commit(server, note).json()["id"]
    paths = [f"/memories/{memory_id}{part}" for memory_id in tenant.ids.values() for part in ("", "/history")]
    tenant.answers = {path: tenant.get(server, path) for path in [*paths, "/nodes", "/grants"]}
    return tenant


@pytest.fixture(scope="module")
def released_code(tmp_path_factory):
    git = ["git", "-C", CHECKOUT]
    if subprocess.run([*git, "cat-file", "-e", f"{RELEASE}^{{commit}}"], capture_output=True).returncode:
        pytest.skip(f"This checkout lacks the released commit {RELEASE}: fetch the whole history")
    folder = tmp_path_factory.mktemp("released-code")
    archive = subprocess.run([*git, "archive", RELEASE], capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def assert_runs(server, code):
    """A command, and a process started as `up` starts them, both import every package from `code`."""
    script = "import memories, orgtree, sgm_site; print(*memories.__path__, *orgtree.__path__, *sgm_site.__path__)"
    for options in ([], ["-P"]):
        found = subprocess.check_output([sys.executable, *options, "-c", script], env=server.environment, text=True)
        assert found.strip() == f"{code}/memories {code}/orgtree {code}/sgm_site"


@pytest.fixture(scope="module")
def release(released_code, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with contextlib.chdir(released_code), running(new_server(folder, released_code)) as server:
        assert_runs(server, released_code)
        tenants = [fill(server, slug) for slug in NOTES]
        output(server, "audit", "seal")
        for tenant in tenants:
            wait_for_vectors(server, tenant)
            tenant.head = server.post(tenant.control, "/audit/verify")["head"]
            export = server.request(tenant.control, "GET", "/export").raise_for_status().content
            assert json.loads(export.splitlines()[0])["version"] == 1
            (folder / f"{tenant.slug}.jsonl").write_bytes(export)
        output(server, "backup", folder / "backup.tar")
    return Release(folder, tenants)


@pytest.fixture(scope="module")
def upgraded(release):
    with running(new_server(release.folder, CHECKOUT)) as server:
        assert_runs(server, CHECKOUT)
        yield server


def assert_holds(answer, released, where, ignored):
    """Every field of the released answer is in this one, and equal."""
    if isinstance(released, dict):
        for name in released.keys() - ignored:
            if name == "metadata":  # the caller's own, so it may not gain fields
                assert answer[name] == released[name], where
            else:
                assert_holds(answer[name], released[name], f"{where} {name}", ignored)
    elif isinstance(released, list):
        assert len(answer) == len(released), where
        for item, released_item in zip(answer, released, strict=True):
            assert_holds(item, released_item, where, ignored)
    else:
        assert answer == released, where


def check_whole(server, tenant):
    imported = tenant.slug != tenant.name
    for path, released in tenant.answers.items():
        ignored = {UNSETTLED_FIELD}
        if imported and not path.startswith("/memories"):  # an import makes nodes and grants anew
            ignored |= {"id", "created_at"}
        renamed = json.loads(json.dumps(released).replace(tenant.name, tenant.slug))
        assert_holds(tenant.get(server, path), renamed, path, ignored)

    for note, memory_id in tenant.ids.items():
        if tenant.answers[f"/memories/{memory_id}"]["current"]:
            repeat = tenant.commit(server, note)
            assert (repeat.status_code, repeat.json()["id"]) == (200, memory_id), note

    wait_for_vectors(server, tenant)
    notes = {memory_id: note for note, memory_id in tenant.ids.items()}
    for workspace, recall, leaders in RECALLS[tenant.name]:
        answer = server.post(tenant.agents[workspace], "/recall", **recall)
        found = [notes[result["id"]] for result in answer["results"]]
        assert (set(found[: len(leaders)]), answer["mode"]) == (leaders, "hybrid" if "query" in recall else "listing")
    assert (
        server.request(tenant.agents["support"], "POST", "/recall", json={"namespace": "incident:42"}).status_code
        == 403
    )

    if tenant.name == "acme":
        check_rebuilt(server, tenant)

    trail = server.post(tenant.control, "/audit/verify", **({} if imported else {"head": tenant.head}))
    assert trail["intact"], trail


def check_rebuilt(server, tenant):
    """The worker gives old memories links and today's terms."""

    def found(**recall):
        results = server.post(tenant.agents["api"], "/recall", **recall)["results"]
        return [(result["id"], result["possibly_outdated_by"]) for result in results]

    before, after = tenant.ids["keys before"], tenant.ids["keys after"]
    eventually(lambda: found(query="how long are idempotency keys kept?", limit=2) == [(after, None), (before, after)])
    eventually(lambda: "0 to link, 0 with keyword terms" in server.run("status").stdout)
    for query, note in {"12500": "cap", "охранник": "russian", "HR": "tagged"}.items():
        assert found(query=query, min_relevance=0.8) == [(tenant.ids[note], None)]
    assert found(tags=["travel"]) == [(tenant.ids["tagged"], None)]


def test_a_released_home_starts(release, upgraded):
    for tenant in release.tenants:
        check_whole(upgraded, tenant)


def test_a_released_export_imports(release, upgraded):
    for tenant in release.tenants:
        slug = f"{tenant.slug}-copy"
        control = output(upgraded, "tenant", "create", slug)
        output(upgraded, "import", release.folder / f"{tenant.slug}.jsonl", f"--tenant={slug}")
        # An export holds neither tokens nor the trail.
        check_whole(upgraded, replace(tenant, slug=slug, control=control, agents=new_agents(upgraded, control)))


def test_a_released_backup_restores_and_takes_the_upgraded_homes_ledger(release, upgraded, tmp_path):
    server, control = new_server(tmp_path, CHECKOUT), release.tenants[0].control
    brief = upgraded.post(control, "/tokens", name="brief", home="workspace:api")["id"]
    upgraded.request(control, "DELETE", f"/tokens/{brief}").raise_for_status()
    eventually(lambda: brief in (upgraded.home.ledger / "entries.jsonl").read_text())

    assert "may be back" in output(server, "restore", release.folder / "backup.tar")
    assert "The ledger is intact" in output(server, "ledger", "replay", upgraded.home.ledger)

    assert brief in (server.home.ledger / "entries.jsonl").read_text()
    with running(server):
        for tenant in release.tenants:
            check_whole(server, tenant)
