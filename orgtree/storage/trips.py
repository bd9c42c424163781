"""Sending several statements in one round trip."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection


@contextmanager
def one_trip() -> Iterator[None]:
    """PostgreSQL works on each statement as it is sent, and answers them all when the block ends.

    Reading rows sooner costs a round trip, and a count of changed rows is not known inside the block.
    """
    with connection.wrap_database_errors, connection.connection.pipeline():
        yield


@contextmanager
def last_step() -> Iterator[None]:
    """The block's statements travel with the COMMIT, unless the transaction is part of a larger one."""
    if len(connection.atomic_blocks) > 1:
        yield
        return
    with one_trip():
        yield
        connection.connection.execute("COMMIT")
