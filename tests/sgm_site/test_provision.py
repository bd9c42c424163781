"""`sgm provision` as a hosted service's administrator, who is no superuser."""

import os
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest
from django.conf import settings

from sgm_site.commands.provision import provision
from sgm_site.embedded.postgres import SUPERUSER
from sgm_site.installation.home import SetupError
from tests.e2e.server import SGM, eventually, free_port
from tests.e2e.test_cluster import PGBOUNCER, background

pytestmark = pytest.mark.embedded

VARIABLES = {"admin": "SGM_SUPERUSER_DATABASE_URL", "owner": "SGM_OWNER_DATABASE_URL", "server": "DATABASE_URL"}


def url(role, database="hosted"):
    return f"postgresql://hosted_{role}:{role}%20'word@127.0.0.1:{settings.HOME.port('postgres')}/{database}"


def run_sql(address, *statements):
    with psycopg.connect(address, autocommit=True) as connection:
        cursors = [connection.execute(statement) for statement in statements]
        return cursors[-1].fetchall() if cursors[-1].description else None


@pytest.fixture(autouse=True)
def service(superuser_sql, monkeypatch):
    superuser_sql.execute("CREATE ROLE hosted_admin LOGIN CREATEROLE CREATEDB PASSWORD 'admin ''word'")
    monkeypatch.setenv("SGM_SUPERUSER_DATABASE_URL", url("admin", "postgres"))
    monkeypatch.setenv("SGM_OWNER_DATABASE_URL", url("owner"))
    monkeypatch.setenv("DATABASE_URL", url("server"))
    yield
    superuser_sql.execute("DROP DATABASE IF EXISTS hosted (FORCE)")
    superuser_sql.execute('DROP ROLE IF EXISTS hosted_server, hosted_owner, "hosted_server.eu", "hosted_owner.eu"')
    superuser_sql.execute("DROP ROLE hosted_admin")


def follow_advice():
    """Provisions, running what it prints as a superuser, until it succeeds. Returns all that it printed."""
    printed = []
    for _ in range(4):
        try:
            provision()
        except SetupError as error:
            advice, _, statements = str(error).partition("\n\n")
            assert statements, advice
            printed += map(str.strip, statements.splitlines())
            database = "hosted" if "in the database hosted" in advice else "postgres"
            run_sql(settings.HOME.database_url(SUPERUSER, database), *statements.splitlines())
        else:
            return printed
    pytest.fail(f"It still fails after {printed}")


def assert_usable():
    run_sql(url("owner"), "CREATE TABLE notes (id serial, embedding halfvec)")
    use = [
        "INSERT INTO notes (embedding) VALUES ('[1]')",
        "SELECT embedding <#> '[2]', current_setting('jit') FROM notes",
    ]
    assert run_sql(url("server"), *use) == [(-2, "off")]
    passes = "SELECT rolbypassrls FROM pg_roles WHERE rolname = current_user"
    assert [run_sql(url(role), passes) for role in ("owner", "server")] == [[(True,)], [(False,)]]


def test_it_does_what_it_may_and_prints_the_rest():
    assert follow_advice() == ['ALTER ROLE "hosted_owner" BYPASSRLS;', "CREATE EXTENSION vector;"]

    assert follow_advice() == []
    assert_usable()
    assert run_sql(url("owner"), "SELECT has_database_privilege('public', 'hosted', 'CONNECT')") == [(False,)]


def test_the_printed_sql_suffices_for_an_administrator_with_no_rights_and_roles_made_by_another(superuser_sql):
    superuser_sql.execute("ALTER ROLE hosted_admin NOCREATEROLE NOCREATEDB; CREATE ROLE hosted_server BYPASSRLS")
    superuser_sql.execute("CREATE DATABASE hosted")

    printed = follow_advice()

    assert not [statement for statement in printed if "PASSWORD" in statement]
    assert_usable()


def test_a_shared_database_with_pgvector_in_another_schema_migrates(superuser_sql):
    superuser_sql.execute("ALTER ROLE hosted_admin BYPASSRLS")
    superuser_sql.execute("CREATE DATABASE hosted OWNER hosted_admin")
    run_sql(
        settings.HOME.database_url(SUPERUSER, "hosted"),
        "CREATE SCHEMA extensions AUTHORIZATION hosted_admin",
        "CREATE EXTENSION vector SCHEMA extensions",
    )

    assert follow_advice() == []

    subprocess.run([*SGM, "migrate", "--verbosity=0"], env=os.environ, check=True)
    assert run_sql(url("server"), "SELECT embedding <#> '[1]' FROM memory_plugin.chunk") == []
    assert_usable()
    assert run_sql(url("owner"), "SELECT has_database_privilege('public', 'hosted', 'CONNECT')") == [(True,)]


