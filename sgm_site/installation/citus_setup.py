"""Provisions a Citus cluster. Citus lists its servers in each database, so SGM's needs a copy. Safe to repeat."""

from typing import NamedTuple

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from sgm_site.installation.database_setup import Credentials, set_up_database

ROLE_SETTINGS = {
    "citus.propagate_set_commands": "local",  # or the workers would not know the tenant, and would show no rows
    "citus.node_connection_timeout": "2s",
    "citus.allow_nested_distributed_execution": "on",  # `events_of_memory` reads the trail on the worker that calls it
    "citus.enable_unsafe_triggers": "on",  # the trail's read only their own tenant's rows
    "client_min_messages": "notice",  # a warning is all that tells of a commit that a worker did not confirm
    # Citus writes parameters into the statements that it sends on, and an error's detail can quote a row.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
}


class Node(NamedTuple):
    host: str
    port: int


class Cluster(NamedTuple):
    coordinator: Node  # as the workers reach it
    workers: list[Node]
    admin_login: tuple[str, str]  # the administrator's role, and what the servers add to connect to each other as it


def find_cluster(admin_url: str) -> Cluster | None:
    """The one in the administrator's database, if that has Citus and any worker and the role is a superuser."""
    with psycopg.connect(admin_url) as admin:
        usable = "SELECT FROM pg_extension WHERE extname = 'citus' AND current_setting('is_superuser')::bool"
        if not admin.execute(usable).rowcount:
            return None
        nodes = admin.execute(
            "SELECT groupid, nodename, nodeport FROM pg_dist_node WHERE isactive AND noderole = 'primary' ORDER BY 1"
        ).fetchall()
        if not (workers := [Node(*node) for group, *node in nodes if group]):
            return None
        [(role, login)] = admin.execute(
            "SELECT current_user, (SELECT authinfo FROM pg_dist_authinfo WHERE nodeid = 0 AND rolename = current_user)"
        )
        coordinator = Node(*nodes[0][1:]) if nodes[0][0] == 0 else Node(admin.info.host, admin.info.port)
    password = conninfo_to_dict(admin_url).get("password")
    return Cluster(coordinator, workers, (role, login or make_conninfo(password=password)))


def set_up_cluster(admin_url: str, cluster: Cluster, *, database: str, owner: Credentials, server: Credentials) -> None:
    """Each server is set up by itself, since Citus passes on neither a database nor all of the roles' rights."""
    logins = [cluster.admin_login, *((role, make_conninfo(password=password)) for role, password in (owner, server))]
    options = f"{conninfo_to_dict(admin_url).get('options', '')} -c citus.enable_ddl_propagation=off"
    for where in ({}, *(worker._asdict() for worker in cluster.workers)):
        url = make_conninfo(admin_url, options=options, **where)
        set_up_database(url, database=database, owner=owner, server=server)
        with psycopg.connect(url, dbname=database, autocommit=True) as admin:
            admin.execute("CREATE EXTENSION IF NOT EXISTS citus")
            admin.cursor().executemany(_KEEP_LOGIN, logins)
            for role, _ in (owner, server):
                for name, value in ROLE_SETTINGS.items():
                    statement = sql.SQL("ALTER ROLE {} IN DATABASE {} SET {} = {}")
                    admin.execute(statement.format(*map(sql.Identifier, (role, database, name)), value))
    with psycopg.connect(admin_url, dbname=database, autocommit=True) as admin:
        known = {Node(*node) for node in admin.execute("SELECT nodename, nodeport FROM pg_dist_node")}
        if not admin.execute("SELECT FROM pg_dist_node WHERE groupid = 0").rowcount:
            admin.execute("SELECT citus_set_coordinator_host(%s, %s)", cluster.coordinator)
        for worker in cluster.workers:
            if worker not in known:
                admin.execute("SELECT citus_add_node(%s, %s)", worker)
        admin.execute("SELECT replicate_reference_tables('block_writes')")  # or no shard could be split onto a new one


_KEEP_LOGIN = """
    INSERT INTO pg_dist_authinfo (nodeid, rolename, authinfo) VALUES (0, %s, %s)
    ON CONFLICT (rolename, nodeid) DO UPDATE SET authinfo = excluded.authinfo
"""
