"""Which errors are the database's state, for an operator to mend, and not a fault in SGM."""

import psycopg
from django.db import InterfaceError, OperationalError

# Row-level security and the trail's triggers refuse with the code of a missing right. Reaching them is a fault.
_GUARDS = ("ExecWithCheckOptions", "exec_stmt_raise")
# An exceeded quota or file size has no code of its own, as a full disk does.
_FILE_WRITERS = ("mdextend", "mdzeroextend", "mdcreate", "BufFileDumpBuffer")


def is_outage(error: BaseException) -> bool:
    if isinstance(error, OperationalError | InterfaceError | psycopg.OperationalError | psycopg.InterfaceError):
        return True
    cause = error if isinstance(error, psycopg.Error) else error.__cause__  # Django wraps all but a pipeline's
    if isinstance(cause, psycopg.errors.InsufficientPrivilege):
        return cause.diag.source_function not in _GUARDS
    return isinstance(cause, psycopg.Error) and cause.diag.source_function in _FILE_WRITERS
