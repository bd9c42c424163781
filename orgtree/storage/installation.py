"""Questions about the database as a whole."""

from orgtree.storage.sql import fetch

_IDENTITY = "SELECT system_identifier, oid FROM pg_control_system(), pg_database WHERE datname = current_database()"


def database_identity() -> str:
    """It outlasts a failover. A database that a dump was restored into has another."""
    [(cluster, database)] = fetch(_IDENTITY)
    return f"{cluster}/{database}"


def next_tenant_id() -> int:
    return fetch("SELECT nextval('orgtree_tenant_id_seq')")[0][0]
