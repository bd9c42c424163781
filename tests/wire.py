"""What passes between this thread's connection and PostgreSQL."""

import re
import tempfile

from django.db import connection
from psycopg.pq import Trace


def messages_of(call):
    """The sender and name of each message. The sender is F for the client and B for the server."""
    libpq = connection.connection.pgconn
    with tempfile.TemporaryFile("w+") as trace:
        libpq.trace(trace.fileno())
        libpq.set_trace_flags(Trace.SUPPRESS_TIMESTAMPS)
        try:
            call()
        finally:
            libpq.untrace()
        trace.seek(0)
        return re.findall(r"(?m)^([FB])\t\d+\t(\w+)", trace.read())
