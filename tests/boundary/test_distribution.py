"""Every table of tenant data is keyed by its tenant, and those that Citus distributes refer only to each other."""

import pytest

from orgtree.storage.distributing import sharded_tables
from tests.database import is_citus

# Distributed by `tenant_id`.
SHARDED = {
    *(f"memory_plugin.{name}" for name in ("namespace", "shelf", "memory", "posting", "chunk", "link", "proposal")),
    *(f"memory_plugin.{name}" for name in ("last_use", "recall_count", "miss", "upload", "uploaded_file")),
    *(f"memory_plugin.{name}" for name in ("context_count", "use_by_others")),
    *(f"orgtree_{name}" for name in ("event", "seal", "activity", "tenant_anchor", "node_anchor")),
    *("memories_pendingembedding", "memories_chore"),
}
# These stay on the coordinator: they decide who a caller is, before the tenant is known, or feed the one ledger.
TENANT_DATA = SHARDED | {
    *(f"orgtree_{name}" for name in ("node", "token", "grant", "membership", "invitation", "groupmapping", "ending")),
    "sgm_oauth_connection",
}
# The other tables, by the reason why they belong to no one tenant.
INSTALLATION_WIDE = {
    "it lists the tenants, and keeps their slugs unique": "orgtree_tenant",
    "all tenants use the same models": "memories_embeddingmodel",
    "one account has roles in many tenants": """
        auth_user auth_group auth_user_groups auth_user_user_permissions auth_group_permissions auth_permission
        orgtree_identity orgtree_recoverysecret mfa_authenticator account_emailaddress account_emailconfirmation
        socialaccount_socialaccount socialaccount_socialapp socialaccount_socialtoken""",
    "a browser signs in, or is locked out, before it names a tenant": """
        django_session sgm_site_submission
        axes_accessattempt axes_accessattemptexpiration axes_accessfailurelog axes_accesslog""",
    "a client registers with the installation; only sgm_oauth_connection ties its tokens to a tenant": """
        oauth2_provider_application oauth2_provider_grant oauth2_provider_accesstoken oauth2_provider_refreshtoken
        oauth2_provider_idtoken oauth2_provider_devicegrant""",
    "the installation's own records": """
        sgm_site_keycheck orgtree_retiredkey django_migrations django_content_type django_admin_log""",
}

# With the number of the table's tenant column, if it has one.
TABLES = """
    WITH tables AS (
        SELECT c.oid, c.oid::regclass::text AS name, a.attnum AS tenant, a.attnotnull, a.atttypid
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
            LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = 'tenant_id'
        WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^(pg_|information_schema)'
    )
"""
FAULTS = {
    "a tenant column that may be null, or is no bigint": """
        SELECT name FROM tables WHERE NOT attnotnull OR atttypid <> 'bigint'::regtype""",
    "no primary key": """
        SELECT name FROM tables t
        WHERE tenant IS NOT NULL AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = t.oid AND indisprimary)""",
    # Columns that an index only INCLUDEs are not part of its key.
    "a key without the tenant": """
        SELECT indexrelid::regclass::text FROM tables t JOIN pg_index ON indrelid = t.oid
        WHERE (indisunique OR indisexclusion) AND tenant <> ALL((indkey::int2[])[0:indnkeyatts - 1])""",
    # A table with no tenant cannot refer to a distributed one at all.
    "a foreign key that does not match tenant to tenant": """
        SELECT conname FROM pg_constraint
            JOIN tables source ON source.oid = conrelid JOIN tables target ON target.oid = confrelid
        WHERE target.tenant IS NOT NULL
          AND (array_position(conkey, source.tenant) = array_position(confkey, target.tenant)) IS NOT TRUE""",
    "a foreign key that would rewrite the tenant": """
        SELECT conname FROM pg_constraint JOIN tables t ON t.oid = conrelid
        WHERE contype = 'f' AND tenant = ANY(conkey)
          AND (confdeltype IN ('n', 'd') OR confupdtype IN ('c', 'n', 'd'))""",
}


def faults(sql):
    return {fault: names for fault, query in FAULTS.items() if (names := sql.execute(TABLES + query).fetchall())}


def test_every_table_is_declared(superuser_sql):
    has_tenant = dict(superuser_sql.execute(TABLES + "SELECT name, tenant IS NOT NULL FROM tables").fetchall())
    shared = " ".join(INSTALLATION_WIDE.values()).split() + (["sgm_site_two_phases"] if is_citus() else [])

    assert has_tenant == dict.fromkeys(shared, False) | dict.fromkeys(TENANT_DATA, True)


def test_no_foreign_key_runs_between_a_worker_and_the_coordinator(superuser_sql):
    keys = "SELECT conrelid::regclass::text, confrelid::regclass::text FROM pg_constraint WHERE contype = 'f'"

    assert set(sharded_tables()) == SHARDED
    assert [key for key in superuser_sql.execute(keys) if len(SHARDED & set(key)) == 1 and key[0] != key[1]] == []


def test_tenant_data_is_keyed_by_tenant(superuser_sql):
    assert faults(superuser_sql) == {}


KEYED = "tenant_id bigint, id bigint, PRIMARY KEY (id, tenant_id)"


@pytest.mark.parametrize(
    ("columns", "fault"),
    [
        ("tenant_id int PRIMARY KEY", "a tenant column that may be null, or is no bigint"),
        ("tenant_id bigint NOT NULL", "no primary key"),
        ("tenant_id bigint NOT NULL, id bigint PRIMARY KEY", "a key without the tenant"),
        (f"{KEYED}, UNIQUE (id) INCLUDE (tenant_id)", "a key without the tenant"),
        (f"{KEYED}, FOREIGN KEY (tenant_id, id) REFERENCES orgtree_node", "a foreign key that does not match"),
        ("a bigint, b bigint, FOREIGN KEY (a, b) REFERENCES orgtree_node", "a foreign key that does not match"),
        (f"{KEYED}, FOREIGN KEY (id, tenant_id) REFERENCES orgtree_node ON UPDATE CASCADE", "a foreign key that would"),
    ],
)
def test_a_wrongly_keyed_table_is_noticed(superuser_sql, columns, fault):
    with superuser_sql.transaction(force_rollback=True):
        superuser_sql.execute(f"CREATE TABLE newcomer ({columns})")
        [found] = faults(superuser_sql)

    assert found.startswith(fault)


def test_a_commit_writes_to_no_more_indexes_than_these(superuser_sql):
    # Partial ones count too, though a memory with no key or expiry is in several fewer.
    most = {"memory": 18, "posting": 2, "memories_pendingembedding": 3, "memories_chore": 2, "orgtree_event": 5}
    counted = "SELECT relname, count(*) FROM pg_index JOIN pg_class c ON c.oid = indrelid GROUP BY relname"
    indexes = dict(superuser_sql.execute(counted).fetchall())

    assert {table: indexes[table] for table in most if indexes[table] > most[table]} == {}
