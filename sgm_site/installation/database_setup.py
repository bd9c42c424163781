"""Creates SGM's database and its two roles. Safe to run again."""

import psycopg
from psycopg import sql

Credentials = tuple[str, str]

# The planner's estimates for short, index-bound queries are often large enough to start the JIT or parallel workers,
# which then take longer than the query.
SERVER_SETTINGS = {"jit": "off", "max_parallel_workers_per_gather": "0", "random_page_cost": "1.1", "timezone": "UTC"}


def set_up_database(superuser_url: str, *, database: str, owner: Credentials, server: Credentials) -> None:
    """The owner migrates and backs up, past row-level security. The server's role is bound by it and owns nothing."""
    names = {
        "database": sql.Identifier(database),
        "owner": sql.Identifier(owner[0]),
        "server": sql.Identifier(server[0]),
    }
    with psycopg.connect(superuser_url, autocommit=True) as admin:
        _ensure_role(admin, owner, sql.SQL("BYPASSRLS"))
        _ensure_role(admin, server, sql.SQL("NOBYPASSRLS"))
        if not admin.execute("SELECT FROM pg_database WHERE datname = %(name)s", {"name": database}).rowcount:
            create = "CREATE DATABASE {database} OWNER {owner} ENCODING 'UTF8' TEMPLATE template0"
            admin.execute(sql.SQL(create).format(**names))
        for setting, value in SERVER_SETTINGS.items():
            alter = sql.SQL("ALTER ROLE {server} IN DATABASE {database} SET {setting} = {value}")
            admin.execute(alter.format(setting=sql.Identifier(setting), value=value, **names))
    with psycopg.connect(superuser_url, dbname=database) as admin:
        admin.execute(
            sql.SQL("""
                CREATE EXTENSION IF NOT EXISTS vector;
                REVOKE ALL ON DATABASE {database} FROM PUBLIC;
                GRANT CONNECT ON DATABASE {database} TO {server};
                ALTER DEFAULT PRIVILEGES FOR ROLE {owner} GRANT USAGE ON SCHEMAS TO {server};
                ALTER DEFAULT PRIVILEGES FOR ROLE {owner} GRANT SELECT, INSERT, UPDATE, DELETE ON TABLES TO {server};
                ALTER DEFAULT PRIVILEGES FOR ROLE {owner} GRANT USAGE ON SEQUENCES TO {server};
            """).format(**names)
        )


def _ensure_role(admin: psycopg.Connection, credentials: Credentials, row_security: sql.SQL) -> None:
    name, password = credentials
    exists = admin.execute("SELECT FROM pg_roles WHERE rolname = %(name)s", {"name": name}).rowcount
    admin.execute(
        sql.SQL("{verb} ROLE {name} LOGIN {row_security} PASSWORD {verifier}").format(
            verb=sql.SQL("ALTER" if exists else "CREATE"),
            name=sql.Identifier(name),
            row_security=row_security,
            verifier=admin.pgconn.encrypt_password(password.encode(), name.encode()).decode(),
        )
    )
