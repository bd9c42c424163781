import re

from tests.cast import Organization

ROWS = "SELECT (to_jsonb(t) - 'digest')::text FROM {} t WHERE tenant_id = %s ORDER BY id"
CHANCE = r'[0-9a-f-]{36}|\d{4}-\d\d-\d\dT[^"]+|(?<=id": )\d+'  # ids and times


def test_a_copied_organization_has_the_rows_of_one_that_the_actions_made(superuser_sql):
    def rows_of_a_new_one():
        made = Organization("copied", {"team:a": "org:copied", "workspace:b": "team:a", "team:c": "org:copied"})
        assert (made.agent("b").caller.lineage, made.auditor.caller.role) == (
            ("org:copied", "team:a", "workspace:b"),
            "auditor",
        )
        tables = ("orgtree_node", "orgtree_token", "orgtree_event")
        rows = [superuser_sql.execute(ROWS.format(table), [made.tenant.pk]).fetchall() for table in tables]
        superuser_sql.execute("UPDATE orgtree_tenant SET deleted_at = now()")  # which frees the slug
        return re.sub(CHANCE, "", str(rows))

    assert rows_of_a_new_one() == rows_of_a_new_one()
