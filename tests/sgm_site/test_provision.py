"""`sgm provision` as a hosted service's administrator, who is no superuser."""

import os
import subprocess

import psycopg
import pytest
from django.conf import settings

from sgm_site.commands.provision import provision
from sgm_site.embedded.postgres import SUPERUSER
from sgm_site.installation.home import SetupError
from tests.e2e.server import SGM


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
    superuser_sql.execute("DROP ROLE IF EXISTS hosted_server, hosted_owner")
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
