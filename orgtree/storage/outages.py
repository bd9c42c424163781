"""States of the database that an operator must mend, as opposed to faults in SGM."""

import psycopg
from django.apps import apps
from django.db import InterfaceError, OperationalError, connection, transaction

from orgtree.storage.sql import execute, fetch

# Row-level security and the trail's triggers refuse with the code of a missing right. Reaching them is a fault.
# The last passes on a Citus worker's refusal, after the coordinator has checked the rights.
_GUARDS = ("ExecWithCheckOptions", "exec_stmt_raise", "ReportResultError")
# An exceeded quota or file size has no code of its own, as a full disk does.
_FILE_WRITERS = ("mdextend", "mdzeroextend", "mdcreate", "BufFileDumpBuffer")


def is_outage(error: BaseException) -> bool:
    cause = error.__cause__
    if isinstance(error, OperationalError | InterfaceError) or isinstance(cause, psycopg.errors.ReadOnlySqlTransaction):
        return True
    if isinstance(cause, psycopg.errors.InsufficientPrivilege):
        return cause.diag.source_function not in _GUARDS
    return isinstance(cause, psycopg.Error) and cause.diag.source_function in _FILE_WRITERS


def is_workers_outage(error: BaseException) -> bool:
    """A Citus coordinator answered that it cannot reach a worker, so the connection is still good for other tenants."""
    return isinstance(error.__cause__, psycopg.errors.ConnectionFailure)


_STATE = """
    SELECT current_setting('transaction_read_only')::bool,
           (SELECT bool_and(has_table_privilege(name, needed)) FROM unnest(%(tables)s::text[], %(rights)s::text[])
            AS wanted (name, needed)),
           set_config('work_mem', '64kB', true)
"""
# A small row can still fit in a page of a full disk. These rows overflow `work_mem` into a new file.
_TAKE_SPACE = "SELECT count(*) FROM unnest(array_fill(repeat('x', 1024), ARRAY[256]))"


def obstacle_to_writing(rights_by_app: dict[str, list[str]]) -> str:
    """Found out without leaving a write. Empty if there is none. A full disk raises the error that a write would."""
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