@pytest.mark.parametrize("takes_hashes", [True, False])
def test_a_password_is_sent_plain_only_to_a_service_that_refuses_its_hash(monkeypatch, takes_hashes):
    execute, sent = psycopg.Connection.execute, []

    def as_the_service(connection, query, *arguments):
        sent.append(query if isinstance(query, str) else query.as_string(connection))
        if "SCRAM-SHA-256$" in sent[-1] and not takes_hashes:
            raise psycopg.errors.InternalError_("This service only supports being given plaintext passwords")
        return execute(connection, query, *arguments)

    monkeypatch.setattr(psycopg.Connection, "execute", as_the_service)

    follow_advice()

    assert any("server ''word" in statement for statement in sent) is not takes_hashes
    assert_usable()


@pytest.fixture
def pool(monkeypatch):
    """Puts roles behind the login ROLE.project. PgBouncer maps all logins to one role, so each role gets its own."""
    if not PGBOUNCER:
        pytest.skip("PgBouncer is not installed")

    def start(*roles):
        for role in roles:
            folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
            folder.chmod(0o755)
            (folder / "users.txt").write_text(f'"hosted_{role}.project" "{role} \'word"\n')
            (folder / "pgbouncer.ini").write_text(
                f"[databases]\n* = host=127.0.0.1 port={settings.HOME.port('postgres')} user=hosted_{role} "
                f"password='{role} ''word'\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n"
                "unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users.txt\n"
            )
            background(stack, [PGBOUNCER, "pgbouncer.ini"], cwd=folder, user="nobody" if os.geteuid() == 0 else None)
            database = "postgres" if role == "admin" else "hosted"
            address = f"postgresql://hosted_{role}.project:{role}%20'word@127.0.0.1:{port}/{database}"
            monkeypatch.setenv(VARIABLES[role], address)
            eventually(lambda port=port: is_listening(port))

    with ExitStack() as stack:
        yield start


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def hosted_roles(superuser_sql):
    return {name for (name,) in superuser_sql.execute("SELECT rolname FROM pg_roles WHERE rolname LIKE 'hosted%'")}


@pytest.mark.parametrize("named", [True, False], ids=["by the settings", "by the administrator's login"])
def test_a_poolers_login_is_not_taken_for_a_role(pool, monkeypatch, superuser_sql, named):
    pool("owner", "server")
    if named:
        monkeypatch.setenv("SGM_OWNER_DATABASE_ROLE", "hosted_owner")
        monkeypatch.setenv("SGM_DATABASE_ROLE", "hosted_server")
    else:
        pool("admin")

    follow_advice()

    assert hosted_roles(superuser_sql) == {"hosted_admin", "hosted_owner", "hosted_server"}
    assert_usable()
    assert run_sql(os.environ["DATABASE_URL"], "SELECT current_user, count(*) FROM notes") == [("hosted_server", 1)]


def test_a_roles_own_name_may_have_a_dot(pool, monkeypatch, superuser_sql, capsys):
    pool("admin")
    for role in ("owner", "server"):
        monkeypatch.setenv(VARIABLES[role], url(role).replace(f"hosted_{role}", f"hosted_{role}.eu"))

    follow_advice()

    assert hosted_roles(superuser_sql) == {"hosted_admin", "hosted_owner.eu", "hosted_server.eu"}
    assert run_sql(os.environ["DATABASE_URL"], "SELECT current_user") == [("hosted_server.eu",)]
    assert "SGM_DATABASE_ROLE" in capsys.readouterr().out


@pytest.mark.parametrize("role", ["hosted_admin", "hosted_owner"])
def test_two_logins_may_not_be_one_role(pool, monkeypatch, superuser_sql, role):
    pool("admin")
    monkeypatch.setenv("SGM_DATABASE_ROLE", role)

    with pytest.raises(SetupError, match="three different roles"):
        provision()

    assert hosted_roles(superuser_sql) == {"hosted_admin"}
