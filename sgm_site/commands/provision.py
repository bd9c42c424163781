import os

import psycopg
from psycopg.conninfo import conninfo_to_dict

from sgm_site.installation.citus_setup import find_cluster, set_up_cluster
from sgm_site.installation.database_setup import set_up_database
from sgm_site.installation.home import SetupError


def provision() -> None:
    # SGM_SUPERUSER_DATABASE_URL: For `provision` only: a superuser, or a hosted service's administrator.
    superuser = _parts("SGM_SUPERUSER_DATABASE_URL", "user")
    owner, server = (_parts(name, "user", "password", "dbname") for name in ("SGM_OWNER_DATABASE_URL", "DATABASE_URL"))
    admin_url = os.environ["SGM_SUPERUSER_DATABASE_URL"]
    try:
        with psycopg.connect(admin_url) as connection:
            [(admin_role,)] = connection.execute("SELECT session_user")
        # SGM_DATABASE_ROLE, SGM_OWNER_DATABASE_ROLE: For `provision` only: the role's name, if the login in its URL is
        # another, as with a pooler's ROLE.PROJECT.
        owner_role = os.environ.get("SGM_OWNER_DATABASE_ROLE", "").strip() or _role_of(owner, superuser, admin_role)
        server_role = os.environ.get("SGM_DATABASE_ROLE", "").strip() or _role_of(server, superuser, admin_role)
        if len({admin_role, owner_role, server_role}) < 3:
            raise SetupError("the administrator, the owner and the server need three different roles.")
        roles = {"owner": (owner_role, owner["password"]), "server": (server_role, server["password"])}
        if cluster := find_cluster(admin_url):
            set_up_cluster(admin_url, cluster, database=owner["dbname"], **roles)
        else:
            set_up_database(admin_url, database=owner["dbname"], **roles)
    except psycopg.Error as error:
        raise SetupError(f"could not set up the database: {str(error).splitlines()[0]}") from error
    print(f"The database {owner['dbname']} is ready for `sgm migrate`, with the roles {owner_role} and {server_role}.")
    if cluster:
        print(f"It is on a Citus coordinator with {len(cluster.workers)} workers. After that, run `sgm distribute`.")
    if "." in owner_role + server_role:
        print("If those are a pooler's logins, set SGM_OWNER_DATABASE_ROLE and SGM_DATABASE_ROLE, and provision again.")


def _role_of(login: dict[str, str], admin: dict[str, str], admin_role: str) -> str:
    """A dot may be part of a role's name, so a suffix goes only if the same host took it off the administrator's."""
    name, dot, project = admin["user"].rpartition(".")
    is_pooled = name == admin_role and login.get("host") == admin.get("host")
    return login["user"].removesuffix(dot + project) if is_pooled else login["user"]


def _parts(variable: str, *needed: str) -> dict[str, str]:
    try:
        parts = {name: str(value) for name, value in conninfo_to_dict(os.environ.get(variable, "")).items()}
    except psycopg.ProgrammingError:
        parts = {}
    if not parts.keys() >= set(needed):
        raise SetupError(f"set {variable} to postgresql://USER:PASSWORD@HOST:PORT/DATABASE.")
    return parts
