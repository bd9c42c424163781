"""A throwaway SGM database on somebody's PostgreSQL or Citus, set up by the commands that a user would run."""

import os
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import psycopg

from sgm_site.embedded.postgres import OWNER, SERVER_ROLE, SUPERUSER
from sgm_site.embedded.supervisor import SGM
from sgm_site.installation.citus_setup import find_cluster


class Database(NamedTuple):
    urls: dict[str, str]  # by the name that the role has in the embedded PostgreSQL
    workers: list[dict[str, Any]]  # Citus's, each with its host and port
    secret_key: str

    @property
    def environment(self) -> dict[str, str]:
        urls = {"DATABASE_URL": self.urls[SERVER_ROLE], "SGM_OWNER_DATABASE_URL": self.urls[OWNER]}
        return urls | {"SGM_SECRET_KEY": self.secret_key}


@contextmanager
def throwaway_database(admin_url: str, shards: int = 32) -> Iterator[Database]:
    """The database and its roles have new names, so that nothing else on the server is touched."""
    name, admin, cluster = f"sgm_test_{secrets.token_hex(4)}", urlsplit(admin_url), find_cluster(admin_url)
    address, roles = admin.netloc.rpartition("@")[2], {SERVER_ROLE: name, OWNER: f"{name}_owner"}
    logins = {SUPERUSER: admin.netloc} | {role: f"{own}:{secrets.token_hex()}@{address}" for role, own in roles.items()}
    urls = {role: admin._replace(netloc=login, path=name).geturl() for role, login in logins.items()}
    workers = [worker._asdict() for worker in cluster.workers] if cluster else []
    database = Database(urls, workers, secrets.token_hex(32))
    environment = os.environ | database.environment | {"SGM_SUPERUSER_DATABASE_URL": admin_url}

    def sgm(*arguments: str) -> None:
        subprocess.check_output([*SGM, *arguments], env=environment)

    try:
        with psycopg.connect(admin_url, autocommit=True) as turn:  # adding a worker rewrites the administrator's role
            turn.execute("SELECT pg_advisory_lock(hashtext('sgm tests'))")
            sgm("provision")
        sgm("migrate", "--skip-checks")
        if cluster:
            sgm("distribute", f"--shards={shards}")
        yield database
    finally:
        for where in ({}, *database.workers):
            with psycopg.connect(admin_url, autocommit=True, **where) as connection:
                connection.execute("SET citus.enable_ddl_propagation = off")
                connection.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
                connection.execute(f"DROP ROLE IF EXISTS {', '.join(roles.values())}")
