"""What every long-running process does before it serves."""

import logging

import django
from django.db import OperationalError, connection

from sgm_site.home import SetupError

logger = logging.getLogger(__name__)


def set_up_server() -> None:
    django.setup()
    from orgtree.database import UnboundRole

    try:
        connection.ensure_connection()
    except UnboundRole as error:
        raise SetupError(str(error)) from error
    except OperationalError:
        # The role is checked on every new connection, so starting before the database is safe.
        logger.warning("PostgreSQL is not available yet")
    connection.close()
