"""Creates SGM's database and its two roles, as a superuser or as a hosted service's administrator. Safe to repeat."""

import logging

import psycopg
from psycopg import errors, sql

from sgm_site.installation.home import SetupError

logger = logging.getLogger(__name__)

Credentials = tuple[str, str]

# The planner's estimates for short, index-bound queries are often large enough to start the JIT or parallel workers,
# which then take longer than the query.
SERVER_SETTINGS = {"jit": "off", "max_parallel_workers_per_gather": "0", "random_page_cost": "1.1", "timezone": "UTC"}


def set_up_database(admin_url: str, *, database: str, owner: Credentials, server: Credentials) -> None:
    """The owner migrates and backs up, past row-level security. The server's role is bound by it and owns nothing."""
    missing: list[str] = []
    names = {"database": database, "owner": owner[0], "server": server[0]}
    with psycopg.connect(admin_url, autocommit=True) as connection:
        admin = _Administrator(connection, names, missing)
        has_database = _make_roles(admin, owner, server) and _make_database(admin)
    if has_database:
        with psycopg.connect(admin_url, dbname=database, autocommit=True) as connection:
            admin = _Administrator(connection, names, missing)
            _grant_access(admin)
            _provide_vectors(admin)
    if missing:
        where = f" in the database {database}" if has_database else ""
        statements = "".join(f"\n    {statement};" for statement in dict.fromkeys(missing))
        raise SetupError(
            f"this administrator may not do all that is needed. Have a superuser run this{where}, and then run "
            f"`sgm provision` again:\n{statements}"
        )


class _Administrator:
    """Statements name things as `{owner}`, and conditions as `%(owner)s`. What is refused is added to `missing`."""

    def __init__(self, connection: psycopg.Connection, names: dict[str, str], missing: list[str]) -> None:
        self.connection, self.missing = connection, missing
        [(own_name,)] = connection.execute("SELECT current_user")  # a pooler's login may be another name
        self.names = names | {"admin": own_name}

    def finds(self, condition: str) -> bool:
        return self.connection.execute(f"SELECT {condition}", self.names).fetchone() == (True,)

    def run(self, statement: str) -> bool:
        try:
            self.connection.execute(self.compose(statement))
        except errors.InsufficientPrivilege:
            self.ask_for(statement)
            return False
        return True

    def ensure(self, condition: str, statement: str) -> bool:
        if self.finds(condition) or (self.run(statement) and self.finds(condition)):
            return True
        self.ask_for(statement)  # a GRANT that is not allowed may only warn
        return False

    def ask_for(self, statement: str) -> None:
        self.missing.append(self.compose(statement).as_string(self.connection))

    def compose(self, statement: str, **values: str) -> sql.Composed:
        names = {key: sql.Identifier(name) for key, name in self.names.items()}
        return sql.SQL(statement).format(**names, **values)


def _role(key: str, condition: str = "true") -> str:
    return f"EXISTS (SELECT FROM pg_roles WHERE rolname = %({key})s AND {condition})"


def _make_roles(admin: _Administrator, owner: Credentials, server: Credentials) -> bool:
    """Says whether the rest can go on."""
    if not admin.finds(_role("admin", "(rolsuper OR rolcreaterole)")):
        admin.ask_for("ALTER ROLE {admin} CREATEROLE")
        return False
    made = [_make_role(admin, "owner", *owner), _make_role(admin, "server", *server)]
    if not all(made):
        return False
    admin.ensure(_role("owner", "rolbypassrls"), "ALTER ROLE {owner} BYPASSRLS")
    admin.ensure(_role("server", "NOT rolbypassrls"), "ALTER ROLE {server} NOBYPASSRLS")
    # Only a member may give a role a database, or set its default privileges.
    return admin.ensure("pg_has_role(%(owner)s, 'USAGE')", "GRANT {owner} TO {admin}")


def _make_role(admin: _Administrator, key: str, name: str, password: str) -> bool:
    exists = admin.finds(_role(key))
    statement = f"{'ALTER' if exists else 'CREATE'} ROLE {{{key}}} LOGIN PASSWORD {{password}}"
    # Hashed, so that it shows in no log.
    verifier = admin.connection.pgconn.encrypt_password(password.encode(), name.encode()).decode()
    try:
        admin.connection.execute(admin.compose(statement, password=verifier))
    except errors.InsufficientPrivilege:
        if not exists:
            admin.ask_for(f"CREATE ROLE {{{key}}}")
        admin.ask_for(f"GRANT {{{key}}} TO {{admin}} WITH ADMIN OPTION")
        return False
    except psycopg.Error as refusal:
        if "password" not in (refusal.diag.message_primary or str(refusal)).lower():
            raise
        logger.warning("The server refused a hashed password for %s, so it is sent as it is.", name)
        admin.connection.execute(admin.compose(statement, password=password))
    return True


def _make_database(admin: _Administrator) -> bool:
    return admin.ensure(
        "EXISTS (SELECT FROM pg_database WHERE datname = %(database)s)",
        "CREATE DATABASE {database} OWNER {owner} ENCODING 'UTF8' TEMPLATE template0",
    )


def _grant_access(admin: _Administrator) -> None:
    # A database that is another's, as Supabase's is, may have other users.
    if admin.finds("pg_get_userbyid(datdba) = %(owner)s FROM pg_database WHERE datname = %(database)s"):
        admin.run("REVOKE ALL ON DATABASE {database} FROM PUBLIC")
    for key, right in (("owner", "CONNECT"), ("owner", "CREATE"), ("server", "CONNECT")):
        admin.ensure(
            f"has_database_privilege(%({key})s, %(database)s, '{right}')",
            f"GRANT {right} ON DATABASE {{database}} TO {{{key}}}",
        )
    for key, right in (("owner", "USAGE"), ("owner", "CREATE"), ("server", "USAGE")):
        admin.ensure(
            f"has_schema_privilege(%({key})s, 'public', '{right}')", f"GRANT {right} ON SCHEMA public TO {{{key}}}"
        )
    for rights in ("USAGE ON SCHEMAS", "SELECT, INSERT, UPDATE, DELETE ON TABLES", "USAGE ON SEQUENCES"):
        admin.run(f"ALTER DEFAULT PRIVILEGES FOR ROLE {{owner}} GRANT {rights} TO {{server}}")
    for setting, value in SERVER_SETTINGS.items():
        admin.run(f"ALTER ROLE {{server}} IN DATABASE {{database}} SET {setting} = '{value}'")


def _provide_vectors(admin: _Administrator) -> None:
    if not admin.ensure("EXISTS (SELECT FROM pg_extension WHERE extname = 'vector')", "CREATE EXTENSION vector"):
        return
    [(schema,)] = admin.connection.execute(
        "SELECT nspname FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace WHERE extname = 'vector'"
    )
    if schema != "public":
        admin.names["schema"] = schema
        for key in ("owner", "server"):
            admin.ensure(
                f"has_schema_privilege(%({key})s, %(schema)s, 'USAGE')",
                f"GRANT USAGE ON SCHEMA {{schema}} TO {{{key}}}",
            )
            admin.run(f"ALTER ROLE {{{key}}} IN DATABASE {{database}} SET search_path = public, {{schema}}")
