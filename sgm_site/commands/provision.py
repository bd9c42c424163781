import os

import psycopg
from psycopg.conninfo import conninfo_to_dict

from sgm_site.installation.database_setup import set_up_database
from sgm_site.installation.home import SetupError


def provision() -> None:
    # SGM_SUPERUSER_DATABASE_URL: For `provision` only: a superuser, or a hosted service's administrator.
    superuser = _parts("SGM_SUPERUSER_DATABASE_URL", "user")
    owner, server = (_parts(name, "user", "password", "dbname") for name in ("SGM_OWNER_DATABASE_URL", "DATABASE_URL"))
    if len({superuser["user"], owner["user"], server["user"]}) < 3:
        raise SetupError("the administrator, the owner and the server need three different roles.")
    try:
        set_up_database(
            os.environ["SGM_SUPERUSER_DATABASE_URL"],
            database=owner["dbname"],
            owner=(owner["user"], owner["password"]),
            server=(server["user"], server["password"]),
        )
    except psycopg.Error as error:
        raise SetupError(f"could not set up the database: {str(error).splitlines()[0]}") from error
    print(f"The database {owner['dbname']} is ready for `sgm migrate`.")


def _parts(variable: str, *needed: str) -> dict[str, str]:
    try:
        parts = {name: str(value) for name, value in conninfo_to_dict(os.environ.get(variable, "")).items()}
    except psycopg.ProgrammingError:
        parts = {}
    if not parts.keys() >= set(needed):
        raise SetupError(f"set {variable} to postgresql://USER:PASSWORD@HOST:PORT/DATABASE.")
    return parts
