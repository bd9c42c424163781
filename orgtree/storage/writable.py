"""Whether the database would take a write, found out without leaving one."""

from django.apps import apps
from django.db import connection, transaction

from orgtree.storage.sql import execute, fetch

_STATE = """
    SELECT current_setting('transaction_read_only')::bool,
           (SELECT bool_and(has_table_privilege(name, needed)) FROM unnest(%(tables)s::text[], %(rights)s::text[])
            AS wanted (name, needed)),
           set_config('work_mem', '64kB', true)
"""
# A small row can still fit in a page of a full disk. These rows overflow `work_mem` into a new file.
_TAKE_SPACE = "SELECT count(*) FROM unnest(array_fill(repeat('x', 1024), ARRAY[256]))"


def obstacle_to_writing(rights_by_app: dict[str, list[str]]) -> str:
    """Empty if there is none. A full disk raises the error that a write would."""
    tables, rights = zip(
        *(
            (connection.ops.quote_name(model._meta.db_table), right)
            for app, needed in rights_by_app.items()
            for model in apps.get_app_config(app).get_models()
            for right in needed
        ),
        strict=True,
    )
    with transaction.atomic():
        [(read_only, has_rights, _)] = fetch(_STATE, tables=list(tables), rights=list(rights))
        execute(_TAKE_SPACE)
    if read_only:
        connection.close()  # the next one may reach a new primary, or start without the setting
        return "the database is read-only"
    return "" if has_rights else "the role in DATABASE_URL lacks rights to SGM's tables"
