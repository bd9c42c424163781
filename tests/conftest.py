"""Gives each process that runs tests a throwaway PostgreSQL, or a database at SGM_TEST_DATABASE_URL, and a Redis.

Tests run as the server's own role, with real commits, as in production.
"""

import contextlib
import gc
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import django
import onnxruntime
import psycopg
import pytest
from django.conf import settings

from sgm_site.embedded.postgres import SUPERUSER, start_postgres
from sgm_site.embedded.redis import start_redis
from sgm_site.embedded.supervisor import Supervisor
from sgm_site.installation.home import Home
from tests.database import AS_ON_ONE_SERVER, database_at, is_citus, is_embedded, url_of

KEPT_SETTINGS = ("SGM_CACHE", "SGM_CONDA_CHANNEL", "SGM_POSTGRES_ACCOUNT", "SGM_PREPARED_STATEMENTS")


def pytest_configure(config):
    if config.option.numprocesses and not config.option.collectonly:
        return  # this process only hands tests to the workers
    gc.set_threshold(20_000)  # as in a web process
    stack = contextlib.ExitStack()
    config.add_cleanup(stack.close)
    own_server = os.environ.get("SGM_TEST_DATABASE_URL")
    for name in list(os.environ):
        if name in ("DATABASE_URL", "REDIS_URL") or (name.startswith("SGM_") and name not in KEPT_SETTINGS):
            del os.environ[name]
    home = Home(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sgm-test-"))))
    os.environ.update(SGM_HOME=str(home.path), DJANGO_SETTINGS_MODULE="sgm_site.settings")
    os.environ.update(OMP_NUM_THREADS="1")  # every core is busy, and the idle threads of NumPy and torch spin
    if not (config.option.pure or config.option.collectonly):
        supervisor = stack.enter_context(Supervisor(home))
        start_redis(supervisor)
        if own_server:
            stack.enter_context(database_at(own_server))
        else:
            start_postgres(supervisor, fsync="off", shared_buffers="32MB")
            subprocess.run([sys.executable, "-m", "sgm_site", "migrate", "--verbosity=0", "--skip-checks"], check=True)
    django.setup()
    # Finds a static file when it is asked for. Otherwise every new test client begins by listing them all.
    settings.WHITENOISE_AUTOREFRESH = True


def pytest_runtest_setup(item):
    if item.get_closest_marker("embedded") and not is_embedded():
        pytest.skip("it needs the embedded PostgreSQL")
    if (marker := item.get_closest_marker("not_on_citus")) and is_citus():
        pytest.skip(marker.args[0])


def pytest_collection_finish():
    gc.freeze()  # what has been imported and collected stays for good


@pytest.fixture(scope="session")
def superuser_sql():
    """A connection that sees every tenant's rows."""
    with psycopg.connect(url_of(SUPERUSER), autocommit=True) as connection:
        if is_citus():
            connection.execute(AS_ON_ONE_SERVER)
        yield connection


@pytest.fixture(scope="session", autouse=True)
def prepared_model(pytestconfig):
    if not pytestconfig.option.pure:
        from memories.embedding.encoders import prepare

        prepare(settings.SGM_EMBEDDING_MODEL, settings.SGM_MODEL_CACHE)


_outputs = {}


@pytest.fixture(autouse=True)
def model_runs(request, monkeypatch):
    """Tests embed the same texts again and again, so a model runs once for each, except in the tests of models."""
    run = onnxruntime.InferenceSession.run

    def run_once(session, names, inputs):
        assert not request.node.get_closest_marker("pure"), "a pure test cannot use a model"
        key = (session, *(tokens.tobytes() for tokens in inputs.values()))
        if key not in _outputs:
            _outputs[key] = run(session, names, inputs)
        return [output.copy() for output in _outputs[key]]

    if request.path.parent.name != "embedding":
        monkeypatch.setattr(onnxruntime.InferenceSession, "run", run_once)


@pytest.fixture(autouse=True)
def database(request, django_db_blocker):
    """Replaces pytest-django's `db`, whose wrapping transaction would hide a tenant that was never entered."""
    if request.node.get_closest_marker("pure"):
        assert "superuser_sql" not in request.fixturenames, "a pure test cannot use the database"
        yield  # with Django's connections still blocked
        return
    superuser_sql = request.getfixturevalue("superuser_sql")
    with django_db_blocker.unblock():
        yield
    from orgtree.trail.vocabulary import ACTIONS

    actions = {action for (action,) in superuser_sql.execute("SELECT DISTINCT action FROM orgtree_event")}
    kept = ["django_migrations", "django_content_type", "auth_permission", "memories_embeddingmodel"]
    tables = superuser_sql.execute(
        """SELECT format('%%I.%%I', schemaname, tablename) FROM pg_tables
           WHERE schemaname IN ('public', 'memory_plugin') AND tablename <> ALL(%(kept)s)""",
        {"kept": kept},
    )
    with superuser_sql.transaction():
        superuser_sql.execute("SET LOCAL session_replication_role = replica")
        superuser_sql.execute("".join(f"DELETE FROM {table};" for (table,) in tables.fetchall()))
    assert actions <= set(ACTIONS), "an action that is not in the vocabulary cannot be filtered by"


@pytest.fixture
def acme():
    """org:acme > team:growth > (workspace:lead, workspace:seo, team:content > workspace:writer);
    team:sales > workspace:closer; and workspace:solo, in no team."""
    from tests.cast import Organization

    return Organization(
        "acme",
        {
            "team:growth": "org:acme",
            "workspace:lead": "team:growth",
            "workspace:seo": "team:growth",
            "team:content": "team:growth",
            "workspace:writer": "team:content",
            "team:sales": "org:acme",
            "workspace:closer": "team:sales",
            "workspace:solo": "org:acme",
        },
    )


@pytest.fixture
def globex():
    """The outsider. It shares some slugs with acme, and has some of its own."""
    from tests.cast import Organization

    tree = {"team:growth": "org:globex", "workspace:seo": "team:growth", "team:labs": "org:globex"}
    return Organization("globex", tree | {"workspace:spy": "team:labs"})


@pytest.fixture
def site():
    """The whole ASGI application, gate and MCP included, in this process."""
    from starlette.testclient import TestClient

    from sgm_site.asgi import Application

    with TestClient(Application(), base_url="http://localhost") as client:
        yield client


@pytest.fixture
def mcp(site):
    """`mcp(api, "recall_memory", query="…")` is the tool's result, as JSON."""

    def call(api, tool, **arguments):
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        headers = {
            "Authorization": f"Bearer {api.secret}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
        }
        response = site.post("/mcp", content=json.dumps(message), headers=headers | api.headers)
        assert response.status_code == 200, response.content
        return response.json()["result"]

    return call


@pytest.fixture
def expire(superuser_sql):
    sql = "UPDATE memory_plugin.memory SET expires_at = now() WHERE uuid = %(id)s"
    return lambda memory: superuser_sql.execute(sql, memory)


@pytest.fixture
def copying(monkeypatch):
    """Every shelf counts as large. Gives the cache, whose check a test runs by itself."""
    from memories.actions.recalling import index_cache
    from memories.storage import evidence

    monkeypatch.setattr(index_cache, "LARGE_SHELF", 1)
    monkeypatch.setattr(index_cache, "WORTH_KEEPING", 1)
    monkeypatch.setattr(evidence, "EXACT_SCAN_CHUNKS", 0)
    monkeypatch.setattr(index_cache.cache, "_is_checked", True)
    yield index_cache.cache
    index_cache.cache.clear()


@pytest.fixture
def stored(superuser_sql):
    """`stored()` is every row that a request could change, apart from the audit trail and tokens' last use."""
    names = ("namespace", "shelf", "memory", "posting", "chunk", "link", "proposal", "miss")
    tables = [f"memory_plugin.{name}" for name in names]
    tables += [f"orgtree_{name}" for name in ("tenant", "node", "token", "grant")]
    sql = " UNION ALL ".join(f"SELECT (to_jsonb(t) - 'last_used_at')::text FROM {table} t" for table in tables)
    return lambda: sorted(superuser_sql.execute(sql).fetchall())
